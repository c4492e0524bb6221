path: ..
train: [a/images, b.txt]
val: valid/images
nc: 2
names:
  0: cat
  2: "dog"
