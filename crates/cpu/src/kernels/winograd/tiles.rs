//! The two-dimensional transforms: of filters, of a tile of input, and back to a tile of output.

#![expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]

use std::ops::Range;

use fearless_simd::prelude::*;
use gridsight_model::Shape;

use super::points::{LONGEST, filter_transform, input_transform, output_transform};
use crate::kernels::activation::FusedActivation;
use crate::kernels::buffer::Buffer;
use crate::kernels::filter::Filter;
use crate::kernels::layout::{LINE, OutputRows, Rows};
use crate::kernels::simd::{Accuracy, Vectors};

/// Writes the transformed filters of `outputs` into `panel`, as `[point][input][width]`.
#[inline(always)]
pub(super) fn transform_filters<S: Vectors>(
    simd: S,
    filter: &Filter<'_>,
    side: usize,
    outputs: Range<usize>,
    width: usize,
    panel: &mut [f32],
) {
    /// The inputs that are transformed together, so that each point gets a long run of writes.
    const RUN: usize = 16;
    let factors = filter_transform(side);
    let mut taps = [[[0.0; 4 * LINE]; 9]; RUN];
    for first in (0..filter.inputs).step_by(RUN) {
        let taps = &mut taps[..RUN.min(filter.inputs - first)];
        for (column, output) in outputs.clone().enumerate() {
            for (input, taps) in taps.iter_mut().enumerate() {
                for (row, weight) in taps.iter_mut().zip(filter.taps(output, first + input)) {
                    row[column] = weight;
                }
            }
        }
        for (point, plane) in panel.chunks_exact_mut(filter.inputs * width).enumerate() {
            let (vertical, horizontal) = (factors[point / side], factors[point % side]);
            for (row, taps) in plane[first * width..].chunks_exact_mut(width).zip(&*taps) {
                for (vector, lanes) in row.chunks_exact_mut(S::LANES).enumerate() {
                    let mut sum = simd.splat(0.0);
                    for tap in 0..9 {
                        let weights =
                            S::f32s::from_slice(simd, &taps[tap][vector * S::LANES..][..S::LANES]);
                        sum = weights.mul_add(vertical[tap / 3] * horizontal[tap % 3], sum);
                    }
                    sum.store_slice(lanes);
                }
            }
        }
    }
}

/// How a layer is cut into tiles, which are counted row by row.
pub(super) struct Tiling {
    /// The inputs along a tile's side.
    pub(super) side: usize,
    /// The tiles in a row.
    pub(super) cols: usize,
    pub(super) padding: usize,
    pub(super) input: Shape,
    /// After pooling.
    pub(super) output: Shape,
    pub(super) pooled: bool,
    /// A pixel of padding.
    pub(super) zeros: Buffer,
    pub(super) bias: Buffer,
    pub(super) activation: FusedActivation,
    pub(super) accuracy: Accuracy,
}

impl Tiling {
    /// The output row and column at which `tile` starts, before pooling.
    #[inline(always)]
    fn corner(&self, tile: usize) -> [usize; 2] {
        [tile / self.cols * (self.side - 2), tile % self.cols * (self.side - 2)]
    }

    /// Transforms every channel of one tile of `input` into `points`, one row for each point.
    ///
    /// # Safety
    /// `SIDE` is the layer's, and `points` has rows of the input's channels in whole vectors.
    #[inline(always)]
    pub(super) unsafe fn transform_input<S: Vectors, const SIDE: usize>(
        &self,
        simd: S,
        input: Rows,
        tile: usize,
        points: Rows,
    ) {
        let [top, left] = self.corner(tile);
        let shape = self.input;
        let mut sources = [[self.zeros.as_ptr(); SIDE]; SIDE];
        for y in 0..SIDE {
            for x in 0..SIDE {
                let row = (top + y).wrapping_sub(self.padding);
                let col = (left + x).wrapping_sub(self.padding);
                if row < shape.rows && col < shape.cols {
                    sources[y][x] = input.at(row * shape.cols + col, 0);
                }
            }
        }
        let zeros = [simd.splat(0.0); LONGEST];
        for vector in 0..shape.channels.div_ceil(S::LANES) {
            let channel = vector * S::LANES;
            let mut half = [zeros; SIDE];
            // SAFETY: each source is a pixel of the input, or as many zeros.
            unsafe {
                for y in 0..SIDE {
                    let mut row = zeros;
                    for x in 0..SIDE {
                        row[x] = simd.load(sources[y][x].add(channel));
                    }
                    half[y] = input_transform::<S, SIDE>(row);
                }
                for x in 0..SIDE {
                    let mut column = zeros;
                    for y in 0..SIDE {
                        column[y] = half[y][x];
                    }
                    let column = input_transform::<S, SIDE>(column);
                    for y in 0..SIDE {
                        simd.store(points.at(y * SIDE + x, channel), column[y]);
                    }
                }
            }
        }
    }

