//! The largest value of each window, and the mean of each channel.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::simd::{Vectors, vectorized};
use super::{Kernel, Processor, Task, View, Window};

pub(crate) struct MaxPool {
    pub(crate) processor: Processor,
    pub(crate) window: Window,
    pub(crate) input: View,
    pub(crate) output: View,
}

impl MaxPool {
    /// The part of the window of `position` that is inside an input of `extent`.
    #[inline(always)]
    fn span(&self, axis: usize, position: usize, extent: usize) -> Range<usize> {
        let Window { size, stride, padding, .. } = self.window;
        let start = position * stride[axis];
        start.saturating_sub(padding)..(start + size[axis]).saturating_sub(padding).min(extent)
    }

    #[inline(always)]
    unsafe fn pool<S: Vectors>(&self, simd: S, task: &Task) {
        let (input, output) = (task.rows(&self.input), task.rows(&self.output));
        let (shape, cols) = (self.input.shape, self.output.shape.cols);
        for pixel in task.share(0, self.output.pixels()) {
            let ys = self.span(0, pixel / cols, shape.rows);
            let xs = self.span(1, pixel % cols, shape.cols);
            for vector in 0..shape.channels.div_ceil(S::LANES) {
                let mut largest = simd.splat(f32::NEG_INFINITY);
                // SAFETY: the spans are inside the input, and the pixel is the task's.
                unsafe {
                    for y in ys.clone() {
                        for x in xs.clone() {
                            largest = largest
                                .max(simd.load(input.at(y * shape.cols + x, vector * S::LANES)));
                        }
                    }
                    simd.store(output.at(pixel, vector * S::LANES), largest);
                }
            }
        }
    }
}

impl Kernel for MaxPool {
    unsafe fn run(&self, task: &Task) {
        // SAFETY: passed on to the caller.
        vectorized!(self.processor, |simd| unsafe { self.pool(simd, task) });
    }
}

pub(crate) struct Mean {
    pub(crate) processor: Processor,
    pub(crate) input: View,
    pub(crate) output: View,
}

impl Mean {
    #[inline(always)]
    unsafe fn average<S: Vectors>(&self, simd: S, task: &Task) {
        let (input, shape) = (task.rows(&self.input), self.input.shape);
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

impl Kernel for Mean {
    unsafe fn run(&self, task: &Task) {
        // SAFETY: passed on to the caller.
        vectorized!(self.processor, |simd| unsafe { self.average(simd, task) });
    }
}
