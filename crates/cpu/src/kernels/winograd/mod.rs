//! 3×3 convolutions of stride one by Winograd's minimal filtering.
//!
//! The input is cut into overlapping tiles, and each is transformed to `side²` points. At each
//! point, the convolution is a matrix product of tiles by channels. The products are transformed
//! back, a panel of channels at a time, while they are still in cache.

mod points;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

use gridsight_model::Activation;

use super::activation::{Ramp, activate};
use super::buffer::Buffer;
use super::matrix::{Format, Matrix};
use super::multiply::{Lookahead, Operand, Sink, multiply};
use super::product::Target;
use super::quantize::quantize_rows;
use super::simd::vectorized;
use super::{Destination, Filter, Kernel, LINE, Processor, Rows, Task, View};
use super::{spaced, split_product};

/// The words of transformed input and of products that a task keeps in its second-level cache.
const BLOCK_WORDS: usize = 128 << 10;

/// Runs `$body` with `$simd` and with the layer's side as the constant `$side`.
macro_rules! for_layer {
    ($layer:expr, |$simd:ident, $side:ident| $body:expr) => {
        for_layer!($layer, $simd, $side, $body, 4 5 6)
    };
    ($layer:expr, $simd:ident, $side:ident, $body:expr, $($sides:literal)*) => {
        match $layer.side {
            $($sides => {
                const $side: usize = $sides;
                vectorized!($layer.matrix.processor, |$simd| $body)
            })*
            _ => unreachable!("tiles have sides of 4 to 6"),
        }
    };
}

/// The steps of one convolution with `tile`×`tile` outputs in a tile, from 2 to 4. If `pooled`,
/// `tile` is even and `output` is the 2×2 maximum of the result, with no residual.
pub(crate) fn winograd(
    processor: Processor,
    format: Format,
    filter: &Filter<'_>,
    (tile, pooled): (usize, bool),
    input: View,
    output: Destination,
) -> Vec<Box<dyn Kernel>> {
    let side = tile + 2;
    let shape = [side * side, filter.inputs, filter.outputs()];
    let matrix = Matrix::pack(processor, format, shape, &|outputs, width, panel| {
        let columns = (outputs, width);
        vectorized!(processor, |simd| tiles::transform_filters(simd, filter, side, columns, panel));
    });
    let tiles_along = |extent: usize| (extent << usize::from(pooled)).div_ceil(tile);
    let tile_cols = tiles_along(output.view.shape.cols);
    let tiles = tiles_along(output.view.shape.rows) * tile_cols;
    let (ramp, curve) = Ramp::split(filter.activation);
    let layer = Arc::new(Layer {
        matrix,
        bias: Buffer::padded(filter.bias),
        ramp,
        curve,
        side,
        padding: filter.window.padding,
        pooled,
        tiles,
        tile_cols,
        zeros: Buffer::zeroed(spaced(filter.inputs)),
        input,
        output,
    });
    // Where the weights far outweigh the tiles, threads divide the weights and share the tiles.
    if filter.outputs() > 3 * tiles {
        vec![Box::new(SharedInput(layer.clone())), Box::new(SharedProducts(layer))]
    } else {
        let words = side * side * (layer.row_words() + layer.panel_width());
        let block = (BLOCK_WORDS / words / 6 * 6).clamp(18, 60);
        vec![Box::new(Fused { layer, block })]
    }
}

struct Layer {
    /// One plane for each point.
    matrix: Matrix,
    bias: Buffer,
    ramp: Ramp,
    curve: Activation,
    /// The inputs along a tile's side.
    side: usize,
    padding: usize,
    pooled: bool,
    tiles: usize,
    tile_cols: usize,
    /// A pixel of padding.
    zeros: Buffer,
    input: View,
    output: Destination,
}

/// Transformed tiles in the format of the matrix.
#[derive(Clone, Copy)]
struct Transformed {
    /// The first tile's row at each point.
    points: Rows,
    /// From one tile's row to the next.
    tile_stride: usize,
    /// For integers, `[tile][point]`.
    scales: Rows,
}

