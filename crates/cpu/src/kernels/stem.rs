//! A first convolution that reads the picture's bytes, and may pool its result 2×2.
//!
//! With three channels, each row of a window is one short run of a picture's row, so the matrix
//! kernel reads windows in place from a few normalised rows.

use fearless_simd::prelude::*;

use super::activation::activate;
use super::matrix::Format;
use super::multiply::Operand;
use super::product::{Product, Target};
use super::simd::{Vectors, vectorized};
use super::{Destination, Filter, Kernel, Processor, Rows, Task, Window, even_runs, spaced};
use gridsight_model::Shape;

/// The pooled pixels whose four sources stay in the first-level cache.
const POOLED_RUN: usize = 40;

/// The picture, and how each colour's bytes become values: byte × scale + offset.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pixels {
    pub(crate) shape: Shape,
    pub(crate) scale: [f32; 3],
    pub(crate) offset: [f32; 3],
}

pub(crate) struct Stem {
    product: Product,
    window: Window,
    input: Shape,
    /// The colours' scales and offsets, repeated along a row.
    scales: Vec<f32>,
    offsets: Vec<f32>,
    /// Two if the result is pooled, else one.
    pool: usize,
    output: Destination,
}

impl Stem {
    /// `filter` is not dilated. A `pooled` output has no residual.
    pub(crate) fn new(
        processor: Processor,
        filter: &Filter<'_>,
        pixels: Pixels,
        pooled: bool,
        output: Destination,
    ) -> Self {
        Self {
            product: Product::new(processor, Format::Float, filter),
            window: filter.window,
            input: pixels.shape,
            scales: pixels.scale.repeat(pixels.shape.cols),
            offsets: pixels.offset.repeat(pixels.shape.cols),
            pool: if pooled { 2 } else { 1 },
            output,
        }
    }

    /// The picture's rows that one row of the output depends on.
    fn lines(&self) -> usize {
        (self.pool - 1) * self.window.stride[0] + self.window.size[0]
    }

    fn line_stride(&self) -> usize {
        spaced(3 * (self.input.cols + 2 * self.window.padding))
    }

    /// Writes the picture's row `y` as floats, with the padding on both sides.
    #[inline(always)]
    fn normalize(&self, image: &[u8], y: usize, line: &mut [f32]) {
        if y >= self.input.rows {
            return line.fill(0.0);
        }
        let (margin, length) = (3 * self.window.padding, self.scales.len());
        line[..margin].fill(0.0);
        line[margin + length..].fill(0.0);
        let bytes = image[y * length..].iter().zip(self.scales.iter().zip(&self.offsets));
        for (value, (&byte, (scale, offset))) in line[margin..].iter_mut().zip(bytes) {
            *value = f32::from(byte) * scale + offset;
        }
    }

    /// Convolves `count` pixels from column `x` on, with windows that start on the first line.
    unsafe fn convolve(&self, lines: Rows, x: usize, count: usize, target: Target) {
        let windows = Rows { first: lines.first, stride: 3 * self.window.stride[1] }.skip(x, 0);
        let operand = Operand {
            pieces: self.window.size[0],
            piece_stride: lines.stride,
            ..Operand::new(windows, count)
        };
        // SAFETY: the padded lines hold the window of every pixel of the convolution's row.
        unsafe { self.product.apply(&operand, self.product.panels(), target) };
    }

    unsafe fn convolve_and_pool(&self, lines: Rows, target: Target) {
        let Shape { channels, cols, .. } = self.output.view.shape;
        let processor = self.product.matrix.processor;
        let upper = Rows { first: lines.at(self.lines(), 0), stride: spaced(channels) };
        let lower = upper.skip(2 * POOLED_RUN, 0);
        for run in even_runs(0..cols, POOLED_RUN) {
            let (to, extent) = (target.rows.skip(run.start, 0), [run.len(), channels]);
            // SAFETY: `scratch` counts two rows of twice `POOLED_RUN` pixels after the lines.
            unsafe {
                for (skipped, half) in [(0, upper), (self.window.stride[0], lower)] {
                    let lines = lines.skip(skipped, 0);
                    self.convolve(lines, 2 * run.start, 2 * run.len(), Target::plain(half));
                }
                vectorized!(processor, |simd| pool(simd, [upper, lower], extent, to));
                activate(processor, target.then, to, extent);
            }
        }
    }
}

#[inline(always)]
unsafe fn pool<S: Vectors>(simd: S, from: [Rows; 2], [count, channels]: [usize; 2], to: Rows) {
    for vector in 0..channels.div_ceil(S::LANES) {
        let [upper, lower] =
            [from[0].skip(0, vector * S::LANES), from[1].skip(0, vector * S::LANES)];
        for x in 0..count {
            // SAFETY: both sources have twice `count` pixels, and `to` has `count`.
            unsafe {
                let left = simd.load(upper.at(2 * x, 0)).max(simd.load(lower.at(2 * x, 0)));
                let right =
                    simd.load(upper.at(2 * x + 1, 0)).max(simd.load(lower.at(2 * x + 1, 0)));
                simd.store(to.at(x, vector * S::LANES), left.max(right));
            }
        }
    }
}

impl Kernel for Stem {
    fn split(&self, threads: usize) -> [usize; 2] {
        // Helpers are still waking up, so small tasks let them join in late.
        [self.output.view.shape.rows.min(8 * threads), 1]
    }

    fn scratch(&self) -> usize {
        self.lines() * self.line_stride() + 4 * POOLED_RUN * spaced(self.output.view.shape.channels)
    }

    fn multiplications(&self) -> usize {
        self.output.view.pixels() * self.pool * self.pool * self.product.matrix.weights()
    }

    unsafe fn run(&self, task: &Task) {
        let Shape { rows, cols, .. } = self.output.view.shape;
        let lines = Rows { first: task.scratch, stride: self.line_stride() };
        // SAFETY: the image has the planned size, the lines are in this thread's scratch memory,
        // and the task alone writes its rows of the output.
        unsafe {
            let image = std::slice::from_raw_parts(task.image, self.input.rows * self.scales.len());
            for row in task.share(0, rows) {
                for index in 0..self.lines() {
                    let y = self.window.source(0, row * self.pool, index);
                    let line = std::slice::from_raw_parts_mut(lines.at(index, 0), lines.stride);
                    vectorized!(self.product.matrix.processor, |_simd| self
                        .normalize(image, y, line));
                }
                let target = Target::new(task, &self.output, row * cols);
                match self.pool {
                    1 => self.convolve(lines, 0, cols, target),
                    _ => self.convolve_and_pool(lines, target),
                }
            }
        }
    }
}
