//! Multi-head self-attention, as two matrix products with a softmax between them.
//!
//! A task packs one head's keys and values as the matrix kernel wants its weights, and then takes
//! its queries through both products a block at a time, so the scores never leave the cache.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::prelude::*;
use gridsight_model::{Attention, Shape};

use super::format::Format;
use super::kernel::{Access, Kernel, Task, even_runs};
use super::layout::{LINE, Rows, View, padded_stride};
use super::matrix::panels;
use super::multiply::{Epilogue, Operand, Panel, Prefetch, multiply};
use super::simd::{Accuracy, Processor, Vectors, vectorized};

/// The queries that go through both products together.
const BLOCK: usize = 30;

pub(crate) struct SelfAttention {
    processor: Processor,
    geometry: Attention,
    /// The first product has a column for each pixel, and the second for each channel of a value.
    key_panels: Vec<Range<usize>>,
    value_panels: Vec<Range<usize>>,
    input: View,
    output: View,
}

impl SelfAttention {
    pub(crate) fn new(
        processor: Processor,
        geometry: Attention,
        input: View,
        output: View,
    ) -> Self {
        assert_eq!(input.shape.channels, geometry.heads * geometry.head_channels());
        let channels = geometry.heads * geometry.value_channels;
        assert_eq!(output.shape, Shape { channels, ..input.shape });
        let key_panels = panels(processor, input.pixels());
        let value_panels = panels(processor, geometry.value_channels);
        Self { processor, geometry, key_panels, value_panels, input, output }
    }

    /// The floats of the packed keys, the packed values, a block's scores and a block's results.
    fn scratch_parts(&self) -> [usize; 4] {
        let Attention { key_channels, value_channels, .. } = self.geometry;
        let pixels = self.input.pixels();
        [
            key_channels * pixels.next_multiple_of(LINE),
            pixels * value_channels.next_multiple_of(LINE),
            BLOCK * padded_stride(pixels),
            BLOCK * padded_stride(value_channels),
        ]
    }

    /// Packs the keys as `[panel][channel][pixel]`. They take on the scale, and the factor that
    /// turns the softmax's eˣ into 2ˣ.
    unsafe fn pack_keys(&self, keys: Rows, packed: &mut [f32]) {
        let depth = self.geometry.key_channels;
        let factor = self.geometry.scale * LOG2_E;
        for pixels in &self.key_panels {
            let panel = &mut packed[pixels.start * depth..pixels.end * depth];
            panel.fill(0.0);
            for (column, pixel) in (pixels.start..pixels.end.min(self.input.pixels())).enumerate() {
                for channel in 0..depth {
                    // SAFETY: a channel of the head's key, at a pixel of the input.
                    panel[channel * pixels.len() + column] =
                        factor * unsafe { *keys.at(pixel, channel) };
                }
            }
        }
    }

    /// Packs the values as `[panel][pixel][channel]`.
    unsafe fn pack_values(&self, values: Rows, packed: &mut [f32]) {
        let depth = self.input.pixels();
        for channels in &self.value_panels {
            let panel = &mut packed[channels.start * depth..channels.end * depth];
            let real = channels.end.min(self.geometry.value_channels) - channels.start;
            for (pixel, row) in panel.chunks_exact_mut(channels.len()).enumerate() {
                // SAFETY: channels of the head's value, at a pixel of the input.
                let value =
                    unsafe { std::slice::from_raw_parts(values.at(pixel, channels.start), real) };
                row[..real].copy_from_slice(value);
                row[real..].fill(0.0);
            }
        }
    }

    /// Multiplies `operand`, whose rows have `depth` values, by all `panels` of `packed`.
    unsafe fn multiply(
        &self,
        operand: &Operand,
        depth: usize,
        packed: &[f32],
        panels: &[Range<usize>],
        to: Rows,
    ) {
        for columns in panels {
            let panel = Panel {
                processor: self.processor,
                format: Format::Float,
                weights: packed[columns.start * depth..columns.end * depth].as_ptr(),
                depth,
                width: columns.len(),
            };
            let mut nothing = Prefetch { next: panel.weights.cast(), pace: 0 };
            let epilogue = Epilogue::plain(to.skip(0, columns.start));
            // SAFETY: the caller's rows have room for all panels.
            unsafe { multiply(operand, panel, &epilogue, &mut nothing) };
        }
    }
}

