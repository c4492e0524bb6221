//! Steps that move values without combining them.

use gridsight_model::Shape;

use super::{Kernel, Pixels, Task, View};

/// Copies exactly the input's channels, so that the output may start anywhere in a vector. Each
/// row and column is repeated `factor` times.
pub(crate) struct CopyChannels {
    pub(crate) input: View,
    pub(crate) output: View,
    pub(crate) factor: usize,
}

impl Kernel for CopyChannels {
    unsafe fn run(&self, task: &Task) {
        let (input, output) = (task.rows(&self.input), task.rows(&self.output));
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
        let (pixels, channels) = (output.pixels(), output.shape.channels);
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
    unsafe fn run(&self, task: &Task) {
        let (input, output) = (task.rows(&self.input), task.rows(&self.output));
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

/// The picture as a tensor, for any layer but a [`Stem`](super::Stem) that reads it.
pub(crate) struct Normalize {
    pub(crate) pixels: Pixels,
    pub(crate) output: View,
}

impl Kernel for Normalize {
    unsafe fn run(&self, task: &Task) {
        let (Pixels { scale, offset, .. }, output) = (self.pixels, task.rows(&self.output));
        for pixel in task.share(0, self.output.pixels()) {
            for colour in 0..3 {
                // SAFETY: the image has the output's size, and the task alone writes its pixels.
                unsafe {
                    let byte = *task.image.add(3 * pixel + colour);
                    *output.at(pixel, colour) = f32::from(byte) * scale[colour] + offset[colour];
                }
            }
        }
    }
}
