//! Label encoding alone: from padded boxes to YOLOv3's dense arrays, and back.

use gridsight_encoding::{Error, Labels, Level, unpad};
use gridsight_geometry::{ImageSize, Size};
use ndarray::{Array2, Array3, Array4, arr1, s};

fn main() -> Result<(), Error> {
    let input = ImageSize::square(320);
    let anchors = [Size::new(116.0, 90.0), Size::new(156.0, 198.0), Size::new(373.0, 326.0)];
    let level = Level::v3(input, 32, anchors, 7);

    // Two images with room for 50 truths each: centre and size, as fractions of the image.
    let (mut boxes, mut classes) = (Array3::zeros((2, 50, 4)), Array2::zeros((2, 50)));
    boxes.slice_mut(s![0, 0, ..]).assign(&arr1(&[0.49, 0.45, 0.5, 0.6]));
    boxes.slice_mut(s![1, 0, ..]).assign(&arr1(&[0.25, 0.75, 0.3, 0.25]));
    (classes[[0, 0]], classes[[1, 0]]) = (2, 6);

    let truths = unpad(boxes.view(), classes.view(), input)?;
    let mut labels = Labels::encode(&level, &truths)?;
    println!("objectness     {:?}", labels.objectness.shape());
    println!("location       {:?}", labels.location.shape());
    println!("classification {:?}", labels.classification.shape());
    println!("scale          {:?}", labels.scale.shape());

    // A network that outputs zeros predicts the anchors themselves.
    let output = Array4::zeros((2, level.head.channels(), 10, 10));
    labels.ignore(output.view(), &truths, 0.7)?;
    for (slot, label) in labels.objectness.indexed_iter().filter(|(_, label)| **label != 0.0) {
        println!("(image, anchor, row, col) {slot:?} has objectness {label}");
    }

    for (image, truths) in labels.truths().iter().enumerate() {
        println!("image {image}: {truths:.1?}");
    }
    Ok(())
}
