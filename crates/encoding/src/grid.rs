//! The cells that an input is cut into.

use gridsight_geometry::{ImageSize, Size};

/// An input cut into `rows` × `cols` equal cells, counted from 0 at the top left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    /// The input's size in pixels.
    pub input: ImageSize,
    /// Cells from top to bottom.
    pub rows: usize,
    /// Cells from left to right.
    pub cols: usize,
}

impl Grid {
    /// A cell's size in pixels: the stride along each axis.
    pub fn cell(&self) -> Size {
        let input = Size::from(self.input);
        Size::new(input.width / self.cols as f32, input.height / self.rows as f32)
    }
}

/// One predicted box of one head.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    /// Which of the cell's anchors, or for a cellwise head which of its boxes.
    pub anchor: usize,
    /// The cell's row.
    pub row: usize,
    /// The cell's column.
    pub col: usize,
}
