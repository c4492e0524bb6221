//! Sums, products and activations that could not be fused into a convolution.

use std::ops::Range;

use gridsight_model::{Activation, Shape};

use super::activation::activate;
use super::kernel::{Access, Kernel, Task, even_runs};
use super::layout::{Rows, View};
use super::simd::{Processor, Vectors, vectorized};

/// The floats that stay in the first-level cache until they are activated.
const RUN_FLOATS: usize = 2048;

/// What is done to each value.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Arithmetic {
    Add,
    /// The second input may have one pixel, or one channel, which is then repeated.
    Multiply,
    Scale(f32),
}

pub(crate) struct Elementwise {
    processor: Processor,
    arithmetic: Arithmetic,
    activation: Activation,
    /// To scale, the one input twice.
    inputs: [View; 2],
    output: View,
}

impl Elementwise {
    pub(crate) fn new(
        processor: Processor,
        arithmetic: Arithmetic,
        activation: Activation,
        inputs: [View; 2],
        output: View,
    ) -> Self {
        let shape = output.shape;
        let repeated = [Shape::new(shape.channels, 1, 1), Shape { channels: 1, ..shape }];
        let broadcasts =
            matches!(arithmetic, Arithmetic::Multiply) && repeated.contains(&inputs[1].shape);
        assert!(inputs[0].shape == shape && (inputs[1].shape == shape || broadcasts));
        Self { processor, arithmetic, activation, inputs, output }
    }

    #[inline(always)]
    unsafe fn combine<S: Vectors>(&self, simd: S, task: &Task, pixels: Range<usize>) {
        let arithmetic = self.arithmetic;
        let input = task.rows(&self.inputs[0]);
        let output = task.rows(&self.output);
        let mut other = task.rows(&self.inputs[1]);
        if self.inputs[1].pixels() == 1 {
            other = Rows { stride: 0, ..other };
        }
        let has_one_channel = self.inputs[1].shape.channels == 1;
        for pixel in pixels {
            for vector in 0..self.output.shape.channels.div_ceil(S::LANES) {
                let channel = vector * S::LANES;
                // SAFETY: the other tensor has the output's shape, but for an axis that is repeated.
                unsafe {
                    let value = simd.load(input.at(pixel, channel));
                    let result = match arithmetic {
                        Arithmetic::Add => value + simd.load(other.at(pixel, channel)),
                        Arithmetic::Multiply if has_one_channel => value * *other.at(pixel, 0),
                        Arithmetic::Multiply => value * simd.load(other.at(pixel, channel)),
                        Arithmetic::Scale(factor) => value * factor,
                    };
                    simd.store(output.at(pixel, channel), result);
                }
            }
        }
    }
}

impl Kernel for Elementwise {
    fn access(&self) -> Access {
        Access::by_vectors(self.inputs, self.output)
    }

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
