//! Sums, products and activations that could not be fused into a convolution.

use std::ops::Range;

use gridsight_model::Activation;

use super::activation::activate;
use super::simd::{Vectors, vectorized};
use super::{Kernel, Processor, Rows, Task, View, even_runs};

/// The floats that stay in the first-level cache until they are activated.
const RUN_FLOATS: usize = 2048;

/// What is done to each value. `T` names the other tensor.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Arithmetic<T> {
    Add(T),
    /// The other tensor may have one pixel, or one channel, which is then repeated.
    Multiply(T),
    Scale(f32),
}

pub(crate) struct Elementwise {
    pub(crate) processor: Processor,
    pub(crate) arithmetic: Arithmetic<View>,
    pub(crate) activation: Activation,
    pub(crate) input: View,
    pub(crate) output: View,
}

impl Elementwise {
    #[inline(always)]
    unsafe fn combine<S: Vectors>(&self, simd: S, task: &Task, pixels: Range<usize>) {
        let (input, output) = (task.rows(&self.input), task.rows(&self.output));
        let arithmetic = self.arithmetic;
        let other = match arithmetic {
            Arithmetic::Multiply(view) if view.pixels() == 1 => {
                Rows { stride: 0, ..task.rows(&view) }
            }
            Arithmetic::Add(view) | Arithmetic::Multiply(view) => task.rows(&view),
            Arithmetic::Scale(_) => input,
        };
        for pixel in pixels {
            for vector in 0..self.output.shape.channels.div_ceil(S::LANES) {
                let channel = vector * S::LANES;
                // SAFETY: the other tensor has the output's shape, but for an axis that is repeated.
                unsafe {
                    let value = simd.load(input.at(pixel, channel));
                    let result = match arithmetic {
                        Arithmetic::Add(_) => value + simd.load(other.at(pixel, channel)),
                        Arithmetic::Multiply(view) if view.shape.channels == 1 => {
                            value * *other.at(pixel, 0)
                        }
                        Arithmetic::Multiply(_) => value * simd.load(other.at(pixel, channel)),
                        Arithmetic::Scale(factor) => value * factor,
                    };
                    simd.store(output.at(pixel, channel), result);
                }
            }
        }
    }
}

impl Kernel for Elementwise {
    unsafe fn run(&self, task: &Task) {
        let channels = self.output.shape.channels;
        for run in even_runs(task.share(0, self.output.pixels()), RUN_FLOATS.div_ceil(channels)) {
            let written = task.rows(&self.output).skip(run.start, 0);
            // SAFETY: the task alone writes its pixels.
            unsafe {
                vectorized!(self.processor, |simd| self.combine(simd, task, run.clone()));
                activate(self.processor, self.activation, written, [run.len(), channels]);
            }
        }
    }
}
