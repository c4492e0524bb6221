//! YOLO grids, anchors, target assignment and decoding.

mod grid;
mod head;

pub use grid::{Grid, Slot};
pub use head::{BoxCoding, ClassActivation, Head, Layout};
