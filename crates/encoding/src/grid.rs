//! The cells that an input is cut into.

use gridsight_geometry::{ImageSize, Rect, Size};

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
    /// `input` cut into cells of `stride` pixels. Where the stride does not divide a side, the
    /// count is rounded up and the cells are a little smaller.
    pub fn with_stride(input: ImageSize, stride: u32) -> Self {
        let cells = |side: u32| side.div_ceil(stride.max(1)) as usize;
        Self { input, rows: cells(input.height), cols: cells(input.width) }
    }

    /// A cell's size in pixels: the stride along each axis.
    #[inline]
    pub fn cell(&self) -> Size {
        let input = Size::from(self.input);
        Size::new(input.width / self.cols as f32, input.height / self.rows as f32)
    }

    /// The `(row, col)` of the cell that holds the point `[x, y]`. A cell owns its top and left
    /// edges, and a point on or past the input's border belongs to the nearest cell.
    #[inline]
    pub fn cell_at(&self, [x, y]: [f32; 2]) -> (usize, usize) {
        let cell = self.cell();
        let index = |at: f32, count: usize| (at as usize).min(count.saturating_sub(1));
        (index(y / cell.height, self.rows), index(x / cell.width, self.cols))
    }

    /// The pixels of one cell.
    pub fn cell_rect(&self, row: usize, col: usize) -> Rect {
        let Size { width, height } = self.cell();
        let x = col as f32 * width;
        let y = row as f32 * height;
        Rect::new(x, y, x + width, y + height)
    }

    /// The slots of `boxes` boxes a cell, in `[anchor, row, col]` order.
    pub fn slots(&self, boxes: usize) -> impl Iterator<Item = Slot> + use<> {
        let Self { rows, cols, .. } = *self;
        (0..boxes).flat_map(move |anchor| {
            (0..rows).flat_map(move |row| (0..cols).map(move |col| Slot { anchor, row, col }))
        })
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
