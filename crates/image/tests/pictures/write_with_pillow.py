"""Writes one picture in many forms, each beside the RGB that Pillow shows, and lists them."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

folder = Path(sys.argv[1])
y, x = np.mgrid[:120, :160]
waves = [127 + 120 * np.sin(x / (17 + 9 * c) + c) * np.cos(y / (23 - 4 * c)) for c in range(4)]
rgba = Image.fromarray(np.dstack(waves).astype(np.uint8))
rgb = rgba.convert("RGB")
cmyk = Image.merge("CMYK", rgba.split())
deep = Image.fromarray((waves[0] * 256).astype(np.uint16))


def write(name: str, image: Image.Image, **options: object) -> None:
    image.save(folder / name, **options)
    shown = ImageOps.exif_transpose(Image.open(folder / name))
    if shown.mode == "I;16":
        # Pillow displays these scaled, though its `convert` clips them.
        shown = Image.fromarray((np.asarray(shown) >> 8).astype(np.uint8))
    white = Image.new("RGBA", shown.size, "white")
    over_white = Image.alpha_composite(white, shown.convert("RGBA"))
    rgb_only = Image.fromarray(np.asarray(over_white.convert("RGB")))
    rgb_only.save(folder / f"{name}.shown.png")
    print(name)


def turned(orientation: int) -> Image.Exif:
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


for mode, kinds in {
    "1": "png bmp tif",
    "L": "png bmp tif jpg pgm",
    "LA": "png tif",
    "P": "png bmp",
    "RGB": "png bmp tif jpg ppm",
    "RGBA": "png bmp tif",
}.items():
    for kind in kinds.split():
        write(f"{mode}.{kind}", (rgba if "A" in mode else rgb).convert(mode))
write("transparent.png", rgb.convert("P"), transparency=3)
write("deep.png", deep)
write("deep.tif", deep)
write("cmyk.jpg", cmyk)
write("cmyk-progressive.jpg", cmyk, progressive=True)
write("cmyk.tif", cmyk)
write("progressive.jpg", rgb, progressive=True)
write("grey-progressive.jpg", rgb.convert("L"), progressive=True)
write("444.jpg", rgb, subsampling=0)
write("422.jpg", rgb, subsampling=1)
write("not-ycbcr.jpg", rgb, keep_rgb=True)
write("restarts.jpg", rgb, restart_marker_rows=1)
write("lzw.tif", rgb, compression="tiff_lzw")
write("lossy.tif", rgb, compression="jpeg")
write("lossy-ycbcr.tif", rgb.convert("YCbCr"), compression="jpeg")
write("big.tif", rgb, big_tiff=True)
write("fax.tif", rgb.convert("1"), compression="group4")
write("lossy.webp", rgb)
write("exact.webp", rgba, lossless=True)
for orientation in range(10):
    write(f"turned{orientation}.jpg", rgb, exif=turned(orientation))
write("turned.png", rgb, exif=turned(6))
write("turned.tif", rgb, exif=turned(6))
write("turned.webp", rgb, exif=turned(8), lossless=True)
