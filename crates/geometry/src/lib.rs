//! Boxes, the IoU family and non-maximum suppression.

mod annotation;
mod detection;
mod nms;
mod placement;
mod rect;
mod size;

pub use annotation::Annotation;
pub use detection::{Detection, Truth};
pub use nms::Overlap;
pub use placement::{Placement, ResizeMode};
pub use rect::{Rect, RelativeBox, Xywh};
pub use size::{ImageSize, ParseSizeError, Size};