    /// Turns `points`, one row of `channels` for each point, into that part of one tile of output.
    /// Pooling, bias, activation and residual are applied on the way.
    ///
    /// # Safety
    /// `SIDE` is the layer's, and those channels of the tile are the caller's to write.
    #[inline(always)]
    pub(super) unsafe fn transform_output<S: Vectors, const SIDE: usize>(
        &self,
        simd: S,
        points: Rows,
        tile: usize,
        channels: Range<usize>,
        output: &OutputRows,
    ) {
        let (corner, [height, width]) = self.written(tile);
        let cols = self.output.cols;
        let block = OutputBlock {
            rows: output.rows.skip(corner, 0),
            residual: output.residual.map(|rows| rows.skip(corner, 0)),
            activation: self.activation,
            accuracy: self.accuracy,
            cols,
            height,
            width,
        };
        let zeros = [simd.splat(0.0); LONGEST];
        for vector in 0..channels.len() / S::LANES {
            let channel = channels.start + vector * S::LANES;
            // SAFETY: `written` keeps to the pixels that the output has.
            unsafe {
                let mut half = [[zeros[0]; 4]; SIDE];
                for x in 0..SIDE {
                    let mut column = zeros;
                    for y in 0..SIDE {
                        column[y] = simd.load(points.at(y * SIDE + x, vector * S::LANES));
                    }
                    half[x] = output_transform::<S, SIDE>(column);
                }
                let mut values = [[zeros[0]; 4]; 4];
                for y in 0..SIDE - 2 {
                    let mut row = zeros;
                    for x in 0..SIDE {
                        row[x] = half[x][y];
                    }
                    values[y] = output_transform::<S, SIDE>(row);
                }
                let bias = simd.load(self.bias.as_ptr().add(channel));
                if self.pooled {
                    let mut pooled = [[zeros[0]; 2]; 2];
                    for y in 0..(SIDE - 2) / 2 {
                        for x in 0..(SIDE - 2) / 2 {
                            let upper = values[2 * y][2 * x].max(values[2 * y][2 * x + 1]);
                            let lower = values[2 * y + 1][2 * x].max(values[2 * y + 1][2 * x + 1]);
                            pooled[y][x] = upper.max(lower);
                        }
                    }
                    block.store(simd, pooled, (SIDE - 2) / 2, bias, channel);
                } else {
                    block.store(simd, values, SIDE - 2, bias, channel);
                }
            }
        }
    }

    /// The first pixel that `tile` writes, and how many rows and columns, after pooling.
    #[inline(always)]
    pub(super) fn written(&self, tile: usize) -> (usize, [usize; 2]) {
        let Shape { rows, cols, .. } = self.output;
        let halving = usize::from(self.pooled);
        let [top, left] = self.corner(tile).map(|position| position >> halving);
        let side = (self.side - 2) >> halving;
        (top * cols + left, [side.min(rows - top), side.min(cols - left)])
    }
}

/// The pixels of the output that one tile writes.
#[derive(Clone, Copy)]
struct OutputBlock {
    /// From the tile's first pixel on.
    rows: Rows,
    residual: Option<Rows>,
    activation: FusedActivation,
    accuracy: Accuracy,
    /// The pixels in a row of the whole output.
    cols: usize,
    height: usize,
    width: usize,
}

impl OutputBlock {
    /// Finishes one vector of channels of the first `side` × `side` of `values`, and stores those
    /// that lie inside the output.
    #[inline(always)]
    unsafe fn store<S: Vectors, const N: usize>(
        self,
        simd: S,
        mut values: [[S::f32s; N]; N],
        side: usize,
        bias: S::f32s,
        channel: usize,
    ) {
        for y in 0..side {
            for x in 0..side {
                values[y][x] += bias;
            }
        }
        self.activation.apply(simd, self.accuracy, &mut values);
        for y in 0..side {
            for x in 0..side {
                if y < self.height && x < self.width {
                    let pixel = y * self.cols + x;
                    // SAFETY: the pixel is in the output, and the caller's to write.
                    unsafe {
                        if let Some(residual) = self.residual {
                            values[y][x] += simd.load(residual.at(pixel, channel));
                        }
                        simd.store(self.rows.at(pixel, channel), values[y][x]);
                    }
                }
            }
        }
    }
}
