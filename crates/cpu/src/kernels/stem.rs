//! A first convolution that reads the picture's bytes, and may pool its result 2×2.
//!
//! With three channels, each row of a window is one short run of a picture's row, so the matrix
//! kernel reads windows in place from a few normalised rows.

use fearless_simd::prelude::*;
use gridsight_model::Shape;

use super::activation::activate;
use super::filter::{Filter, Window};
use super::format::Format;
use super::kernel::{Access, Kernel, Task, even_runs};
use super::layout::{Destination, OutputRows, Rows, padded_stride};
use super::multiply::Operand;
use super::product::{Product, assert_fits};
use super::quantize::{ROUNDER, ROW_LENGTH};
use super::simd::{Processor, Vectors, vectorized};
use crate::error::Error;

/// The pooled pixels whose four sources stay in the first-level cache.
const POOLED_RUN: usize = 40;

/// The picture, and how each colour's bytes become values: byte × scale + offset.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Normalization {
    pub(crate) shape: Shape,
    pub(crate) scale: [f32; 3],
    pub(crate) offset: [f32; 3],
}

impl Normalization {
    /// The greatest magnitude of any value.
    fn largest(&self) -> f32 {
        let ends =
            (0..3).flat_map(|at| [self.offset[at], self.offset[at] + 255.0 * self.scale[at]]);
        ends.map(f32::abs).fold(f32::MIN_POSITIVE, f32::max)
    }
}

/// Packs `filter` with each row of its window as one tap. Integers come in pairs, so a row of odd
/// length takes in one more value, with a weight of zero.
fn by_window_rows(
    processor: Processor,
    format: Format,
    filter: &Filter<'_>,
) -> Result<Product, Error> {
    let [rows, cols] = filter.window.size;
    let inputs = (3 * cols).next_multiple_of(if format == Format::Integer { 2 } else { 1 });
    let mut weights = vec![0.0; filter.outputs() * inputs * rows];
    for (output, weights) in weights.chunks_mut(inputs * rows).enumerate() {
        for colour in 0..3 {
            for (tap, weight) in filter.taps(output, colour).enumerate() {
                weights[(tap % cols * 3 + colour) * rows + tap / cols] = weight;
            }
        }
    }
    let window = Window { size: [rows, 1], ..filter.window };
    Product::new(processor, format, &Filter { window, inputs, weights: &weights, ..*filter })
}

pub(crate) struct Stem {
    product: Product,
    window: Window,
    input: Shape,
    /// The colours' scales and offsets, repeated along a row.
    scales: Vec<f32>,
    offsets: Vec<f32>,
    /// What the integer 1 stands for. The picture's range is known, so it is fixed.
    integer_scale: f32,
    /// Two if the result is pooled, else one.
    pool: usize,
    output: Destination,
}

impl Stem {
    pub(crate) fn new(
        processor: Processor,
        format: Format,
        filter: &Filter<'_>,
        normalization: Normalization,
        pooled: bool,
        output: Destination,
    ) -> Result<Self, Error> {
        let Normalization { shape: input, scale, offset } = normalization;
        let pool = if pooled { 2 } else { 1 };
        assert!(format != Format::Bf16, "nothing here rounds to bf16");
        assert!(filter.window.dilation == 1 && filter.inputs == 3);
        assert!(!pooled || output.residual.is_none());
        assert_eq!(pool * output.view.shape.cols, filter.window.outputs(1, input.cols));
        assert_fits(filter, &output);
        let integer_scale = match format {
            Format::Integer => {
                normalization.largest() * (filter.depth() as f32).sqrt() / ROW_LENGTH
            }
            _ => 1.0,
        };
        let along_row = |colours: [f32; 3]| colours.map(|it| it / integer_scale).repeat(input.cols);
        Ok(Self {
            product: by_window_rows(processor, format, filter)?,
            window: filter.window,
            input,
            scales: along_row(scale),
            offsets: along_row(offset),
            integer_scale,
            pool,
            output,
        })
    }

    /// The picture's rows that one row of the output depends on.
    fn lines(&self) -> usize {
        self.window.lines(self.pool)
    }

    /// From one line to the next, in words.
    fn line_stride(&self) -> usize {
        padded_stride(3 * (self.input.cols + 2 * self.window.padding))
    }

    fn has_integers(&self) -> bool {
        self.product.matrix.format == Format::Integer
    }

