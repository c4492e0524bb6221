//! Any ungrouped convolution as a matrix product (im2col), a block of pixels at a time. Fully and
//! locally connected layers are cases of it.

use std::ops::Range;

use gridsight_model::Shape;

use super::activation::is_fusible;
use super::filter::{Filter, Window};
use super::format::Format;
use super::kernel::{Access, Kernel, Task, split_product};
use super::layout::{Destination, LINE, Rows, View, padded_stride};
use super::matrix::Matrix;
use super::multiply::Operand;
use super::product::{Product, assert_fits};
use super::quantize::quantize_rows;
use super::simd::{Processor, Vectors, vectorized};
use crate::error::Error;

/// The words in a block of patches that leaves most of the second-level cache to the weights.
const BLOCK_WORDS: usize = 48 << 10;
/// The floats that stay in the first-level cache between gathering and rounding.
const STAGED_FLOATS: usize = 5 << 10;

pub(crate) struct Convolution {
    /// One for all pixels, or one for each.
    products: Vec<Product>,
    window: Window,
    input: View,
    output: Destination,
    /// A residual with fewer pixels than the output, which is upsampled as it is added.
    small_residual: Option<View>,
    /// The most pixels in a task.
    block: usize,
}

impl Convolution {
    /// `filters` is one filter, or one for each output pixel. The residual may be smaller than
    /// the output by a whole factor.
    pub(crate) fn new(
        processor: Processor,
        format: Format,
        filters: &[Filter<'_>],
        input: View,
        mut output: Destination,
    ) -> Result<Self, Error> {
        let window = filters[0].window;
        let pixels = output.view.pixels();
        assert!(format != Format::Bf16, "nothing here rounds to bf16");
        assert!(format != Format::Integer || filters[0].depth().is_multiple_of(LINE));
        assert!(filters.len() == 1 || filters.len() == pixels);
        assert!(window != Window::POINT || input.pixels() == pixels);
        let small_residual = output.residual.take_if(|residual| residual.pixels() < pixels);
        if let Some(View { shape, .. }) = small_residual {
            let factor = output.view.shape.cols / shape.cols;
            let upsampled = Shape::new(shape.channels, shape.rows * factor, shape.cols * factor);
            assert!(upsampled == output.view.shape && is_fusible(filters[0].activation));
        }
        let mut products = Vec::new();
        for filter in filters {
            assert!(filter.window == window && filter.inputs == input.shape.channels);
            assert_fits(filter, &output);
            products.push(Product::new(processor, format, filter)?);
        }
        let fitting = (BLOCK_WORDS / format.words(filters[0].depth())).clamp(48, 240);
        let block = if filters.len() > 1 { 1 } else { fitting.min(pixels) };
        Ok(Self { products, window, input, output, small_residual, block })
    }

    /// From one gathered patch to the next. A last vector may pass the patch's end.
    fn patch_stride(&self) -> usize {
        padded_stride(self.products[0].matrix.depth + LINE)
    }

    /// The patches that are gathered at a time to be rounded.
    fn staged(&self) -> usize {
        (STAGED_FLOATS / self.patch_stride() / 4 * 4).clamp(4, LINE)
    }

    /// The inputs of `pixels`, one row each, in the format of `product`.
    unsafe fn operand(&self, task: &Task, product: &Product, pixels: Range<usize>) -> Operand {
        let Matrix { processor, depth, .. } = product.matrix;
        let input = task.rows(&self.input);
        let count = pixels.len();
        let first = task.scratch.wrapping_add(product.scratch(self.block));
        let patches = Rows { first, stride: self.patch_stride() };
        // SAFETY: `pixels` are in the output, and `scratch` counts what each branch writes.
        unsafe {
            if self.window == Window::POINT {
                return product.operand(input.skip(pixels.start, 0), count, task.scratch);
            }
            let gather = |pixels: Range<usize>| {
                vectorized!(processor, |simd| self.gather(simd, input, pixels, patches));
            };
            if product.matrix.format == Format::Float {
                gather(pixels);
                return Operand::new(patches, count);
            }
            let (rows, rounded) = product.integer_rows(task.scratch, count);
            for start in (0..count).step_by(self.staged()) {
                let run = start..count.min(start + self.staged());
                gather(pixels.start + run.start..pixels.start + run.end);
                let to = rows.skip(run.start, 0);
                let scales = rounded.scales.at(run.start, 0);
                quantize_rows(processor, patches, [run.len(), depth], to, scales);
            }
            rounded
        }
    }

    /// Fills `channels` of the output's `pixels` from the pixels of `small` that they lie in.
    #[inline(always)]
    unsafe fn upsample<S: Vectors>(
        &self,
        simd: S,
        task: &Task,
        small: &View,
        pixels: Range<usize>,
        channels: Range<usize>,
    ) {
        let from = task.rows(small);
        let to = task.rows(&self.output.view);
        let cols = self.output.view.shape.cols;
        let factor = cols / small.shape.cols;
        for pixel in pixels {
            let source = pixel / cols / factor * small.shape.cols + pixel % cols / factor;
            for vector in channels.start / S::LANES..channels.end / S::LANES {
                let channel = vector * S::LANES;
                // SAFETY: `new` checked the shapes, and these values are the caller's to write.
                unsafe { simd.store(to.at(pixel, channel), simd.load(from.at(source, channel))) };
            }
        }
    }

    /// Copies the window of each of `pixels` into a row of `patches`, as `[tap][channel]`.
    #[inline(always)]
    unsafe fn gather<S: Vectors>(&self, simd: S, input: Rows, pixels: Range<usize>, patches: Rows) {
        let window = self.window;
        let shape = self.input.shape;
        let cols = self.output.view.shape.cols;
        let adjacent = window.dilation == 1 && input.stride == shape.channels;
        let (mut row, mut col) = (pixels.start / cols, pixels.start % cols);
        for patch in 0..pixels.len() {
            // Taps that lie side by side in the input are copied as one.
            let left = window.source(1, col, 0);
            let whole = adjacent && left < shape.cols && left + window.size[1] <= shape.cols;
            let runs = if whole { 1 } else { window.size[1] };
            let length = if whole { window.size[1] * shape.channels } else { shape.channels };
            let mut to = patches.at(patch, 0);
            for tap_y in 0..window.size[0] {
                for tap_x in 0..runs {
                    let (y, x) = (window.source(0, row, tap_y), window.source(1, col, tap_x));
                    let inside = y < shape.rows && x < shape.cols;
                    // SAFETY: only pixels inside the input are read. Lanes past a run's end are
                    // overwritten by the next run, or fall in the patch's spare line.
                    unsafe {
                        for vector in 0..length.div_ceil(S::LANES) {
                            let value = match inside {
                                true => simd.load(input.at(y * shape.cols + x, vector * S::LANES)),
                                false => simd.splat(0.0),
                            };
                            simd.store(to.add(vector * S::LANES), value);
                        }
                        to = to.add(length);
                    }
                }
            }
            col += 1;
            if col == cols {
                col = 0;
                row += 1;
            }
        }
    }
}

impl Kernel for Convolution {
    fn access(&self) -> Access {
        let mut access = Access::to_destination(Some(self.input), &self.output);
        access.reads.extend(self.small_residual);
        access
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        let extent = [self.output.view.pixels(), self.products[0].panels().len()];
        split_product(extent, [self.block.min(18), self.block], threads)
    }

