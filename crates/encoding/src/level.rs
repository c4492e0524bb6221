//! A head on its grid.

use gridsight_geometry::{ImageSize, Rect, Size};

use crate::{Grid, Head, Slot};

/// One output of a network at one input size.
#[derive(Debug, Clone, PartialEq)]
pub struct Level {
    /// What the output's numbers mean.
    pub head: Head,
    /// The cells that they belong to.
    pub grid: Grid,
}

impl Level {
    /// A YOLOv3 level with cells of `stride` pixels, and anchors in input pixels.
    pub fn v3(
        input: ImageSize,
        stride: u32,
        anchors: impl Into<Vec<Size>>,
        classes: usize,
    ) -> Self {
        Self { head: Head::v3(anchors, classes), grid: Grid::with_stride(input, stride) }
    }

    /// A YOLOv1 level with the paper's S, B and C.
    pub fn v1(input: ImageSize, side: usize, boxes: usize, classes: usize) -> Self {
        Self { head: Head::v1(side, boxes, classes), grid: Grid { input, rows: side, cols: side } }
    }

    /// How many boxes it predicts for one picture.
    pub fn slots(&self) -> usize {
        self.grid.rows * self.grid.cols * self.head.boxes_per_cell()
    }

    /// Every anchor at the centre of every cell, unclipped, in `[anchor, row, col]` order.
    /// A head without anchors has none.
    pub fn anchor_boxes(&self) -> impl Iterator<Item = (Slot, Rect)> {
        let anchors = self.head.anchors();
        self.grid.slots(anchors.len()).map(|slot| {
            let center = self.grid.cell_rect(slot.row, slot.col).center();
            (slot, Rect::from_center(center, anchors[slot.anchor]))
        })
    }
}