impl Transformed {
    fn skip(self, tiles: usize) -> Self {
        let points = self.points.skip(0, tiles * self.tile_stride);
        Self { points, scales: self.scales.skip(tiles, 0), ..self }
    }
}

impl Layer {
    fn points(&self) -> usize {
        self.side * self.side
    }

    fn row_words(&self) -> usize {
        spaced(self.matrix.format.words(self.matrix.depth))
    }

    fn panel_width(&self) -> usize {
        self.matrix.panels.iter().map(Range::len).max().unwrap_or(0)
    }

    /// From one point's `words` to the next: an odd number of lines spreads over all cache sets.
    fn point_stride(words: usize) -> usize {
        (words.div_ceil(LINE) | 1) * LINE
    }

    /// The floats that `tiles` transformed tiles take.
    fn transformed_size(&self, tiles: usize) -> usize {
        self.points()
            * (Self::point_stride(tiles * self.row_words()) + tiles.next_multiple_of(LINE))
    }

    fn transformed(&self, first: *mut f32, tiles: usize) -> Transformed {
        let points = Rows { first, stride: Self::point_stride(tiles * self.row_words()) };
        let scales = Rows { first: points.at(self.points(), 0), stride: self.points() };
        Transformed { points, tile_stride: self.row_words(), scales }
    }

    /// The scratch floats for either half of the work on `tiles` tiles.
    fn scratch(&self, tiles: usize) -> usize {
        let row = Self::point_stride((tiles * self.panel_width()).max(self.matrix.depth));
        self.points() * row
    }

    /// Transforms `tiles` of the input into `to`.
    unsafe fn transform(&self, task: &Task, tiles: Range<usize>, to: Transformed) {
        let input = task.rows(&self.input);
        let (processor, depth) = (self.matrix.processor, self.matrix.depth);
        let staging = Rows { first: task.scratch, stride: Self::point_stride(depth) };
        let rounding = self.matrix.format == Format::Integer;
        for (index, tile) in tiles.enumerate() {
            let to = to.skip(index);
            let floats = if rounding { staging } else { to.points };
            // SAFETY: the caller has room for the tiles in `to`, and `scratch` counts the staging.
            unsafe {
                for_layer!(self, |simd, SIDE| self
                    .transform_input::<_, SIDE>(simd, input, tile, floats));
                if rounding {
                    quantize_rows(
                        processor,
                        staging,
                        [self.points(), depth],
                        to.points,
                        to.scales.first,
                    );
                }
            }
        }
    }

    /// Computes the task's share of the output channels for `tiles`, which `from` starts with.
    unsafe fn finish(
        &self,
        task: &Task,
        tiles: Range<usize>,
        from: Transformed,
        mut ahead: Option<Lookahead>,
    ) {
        let target = Target::new(task, &self.output, 0);
        for panel in task.share(1, self.matrix.panels.len()) {
            let channels = &self.matrix.panels[panel];
            let stride = Self::point_stride(tiles.len() * channels.len());
            let products = Rows { first: task.scratch, stride };
            for point in 0..self.points() {
                let rows = Rows { first: from.points.at(point, 0), stride: from.tile_stride };
                let operand = Operand {
                    scales: from.scales.skip(0, point),
                    ..Operand::new(rows, tiles.len())
                };
                let sink =
                    Sink::plain(Rows { first: products.at(point, 0), stride: channels.len() });
                // SAFETY: `scratch` counts a panel's products for these tiles.
                unsafe { multiply(&self.matrix, [panel, point], &operand, &sink, &mut ahead) };
            }
            for (index, tile) in tiles.clone().enumerate() {
                let points = products.skip(0, index * channels.len());
                // SAFETY: the task alone writes these channels of its tiles.
                unsafe {
                    for_layer!(self, |simd, SIDE| {
                        self.transform_output::<_, SIDE>(
                            simd,
                            points,
                            tile,
                            channels.clone(),
                            &target,
                        )
                    });
                    self.activate_tile(tile, channels, &target);
                }
            }
        }
    }