/// Turns the first `count` of `scores` into 2^(score − largest), and gives their sum. The rest
/// only fill the last vector.
#[inline(always)]
fn exponentiate<S: Vectors>(simd: S, scores: &mut [f32], count: usize) -> f32 {
    /// Lower weights add nothing to a sum of at least one, and would make slow, subnormal products.
    const LEAST_EXPONENT: f32 = -50.0;
    scores[count..].fill(f32::MIN);
    let mut largest = simd.splat(f32::MIN);
    for lanes in scores.chunks_exact(S::LANES) {
        largest = largest.max(S::f32s::from_slice(simd, lanes));
    }
    let largest = largest.reduce_max();
    let mut sum = simd.splat(0.0);
    for lanes in scores.chunks_exact_mut(S::LANES) {
        let exponent = S::f32s::from_slice(simd, lanes) - largest;
        let weight = simd.exp2(S::at_least(exponent, simd.splat(LEAST_EXPONENT)), Accuracy::Full);
        weight.store_slice(lanes);
        sum += weight;
    }
    sum.reduce_sum()
}

impl Kernel for SelfAttention {
    fn access(&self) -> Access {
        Access::by_floats([self.input], self.output)
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        let heads = self.geometry.heads;
        [heads, threads.div_ceil(heads).min(self.input.pixels().div_ceil(BLOCK))]
    }

    fn scratch(&self) -> usize {
        self.scratch_parts().iter().sum()
    }

    fn multiplications(&self) -> u64 {
        let Attention { heads, key_channels, value_channels, .. } = self.geometry;
        (self.input.pixels() as u64).pow(2) * (heads * (key_channels + value_channels)) as u64
    }

    unsafe fn run(&self, task: &Task) {
        let Attention { key_channels, value_channels, .. } = self.geometry;
        let pixels = self.input.pixels();
        let head = task.part[0];
        let queries = task.rows(&self.input).skip(0, head * self.geometry.head_channels());
        let output = task.rows(&self.output).skip(0, head * value_channels);
        let [key_floats, value_floats, score_floats, _] = self.scratch_parts();
        // SAFETY: `scratch` counts all four parts, and the task alone writes its head's channels
        // of its share of the pixels.
        unsafe {
            let packed = std::slice::from_raw_parts_mut(task.scratch, key_floats + value_floats);
            let (keys, values) = packed.split_at_mut(key_floats);
            let first = task.scratch.add(key_floats + value_floats);
            let scores = Rows { first, stride: padded_stride(pixels) };
            let results =
                Rows { first: first.add(score_floats), stride: padded_stride(value_channels) };
            self.pack_keys(queries.skip(0, key_channels), keys);
            self.pack_values(queries.skip(0, 2 * key_channels), values);

            for block in even_runs(task.share(1, pixels), BLOCK) {
                let operand = Operand::new(queries.skip(block.start, 0), block.len());
                self.multiply(&operand, key_channels, keys, &self.key_panels, scores);
                let mut sums = [0.0; BLOCK];
                for (index, sum) in sums[..block.len()].iter_mut().enumerate() {
                    let length = pixels.next_multiple_of(LINE);
                    let row = std::slice::from_raw_parts_mut(scores.at(index, 0), length);
                    *sum = vectorized!(self.processor, |simd| exponentiate(simd, row, pixels));
                }
                let operand = Operand::new(scores, block.len());
                self.multiply(&operand, pixels, values, &self.value_panels, results);
                for (index, pixel) in block.enumerate() {
                    let factor = 1.0 / sums[index];
                    for channel in 0..value_channels {
                        *output.at(pixel, channel) = *results.at(index, channel) * factor;
                    }
                }
            }
        }
    }
}
