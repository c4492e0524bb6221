//! Where values lie in memory. Tensors are NHWC: a pixel's channels are side by side.

use gridsight_model::{Activation, Shape};

/// The floats in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 16;

/// The distance at which to lay out rows of `floats`: whole cache lines, and never a large power
/// of two, which would crowd the rows into a few cache sets.
pub(crate) fn padded_stride(floats: usize) -> usize {
    let lines = floats.div_ceil(LINE);
    LINE * if lines.is_multiple_of(16) { lines + 1 } else { lines }
}

/// A tensor's place in the arena, as `[rows][cols][channels]`, in floats.
#[derive(Debug, Clone, Copy)]
pub(crate) struct View {
    pub(crate) offset: usize,
    /// From one pixel to the next.
    pub(crate) stride: usize,
    pub(crate) shape: Shape,
}

impl View {
    pub(super) fn pixels(&self) -> usize {
        self.shape.rows * self.shape.cols
    }

    /// `count` of its channels, from `start` on.
    pub(crate) fn channels(self, start: usize, count: usize) -> Self {
        Self { offset: self.offset + start, shape: Shape { channels: count, ..self.shape }, ..self }
    }
}

/// Where a step's values go: they are added to `residual`, put through `final_activation`, and
/// stored in `view`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Destination {
    pub(crate) view: View,
    pub(crate) residual: Option<View>,
    pub(crate) final_activation: Activation,
}

impl Destination {
    /// Panics unless the view has `channels`, and the residual has the view's shape.
    pub(super) fn assert_channels(&self, channels: usize) {
        assert_eq!(self.view.shape.channels, channels);
        assert!(self.residual.is_none_or(|residual| residual.shape == self.view.shape));
    }
}

/// Evenly spaced rows of floats. A row is usually one pixel's channels.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rows {
    pub(super) first: *mut f32,
    pub(super) stride: usize,
}

impl Rows {
    /// `value` in every row, to be read only.
    pub(super) fn repeating(value: &f32) -> Self {
        Self { first: std::ptr::from_ref(value).cast_mut(), stride: 0 }
    }

    #[inline(always)]
    pub(super) fn at(self, row: usize, column: usize) -> *mut f32 {
        self.first.wrapping_add(row * self.stride + column)
    }

    #[inline(always)]
    pub(super) fn skip(self, rows: usize, columns: usize) -> Self {
        Self { first: self.at(rows, columns), ..self }
    }
}

/// A [`Destination`] in a frame's memory, from some pixel on.
#[derive(Clone, Copy)]
pub(super) struct OutputRows {
    pub(super) rows: Rows,
    pub(super) residual: Option<Rows>,
    pub(super) final_activation: Activation,
}

impl OutputRows {
    /// With no residual and no activation.
    pub(super) fn plain(rows: Rows) -> Self {
        Self { rows, residual: None, final_activation: Activation::Linear }
    }
}
