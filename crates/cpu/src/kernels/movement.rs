//! Steps that move values without combining them.

use fearless_simd::prelude::*;
use gridsight_model::Shape;

use super::kernel::{Access, Kernel, Task};
use super::layout::View;
use super::simd::{Processor, Vectors, vectorized};
use super::stem::Normalization;

/// Copies exactly the input's channels, so that the output may start anywhere in a vector. Each
/// row and column is repeated `factor` times.
pub(crate) struct CopyChannels {
    input: View,
    output: View,
    factor: usize,
}

impl CopyChannels {
    pub(crate) fn new(input: View, output: View, factor: usize) -> Self {
        let Shape { channels, rows, cols } = input.shape;
        assert_eq!(output.shape, Shape::new(channels, rows * factor, cols * factor));
        Self { input, output, factor }
    }
}

impl Kernel for CopyChannels {
    fn access(&self) -> Access {
        Access::by_floats([self.input], self.output)
    }

    unsafe fn run(&self, task: &Task) {
        let input = task.rows(&self.input);
        let output = task.rows(&self.output);
        let Shape { channels, rows, cols } = self.output.shape;
        for y in task.share(0, rows) {
            for x in 0..cols {
                let from = input.at(y / self.factor * self.input.shape.cols + x / self.factor, 0);
                // SAFETY: both pixels have these channels, and the task alone writes its rows.
                unsafe { output.at(y * cols + x, 0).copy_from_nonoverlapping(from, channels) };
            }
        }
    }
}

/// A channel shuffle: `[group][index]` becomes `[index][group]`.
pub(crate) struct Shuffle {
    groups: usize,
    input: View,
    output: View,
}

impl Shuffle {
    pub(crate) fn new(groups: usize, input: View, output: View) -> Self {
        assert!(input.shape == output.shape && input.shape.channels.is_multiple_of(groups));
        Self { groups, input, output }
    }
}

impl Kernel for Shuffle {
    fn access(&self) -> Access {
        Access::by_floats([self.input], self.output)
    }

    unsafe fn run(&self, task: &Task) {
        let input = task.rows(&self.input);
        let output = task.rows(&self.output);
        let in_group = self.input.shape.channels / self.groups;
        for pixel in task.share(0, self.output.pixels()) {
            for group in 0..self.groups {
                for index in 0..in_group {
                    // SAFETY: both are below the channel count, and the task alone writes its pixels.
                    unsafe {
                        *output.at(pixel, index * self.groups + group) =
                            *input.at(pixel, group * in_group + index);
                    }
                }
            }
        }
    }
}

/// Takes channels from two inputs in turn, which is a concatenation and a shuffle of two groups.
pub(crate) struct Interleave {
    processor: Processor,
    inputs: [View; 2],
    output: View,
}

impl Interleave {
    pub(crate) fn new(processor: Processor, inputs: [View; 2], output: View) -> Self {
        let half = inputs[0].shape;
        assert_eq!(inputs[1].shape, half);
        assert_eq!(output.shape, Shape { channels: 2 * half.channels, ..half });
        Self { processor, inputs, output }
    }

    #[inline(always)]
    unsafe fn interleave<S: Vectors>(&self, simd: S, task: &Task) {
        let even = task.rows(&self.inputs[0]);
        let odd = task.rows(&self.inputs[1]);
        let output = task.rows(&self.output);
        let channels = self.output.shape.channels;
        for pixel in task.share(0, self.output.pixels()) {
            for pair in 0..channels.div_ceil(2 * S::LANES) {
                let start = pair * S::LANES;
                // SAFETY: every vector starts at a real channel, and the pixel is the task's.
                unsafe {
                    let (low, high) = simd
                        .load(even.at(pixel, start))
                        .interleave(simd.load(odd.at(pixel, start)));
                    simd.store(output.at(pixel, 2 * start), low);
                    if 2 * start + S::LANES < channels {
                        simd.store(output.at(pixel, 2 * start + S::LANES), high);
                    }
                }
            }
        }
    }
}

impl Kernel for Interleave {
    fn access(&self) -> Access {
        Access::by_vectors(self.inputs, self.output)
    }

    unsafe fn run(&self, task: &Task) {
        // SAFETY: passed on to the caller.
        vectorized!(self.processor, |simd| unsafe { self.interleave(simd, task) });
    }
}

/// Fills the output from a table of places in the input.
pub(crate) struct Rearrange {
    /// `[pixel][channel]` of the output, as offsets from the input's start.
    sources: Vec<usize>,
    input: View,
    output: View,
}

impl Rearrange {
    const ZERO: usize = usize::MAX;

    /// `sources` is channel-major on both sides, as the model gives it.
    pub(crate) fn new(sources: &[Option<u32>], input: View, output: View) -> Self {
        let pixels = output.pixels();
        let channels = output.shape.channels;
        let offset = |flat: u32| {
            let (channel, pixel) = (flat as usize / input.pixels(), flat as usize % input.pixels());
            assert!(channel < input.shape.channels);
            pixel * input.stride + channel
        };
        let source = |index| sources[index % channels * pixels + index / channels];
        let offsets = (0..pixels * channels).map(|index| source(index).map_or(Self::ZERO, offset));
        Self { sources: offsets.collect(), input, output }
    }
}

impl Kernel for Rearrange {
    fn access(&self) -> Access {
        Access::by_floats([self.input], self.output)
    }

    unsafe fn run(&self, task: &Task) {
        let input = task.rows(&self.input);
        let output = task.rows(&self.output);
        let channels = self.output.shape.channels;
        for pixel in task.share(0, self.output.pixels()) {
            for (channel, &source) in
                self.sources[pixel * channels..][..channels].iter().enumerate()
            {
                // SAFETY: `new` checked the sources, and the task alone writes its pixels.
                unsafe {
                    *output.at(pixel, channel) =
                        if source == Self::ZERO { 0.0 } else { *input.at(0, source) };
                }
            }
        }
    }
}

/// The picture as a tensor, for any layer but a [`Stem`](super::stem::Stem) that reads it.
pub(crate) struct Normalize {
    normalization: Normalization,
    output: View,
}

impl Normalize {
    pub(crate) fn new(normalization: Normalization, output: View) -> Self {
        assert_eq!(output.shape, normalization.shape);
        Self { normalization, output }
    }
}

impl Kernel for Normalize {
    fn access(&self) -> Access {
        Access::by_floats([], self.output)
    }

    unsafe fn run(&self, task: &Task) {
        let Normalization { scale, offset, .. } = self.normalization;
        let output = task.rows(&self.output);
        for pixel in task.share(0, self.output.pixels()) {
            for colour in 0..3 {
                let value =
                    f32::from(task.image[3 * pixel + colour]) * scale[colour] + offset[colour];
                // SAFETY: the task alone writes its pixels.
                unsafe { *output.at(pixel, colour) = value };
            }
        }
    }
}
