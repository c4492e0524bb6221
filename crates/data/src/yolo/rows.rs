//! The rows of a YOLO label file.

use gridsight_geometry::{ImageSize, Xywh};

/// One row of a label file, without its line end: the class, then the centre and size of
/// `bounds` in fractions of a picture of size `image`.
pub fn yolo_row(class_id: usize, bounds: impl Into<Xywh>, image: ImageSize) -> String {
    let Xywh { x, y, width, height } = bounds.into();
    let (across, down) = (f64::from(image.width), f64::from(image.height));
    let (x, y) = ((x + width / 2.0) / across, (y + height / 2.0) / down);
    format!("{class_id} {x:.6} {y:.6} {:.6} {:.6}", width / across, height / down)
}
