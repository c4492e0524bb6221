//! The two halves of the work on a run of tiles: into the transformed domain, and out of it.

use std::ops::Range;

use gridsight_model::Activation;

use super::tiles::{Tiling, transform_filters};
use crate::error::Error;
use crate::kernels::activation::{FusedActivation, activate, is_piecewise_linear};
use crate::kernels::buffer::Buffer;
use crate::kernels::filter::Filter;
use crate::kernels::format::Format;
use crate::kernels::kernel::Task;
use crate::kernels::layout::{Destination, LINE, OutputRows, Rows, View, padded_stride};
use crate::kernels::matrix::Matrix;
use crate::kernels::multiply::{Epilogue, Operand, Prefetch};
use crate::kernels::product::assert_fits;
use crate::kernels::quantize::quantize_rows;
use crate::kernels::simd::{Processor, vectorized};

/// Runs `$body` with `$simd`, and with the side of the layer's tiles as the constant `$side`.
macro_rules! for_layer {
    ($layer:expr, |$simd:ident, $side:ident| $body:expr) => {
        for_layer!($layer, $simd, $side, $body, 4 5 6)
    };
    ($layer:expr, $simd:ident, $side:ident, $body:expr, $($sides:literal)*) => {
        match $layer.tiling.side {
            $($sides => {
                const $side: usize = $sides;
                vectorized!($layer.matrix.processor, |$simd| $body)
            })*
            _ => unreachable!("tiles have sides of 4 to 6"),
        }
    };
}

pub(super) struct Layer {
    /// One plane for each point.
    pub(super) matrix: Matrix,
    pub(super) tiling: Tiling,
    pub(super) tiles: usize,
    unfused: Activation,
    pub(super) input: View,
    pub(super) output: Destination,
}

/// Transformed tiles in the format of the matrix.
#[derive(Clone, Copy)]
pub(super) struct Transformed {
    /// The first tile's row at each point.
    points: Rows,
    /// From one tile's row to the next.
    tile_stride: usize,
    /// For integers, `[tile][point]`.
    scales: Rows,
}

impl Transformed {
    pub(super) fn skip(self, tiles: usize) -> Self {
        let points = self.points.skip(0, tiles * self.tile_stride);
        Self { points, scales: self.scales.skip(tiles, 0), ..self }
    }
}

impl Layer {
    pub(super) fn new(
        processor: Processor,
        format: Format,
        filter: &Filter<'_>,
        tile: usize,
        pooled: bool,
        input: View,
        output: Destination,
    ) -> Result<Self, Error> {
        let window = filter.window;
        assert!(window.size == [3, 3] && window.stride == [1, 1] && window.dilation == 1);
        assert!((2..=4).contains(&tile) && input.shape.channels == filter.inputs);
        assert!(format != Format::Bf16, "nothing here rounds to bf16");
        assert!(format != Format::Integer || filter.inputs.is_multiple_of(LINE));
        assert_fits(filter, &output);
        if pooled {
            assert!(tile.is_multiple_of(2) && output.residual.is_none());
            assert!(is_piecewise_linear(filter.activation));
        }

        let side = tile + 2;
        let shape = [side * side, filter.inputs, filter.outputs()];
        let matrix = Matrix::pack(processor, format, shape, &|outputs, width, panel| {
            vectorized!(processor, |simd| {
                transform_filters(simd, filter, side, outputs, width, panel)
            });
        })?;
        let written_side = if pooled { tile / 2 } else { tile };
        let (fused, unfused) = FusedActivation::split(filter.activation);
        let tiling = Tiling {
            side,
            cols: output.view.shape.cols.div_ceil(written_side),
            padding: window.padding,
            input: input.shape,
            output: output.view.shape,
            pooled,
            zeros: Buffer::zeroed(padded_stride(filter.inputs))?,
            bias: Buffer::padded(filter.bias)?,
            activation: fused,
            accuracy: format.accuracy(),
        };
        let tiles = output.view.shape.rows.div_ceil(written_side) * tiling.cols;
        Ok(Self { matrix, tiling, tiles, unfused, input, output })
    }

    pub(super) fn points(&self) -> usize {
        self.tiling.side * self.tiling.side
    }

    /// The words that one tile's transformed channels take at one point.
    pub(super) fn row_words(&self) -> usize {
        padded_stride(self.matrix.format.words(self.matrix.depth))
    }

    pub(super) fn panel_width(&self) -> usize {
        self.matrix.panels.iter().map(Range::len).max().unwrap_or(0)
    }