    /// Writes the picture's row `y` in the format of the product, with the padding on both sides.
    /// A row outside the picture is all padding.
    #[inline(always)]
    fn normalize(&self, image: &[u8], y: usize, line: &mut [f32]) {
        if self.has_integers() {
            let round = |value: f32| (value + ROUNDER).to_bits() as u16;
            self.convert(image, y, bytemuck::cast_slice_mut(line), round);
        } else {
            self.convert(image, y, line, |value| value);
        }
    }

    #[inline(always)]
    fn convert<T: Copy + Default>(
        &self,
        image: &[u8],
        y: usize,
        line: &mut [T],
        to: impl Fn(f32) -> T,
    ) {
        let margin = 3 * self.window.padding;
        let length = self.scales.len();
        let line = &mut line[..length + 2 * margin];
        if y >= self.input.rows {
            return line.fill(T::default());
        }
        line[..margin].fill(T::default());
        line[margin + length..].fill(T::default());
        let bytes = image[y * length..].iter().zip(self.scales.iter().zip(&self.offsets));
        for (value, (&byte, (scale, offset))) in line[margin..].iter_mut().zip(bytes) {
            *value = to(f32::from(byte) * scale + offset);
        }
    }

    /// Convolves `count` pixels from column `x` on, with windows that start on the first line.
    unsafe fn convolve(&self, lines: Rows, x: usize, count: usize, output: OutputRows) {
        let value_bytes = if self.has_integers() { size_of::<i16>() } else { size_of::<f32>() };
        let stride_bytes = 3 * self.window.stride[1] * value_bytes;
        let operand = Operand {
            first: lines.first.wrapping_byte_add(x * stride_bytes),
            stride_bytes,
            count,
            scales: Rows::repeating(&self.integer_scale),
            pieces: self.window.size[0],
            piece_stride: lines.stride,
        };
        // SAFETY: the padded lines hold the window of every pixel of the convolution's row.
        unsafe { self.product.apply(&operand, self.product.panels(), output, None) };
    }

    unsafe fn convolve_and_pool(&self, lines: Rows, output: OutputRows) {
        let Shape { channels, cols, .. } = self.output.view.shape;
        let processor = self.product.matrix.processor;
        let upper = Rows { first: lines.at(self.lines(), 0), stride: padded_stride(channels) };
        let lower = upper.skip(2 * POOLED_RUN, 0);
        for run in even_runs(0..cols, POOLED_RUN) {
            let to = output.rows.skip(run.start, 0);
            let extent = [run.len(), channels];
            // SAFETY: `scratch` counts two rows of twice `POOLED_RUN` pixels after the lines.
            unsafe {
                for (skipped, half) in [(0, upper), (self.window.stride[0], lower)] {
                    let lines = lines.skip(skipped, 0);
                    self.convolve(lines, 2 * run.start, 2 * run.len(), OutputRows::plain(half));
                }
                vectorized!(processor, |simd| pool(simd, [upper, lower], extent, to));
                activate(processor, output.final_activation, to, extent);
            }
        }
    }
}

#[inline(always)]
unsafe fn pool<S: Vectors>(simd: S, from: [Rows; 2], [count, channels]: [usize; 2], to: Rows) {
    for vector in 0..channels.div_ceil(S::LANES) {
        let upper = from[0].skip(0, vector * S::LANES);
        let lower = from[1].skip(0, vector * S::LANES);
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
    fn access(&self) -> Access {
        Access::to_destination(None, &self.output)
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        // Helpers are still waking up, so small tasks let them join in late.
        [self.output.view.shape.rows.min(8 * threads), 1]
    }

    fn scratch(&self) -> usize {
        self.lines() * self.line_stride()
            + 4 * POOLED_RUN * padded_stride(self.output.view.shape.channels)
    }

    fn multiplications(&self) -> u64 {
        self.product.matrix.multiplications(self.output.view.pixels() * self.pool * self.pool)
    }

    unsafe fn run(&self, task: &Task) {
        let Shape { rows, cols, .. } = self.output.view.shape;
        let lines = Rows { first: task.scratch, stride: self.line_stride() };
        let processor = self.product.matrix.processor;
        // SAFETY: the lines are in this thread's scratch memory, and the task alone writes its
        // rows of the output.
        unsafe {
            for row in task.share(0, rows) {
                for index in 0..self.lines() {
                    let y = self.window.source(0, row * self.pool, index);
                    let line = std::slice::from_raw_parts_mut(lines.at(index, 0), lines.stride);
                    vectorized!(processor, |_simd| self.normalize(task.image, y, line));
                }
                let output = task.output(&self.output, row * cols);
                match self.pool {
                    1 => self.convolve(lines, 0, cols, output),
                    _ => self.convolve_and_pool(lines, output),
                }
            }
        }
    }
}
