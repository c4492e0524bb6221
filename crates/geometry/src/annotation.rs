//! A label as a dataset holds it.

use crate::{ImageSize, Rect, Truth, Xywh};

/// A label with everything that exact scoring needs, as it was written: never clipped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Annotation {
    /// Index into the list of class names.
    pub class_id: usize,
    /// The box, in the upright picture's pixels.
    pub bounds: Xywh,
    /// Square pixels, which decide COCO's size ranges. It is the mask's where there is a mask.
    pub area: f64,
    /// A region of many objects, in which detections are neither right nor wrong.
    pub crowd: bool,
    /// An object that VOC's scores leave out.
    pub difficult: bool,
}

impl Annotation {
    /// An ordinary object, whose area is its box's.
    pub fn new(class_id: usize, bounds: impl Into<Xywh>) -> Self {
        let bounds = bounds.into();
        Self {
            class_id,
            bounds,
            area: bounds.width * bounds.height,
            crowd: false,
            difficult: false,
        }
    }

    /// The box to train on, clipped to a picture of size `image`; `None` for a crowd, or if
    /// nothing is left.
    pub fn truth(&self, image: ImageSize) -> Option<Truth> {
        let rect = Rect::from(self.bounds).clip(image);
        (!self.crowd && !rect.is_empty()).then_some(Truth { class_id: self.class_id, rect })
    }
}