    unsafe fn activate_tile(&self, tile: usize, channels: &Range<usize>, target: &Target) {
        for activation in [self.curve, target.then] {
            if activation == Activation::Linear {
                continue;
            }
            let (corner, [height, width]) = self.written(tile);
            for y in 0..height {
                let row =
                    target.rows.skip(corner + y * self.output.view.shape.cols, channels.start);
                // SAFETY: these are the values that the caller has just written.
                unsafe {
                    activate(self.matrix.processor, activation, row, [width, channels.len()])
                };
            }
        }
    }
}

/// Takes blocks of tiles all the way from input to output. For layers with many tiles.
struct Fused {
    layer: Arc<Layer>,
    block: usize,
}

impl Kernel for Fused {
    fn split(&self, threads: usize) -> [usize; 2] {
        split_product([self.layer.tiles, self.layer.matrix.panels.len()], [6, self.block], threads)
    }

    fn scratch(&self) -> usize {
        self.layer.scratch(self.block) + self.layer.transformed_size(self.block)
    }

    fn multiplications(&self) -> usize {
        self.layer.tiles * self.layer.matrix.weights()
    }

    unsafe fn run(&self, task: &Task) {
        let (layer, tiles) = (&self.layer, task.share(0, self.layer.tiles));
        let room = task.scratch.wrapping_add(layer.scratch(self.block));
        let transformed = layer.transformed(room, self.block);
        // SAFETY: the task has at most `block` tiles, for which `scratch` has room.
        unsafe {
            layer.transform(task, tiles.clone(), transformed);
            let lead = (layer.side - 2) * layer.input.shape.cols;
            let ahead = Lookahead::input(task, &layer.input, lead, &layer.matrix, tiles.len());
            layer.finish(task, tiles, transformed, ahead);
        }
    }
}

/// Transforms all tiles for [`SharedProducts`]. For layers with many weights.
struct SharedInput(Arc<Layer>);

impl Kernel for SharedInput {
    fn scratch(&self) -> usize {
        self.0.scratch(0)
    }

    fn handover(&self) -> usize {
        self.0.transformed_size(self.0.tiles)
    }

    unsafe fn run(&self, task: &Task) {
        let (layer, tiles) = (&self.0, task.share(0, self.0.tiles));
        let transformed = layer.transformed(task.handover, layer.tiles).skip(tiles.start);
        // SAFETY: the handover has room for all tiles, and the task alone writes its own.
        unsafe { layer.transform(task, tiles, transformed) };
    }
}

/// Finishes what [`SharedInput`] began, a panel at a time, so that weights are read only once.
struct SharedProducts(Arc<Layer>);

impl SharedProducts {
    const BLOCK: usize = 60;
}

impl Kernel for SharedProducts {
    fn split(&self, threads: usize) -> [usize; 2] {
        let (tiles, panels) = (self.0.tiles, self.0.matrix.panels.len());
        let for_threads = threads.div_ceil(panels).min(tiles / 6);
        [tiles.div_ceil(Self::BLOCK).max(for_threads), panels]
    }

    fn scratch(&self) -> usize {
        self.0.scratch(Self::BLOCK.min(self.0.tiles))
    }

    fn multiplications(&self) -> usize {
        self.0.tiles * self.0.matrix.weights()
    }

    unsafe fn run(&self, task: &Task) {
        let (layer, tiles) = (&self.0, task.share(0, self.0.tiles));
        let transformed = layer.transformed(task.handover, layer.tiles).skip(tiles.start);
        // SAFETY: the step before filled the handover, and the task has at most `BLOCK` tiles.
        unsafe { layer.finish(task, tiles, transformed, Lookahead::WEIGHTS) };
    }
}
