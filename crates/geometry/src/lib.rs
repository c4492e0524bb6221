#![doc = include_str!("../README.md")]

mod annotation;
mod detection;
mod index;
mod iou;
mod nms;
mod nms_indexed;
mod packed;
mod placement;
mod rect;
mod size;
mod tree;

pub use annotation::Annotation;
pub use detection::{Detection, Truth};
pub use index::RectIndex;
pub use iou::{Overlap, best_iou, iou_matrix};
pub use nms::{Suppression, nms};
pub use placement::{Alignment, DEFAULT_PADDING, Placement, ResizeMode};
pub use rect::{Rect, RelativeBox, Xywh};
pub use size::{ImageSize, ParseSizeError, Size};
