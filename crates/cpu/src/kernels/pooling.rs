//! The largest value or the mean of each window, and the mean of each channel.

use fearless_simd::prelude::*;
use gridsight_model::Shape;

use super::filter::Window;
use super::kernel::{Access, Kernel, Task};
use super::layout::View;
use super::simd::{Processor, Vectors, vectorized};

/// What a window's values are reduced to.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Reduction {
    /// Of those inside the input.
    Maximum,
    /// With padding counted as zero.
    Mean,
}

pub(crate) struct Pooling {
    processor: Processor,
    reduction: Reduction,
    window: Window,
    input: View,
    output: View,
}

impl Pooling {
    pub(crate) fn new(
        processor: Processor,
        reduction: Reduction,
        window: Window,
        input: View,
        output: View,
    ) -> Self {
        assert!(window.dilation == 1 && input.shape.channels == output.shape.channels);
        Self { processor, reduction, window, input, output }
    }

    #[inline(always)]
    unsafe fn pool<S: Vectors>(&self, simd: S, task: &Task) {
        let input = task.rows(&self.input);
        let output = task.rows(&self.output);
        let shape = self.input.shape;
        let cols = self.output.shape.cols;
        for pixel in task.share(0, self.output.pixels()) {
            let (row, col) = (pixel / cols, pixel % cols);
            let ys = self.window.span(0, row..row + 1, shape.rows);
            let xs = self.window.span(1, col..col + 1, shape.cols);
            for vector in 0..shape.channels.div_ceil(S::LANES) {
                let mut largest = simd.splat(f32::NEG_INFINITY);
                let mut sum = simd.splat(0.0);
                // SAFETY: the spans are inside the input, and the pixel is the task's.
                unsafe {
                    for y in ys.clone() {
                        for x in xs.clone() {
                            let value = simd.load(input.at(y * shape.cols + x, vector * S::LANES));
                            largest = largest.max(value);
                            sum += value;
                        }
                    }
                    let result = match self.reduction {
                        // A maximum may drop a NaN, but the sum keeps it.
                        Reduction::Maximum => sum.mul_add(0.0, largest),
                        Reduction::Mean => sum * (1.0 / self.window.taps() as f32),
                    };
                    simd.store(output.at(pixel, vector * S::LANES), result);
                }
            }
        }
    }
}

impl Kernel for Pooling {
    fn access(&self) -> Access {
        Access::by_vectors([self.input], self.output)
    }

    unsafe fn run(&self, task: &Task) {
        // SAFETY: passed on to the caller.
        vectorized!(self.processor, |simd| unsafe { self.pool(simd, task) });
    }
}

pub(crate) struct GlobalMean {
    processor: Processor,
    input: View,
    output: View,
}

impl GlobalMean {
    pub(crate) fn new(processor: Processor, input: View, output: View) -> Self {
        assert_eq!(output.shape, Shape::new(input.shape.channels, 1, 1));
        Self { processor, input, output }
    }

    #[inline(always)]
    unsafe fn average<S: Vectors>(&self, simd: S, task: &Task) {
        let input = task.rows(&self.input);
        let shape = self.input.shape;
        for vector in task.share(0, shape.channels.div_ceil(S::LANES)) {
            let mut total = simd.splat(0.0);
            // SAFETY: the pixels are the input's, and the vector of channels is the task's.
            unsafe {
                // Summing row by row keeps rounding errors small on large inputs.
                for y in 0..shape.rows {
                    let mut row = simd.splat(0.0);
                    for x in 0..shape.cols {
                        row += simd.load(input.at(y * shape.cols + x, vector * S::LANES));
                    }
                    total += row;
                }
                let mean = total / self.input.pixels() as f32;
                simd.store(task.rows(&self.output).at(0, vector * S::LANES), mean);
            }
        }
    }
}

impl Kernel for GlobalMean {
    fn access(&self) -> Access {
        Access::by_vectors([self.input], self.output)
    }

    unsafe fn run(&self, task: &Task) {
        // SAFETY: passed on to the caller.
        vectorized!(self.processor, |simd| unsafe { self.average(simd, task) });
    }
}