    /// From one point's `words` to the next: an odd number of lines spreads over all cache sets.
    fn point_stride(words: usize) -> usize {
        (words.div_ceil(LINE) | 1) * LINE
    }

    /// The floats that `tiles` transformed tiles take.
    pub(super) fn transformed_size(&self, tiles: usize) -> usize {
        let at_point = Self::point_stride(tiles * self.row_words()) + tiles.next_multiple_of(LINE);
        at_point.saturating_mul(self.points())
    }

    /// Lays out `tiles` transformed tiles from `first` on.
    pub(super) fn transformed(&self, first: *mut f32, tiles: usize) -> Transformed {
        let points = Rows { first, stride: Self::point_stride(tiles * self.row_words()) };
        let scales = Rows { first: points.at(self.points(), 0), stride: self.points() };
        Transformed { points, tile_stride: self.row_words(), scales }
    }

    /// The scratch floats for either half of the work on `tiles` tiles.
    pub(super) fn scratch(&self, tiles: usize) -> usize {
        self.points() * Self::point_stride((tiles * self.panel_width()).max(self.matrix.depth))
    }

    /// Transforms `tiles` of the input into `to`.
    ///
    /// # Safety
    /// The kernels' rules hold, and `to` has room for the tiles.
    pub(super) unsafe fn transform(&self, task: &Task, tiles: Range<usize>, to: Transformed) {
        let Matrix { processor, format, depth, .. } = self.matrix;
        let input = task.rows(&self.input);
        let staging = Rows { first: task.scratch, stride: Self::point_stride(depth) };
        for (index, tile) in tiles.enumerate() {
            let to = to.skip(index);
            let floats = if format == Format::Integer { staging } else { to.points };
            // SAFETY: passed on to the caller; `scratch` counts the staging.
            unsafe {
                for_layer!(self, |simd, SIDE| {
                    self.tiling.transform_input::<_, SIDE>(simd, input, tile, floats)
                });
                if format == Format::Integer {
                    let extent = [self.points(), depth];
                    quantize_rows(processor, staging, extent, to.points, to.scales.first);
                }
            }
        }
    }

    /// Computes the task's share of the output channels for `tiles`, which `from` starts with.
    ///
    /// # Safety
    /// The kernels' rules hold, and the task has the scratch memory for the tiles.
    pub(super) unsafe fn finish(
        &self,
        task: &Task,
        tiles: Range<usize>,
        from: Transformed,
        mut prefetch: Option<Prefetch>,
    ) {
        let output = task.output(&self.output, 0);
        for panel in task.share(1, self.matrix.panels.len()) {
            let channels = &self.matrix.panels[panel];
            let stride = Self::point_stride(tiles.len() * channels.len());
            let products = Rows { first: task.scratch, stride };
            for point in 0..self.points() {
                let rows = Rows { first: from.points.at(point, 0), stride: from.tile_stride };
                let scales = from.scales.skip(0, point);
                let operand = Operand { scales, ..Operand::new(rows, tiles.len()) };
                let to = Rows { first: products.at(point, 0), stride: channels.len() };
                let epilogue = Epilogue::plain(to);
                // SAFETY: `scratch` counts a panel's products for these tiles.
                unsafe {
                    self.matrix.multiply(&operand, [panel, point], &epilogue, prefetch.as_mut())
                };
            }
            for (index, tile) in tiles.clone().enumerate() {
                let points = products.skip(0, index * channels.len());
                // SAFETY: the task alone writes these channels of its tiles.
                unsafe {
                    for_layer!(self, |simd, SIDE| {
                        self.tiling.transform_output::<_, SIDE>(
                            simd,
                            points,
                            tile,
                            channels.clone(),
                            &output,
                        )
                    });
                    self.activate_tile(tile, channels, &output);
                }
            }
        }
    }

    /// Applies the activations that the output transform could not.
    unsafe fn activate_tile(&self, tile: usize, channels: &Range<usize>, output: &OutputRows) {
        for activation in [self.unfused, output.final_activation] {
            if activation == Activation::Linear {
                continue;
            }
            let (corner, [height, width]) = self.tiling.written(tile);
            for y in 0..height {
                let row = output.rows.skip(corner + y * self.tiling.output.cols, channels.start);
                // SAFETY: these are the values that the caller has just written.
                unsafe {
                    activate(self.matrix.processor, activation, row, [width, channels.len()])
                };
            }
        }
    }
}