    fn scratch(&self) -> usize {
        let product = &self.products[0];
        let patches = match product.matrix.format {
            _ if self.window == Window::POINT => 0,
            Format::Integer => self.staged(),
            _ => self.block,
        };
        patches.saturating_mul(self.patch_stride()).saturating_add(product.scratch(self.block))
    }

    fn multiplications(&self) -> u64 {
        self.products[0].matrix.multiplications(self.output.view.pixels())
    }

    unsafe fn run(&self, task: &Task) {
        let pixels = task.share(0, self.output.view.pixels());
        let product = &self.products[pixels.start % self.products.len()];
        let panels = task.share(1, product.panels().len());
        let mut output = task.output(&self.output, pixels.start);
        let lead = (self.window.size[0] - 1) * self.input.shape.cols;
        let mut prefetch = product.matrix.prefetch_input(task, &self.input, lead, pixels.len());
        // SAFETY: the task has at most `block` pixels, and alone writes their share of the panels.
        unsafe {
            if let Some(small) = &self.small_residual {
                let all = &product.matrix.panels;
                let channels = all[panels.start].start..all[panels.end - 1].end;
                vectorized!(product.matrix.processor, |simd| {
                    self.upsample(simd, task, small, pixels.clone(), channels.clone())
                });
                output.residual = Some(output.rows);
            }
            let operand = self.operand(task, product, pixels);
            product.apply(&operand, panels, output, prefetch.as_mut());
        }
    }
}
