//! A direct convolution in 16-bit integers.
//!
//! A task rounds the few rows of input that it needs, all with one scale, into padded lines. Each
//! row of a window is then one run of a line, so the matrix kernel reads windows in place. That
//! rounds each value once or twice, where im2col copies and rounds it for every tap.

use std::ops::Range;

use super::filter::{Filter, Window};
use super::format::Format;
use super::kernel::{Access, Kernel, Task};
use super::layout::{Destination, LINE, Rows, View, padded_stride};
use super::multiply::Operand;
use super::product::{Product, assert_fits};
use super::quantize::{ROW_LENGTH, longest_row, quantize_densely};
use super::simd::{Processor, Vectors, vectorized};
use crate::error::Error;

/// The input rows that a task moves on by.
const BAND: usize = 4;

pub(crate) struct Direct {
    product: Product,
    window: Window,
    input: View,
    output: Destination,
}

impl Direct {
    pub(crate) fn new(
        processor: Processor,
        filter: &Filter<'_>,
        input: View,
        output: Destination,
    ) -> Result<Self, Error> {
        let window = filter.window;
        assert!(window.dilation == 1 && filter.inputs.is_multiple_of(2));
        assert_eq!(input.shape.channels, filter.inputs);
        assert_eq!(output.view.shape.cols, window.outputs(1, input.shape.cols));
        assert_fits(filter, &output);
        let product = Product::new(processor, Format::Integer, filter)?;
        Ok(Self { product, window, input, output })
    }

    /// The most rows of output in a task.
    fn band_rows(&self) -> usize {
        BAND.div_ceil(self.window.stride[0])
    }

    /// From one line to the next, in words. A last vector may pass the line's end.
    fn line_stride(&self) -> usize {
        let pixels = self.input.shape.cols + 2 * self.window.padding;
        padded_stride(pixels * self.input.shape.channels / 2 + LINE)
    }

    /// Writes the input that `rows` of output read to `lines`, and gives the value of one step.
    #[inline(always)]
    unsafe fn quantize<S: Vectors>(
        &self,
        simd: S,
        input: Rows,
        rows: Range<usize>,
        lines: Rows,
    ) -> f32 {
        let shape = self.input.shape;
        let inside = self.window.span(0, rows.clone(), shape.rows);
        let margin = self.window.padding * shape.channels;
        let length = shape.cols * shape.channels;
        // SAFETY: only rows inside the input are read, and `scratch` counts the lines.
        unsafe {
            let pixels = input.skip(inside.start * shape.cols, 0);
            let longest = longest_row(simd, pixels, [inside.len() * shape.cols, shape.channels]);
            // No window is longer than one with the longest pixel under every tap.
            let step = longest * (self.window.taps() as f32).sqrt() / ROW_LENGTH;
            for index in 0..self.window.lines(rows.len()) {
                let line = lines.at(index, 0).cast::<i16>();
                let y = self.window.source(0, rows.start, index);
                if y < shape.rows {
                    let row = input.skip(y * shape.cols, 0);
                    let extent = [shape.cols, shape.channels];
                    quantize_densely(simd, row, extent, 1.0 / step, line.add(margin));
                    line.write_bytes(0, margin);
                    line.add(margin + length).write_bytes(0, margin);
                } else {
                    line.write_bytes(0, length + 2 * margin);
                }
            }
            step
        }
    }
}

impl Kernel for Direct {
    fn access(&self) -> Access {
        Access::to_destination(Some(self.input), &self.output)
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        // A band's scale affects its results, so the bands must not depend on the threads.
        let bands = self.output.view.shape.rows.div_ceil(self.band_rows());
        [bands, threads.div_ceil(bands).min(self.product.panels().len())]
    }

    fn scratch(&self) -> usize {
        self.window.lines(self.band_rows()).saturating_mul(self.line_stride())
    }

    fn multiplications(&self) -> u64 {
        self.product.matrix.multiplications(self.output.view.pixels())
    }

    unsafe fn run(&self, task: &Task) {
        let Window { size, stride, padding, .. } = self.window;
        let matrix = &self.product.matrix;
        let cols = self.output.view.shape.cols;
        let rows = task.share(0, self.output.view.shape.rows);
        let panels = task.share(1, self.product.panels().len());
        let input = task.rows(&self.input);
        let lines = Rows { first: task.scratch, stride: self.line_stride() };
        let lead = size[0].saturating_sub(stride[0] + padding) * self.input.shape.cols;
        let mut prefetch = matrix.prefetch_input(task, &self.input, lead, rows.len() * cols);
        // SAFETY: the lines hold every window of the band, and the task alone writes the band's
        // share of the panels.
        unsafe {
            let step = vectorized!(matrix.processor, |simd| self.quantize(
                simd,
                input,
                rows.clone(),
                lines
            ));
            for (index, row) in rows.enumerate() {
                let operand = Operand {
                    first: lines.at(index * stride[0], 0),
                    stride_bytes: size_of::<i16>() * self.input.shape.channels * stride[1],
                    count: cols,
                    scales: Rows::repeating(&step),
                    pieces: size[0],
                    piece_stride: lines.stride,
                };
                let output = task.output(&self.output, row * cols);
                self.product.apply(&operand, panels.clone(), output, prefetch.as_mut());
            }
        }
    }
}
