//! Depthwise convolutions, which filter each channel on its own.

use std::ops::Range;

use fearless_simd::prelude::*;
use gridsight_model::{Activation, Shape};

use super::activation::{FusedActivation, activate};
use super::buffer::Buffer;
use super::filter::{Filter, Window};
use super::kernel::{Access, Kernel, Task};
use super::layout::{Rows, View};
use super::simd::{Accuracy, Processor, Vectors, vectorized};
use crate::error::Error;

/// Whether [`ChannelFilters::slide`] takes `window`.
pub(crate) fn has_sliding_kernel(window: &Window) -> bool {
    matches!(window.size, [3, 3] | [5, 5])
        && matches!(window.stride, [1, 1] | [2, 2])
        && window.dilation == 1
}

/// A packed depthwise filter.
pub(super) struct ChannelFilters {
    pub(super) processor: Processor,
    pub(super) window: Window,
    pub(super) channels: usize,
    /// For each vector of channels, its taps and then its bias.
    weights: Buffer,
    fused: FusedActivation,
    unfused: Activation,
}

/// Some whole rows of output, and the input that they read.
pub(super) struct Band<'a> {
    /// The first pixel of each row of input, from the top of the first window on.
    pub(super) lines: &'a [*const f32],
    pub(super) input_stride: usize,
    pub(super) input_cols: usize,
    pub(super) output: Rows,
    /// Whether the output is rounded to bf16. If so, the activation is a fused one.
    pub(super) bf16: bool,
    pub(super) rows: usize,
    pub(super) cols: usize,
}

impl ChannelFilters {
    pub(super) fn new(processor: Processor, filter: &Filter<'_>) -> Result<Self, Error> {
        assert_eq!(filter.inputs, 1);
        let lanes = processor.lanes();
        let taps = filter.window.taps();
        let channels = filter.outputs();
        let mut weights = Buffer::zeroed(channels.next_multiple_of(lanes) * (taps + 1))?;
        for channel in 0..channels {
            let first = channel / lanes * lanes * (taps + 1) + channel % lanes;
            for (tap, weight) in filter.taps(channel, 0).chain([filter.bias[channel]]).enumerate() {
                weights[first + tap * lanes] = weight;
            }
        }
        let (fused, unfused) = FusedActivation::split(filter.activation);
        Ok(Self { processor, window: filter.window, channels, weights, fused, unfused })
    }

    /// The multiplications for `pixels` of output.
    pub(super) fn multiplications(&self, pixels: usize) -> u64 {
        pixels as u64 * (self.channels * self.window.taps()) as u64
    }

    /// Convolves `band`, loading each input once for each row or two of output.
    ///
    /// # Safety
    /// The window [has a sliding kernel](has_sliding_kernel). The band's lines cover its windows,
    /// and its output is the caller's to write.
    pub(super) unsafe fn slide(&self, band: &Band<'_>) {
        let processor = self.processor;
        // SAFETY: passed on to the caller.
        unsafe {
            match (self.window.size[0], self.window.stride[0]) {
                (3, 1) => vectorized!(processor, |simd| self.slide_as::<_, 3, 1>(simd, band)),
                (3, _) => vectorized!(processor, |simd| self.slide_as::<_, 3, 2>(simd, band)),
                (_, 1) => vectorized!(processor, |simd| self.slide_as::<_, 5, 1>(simd, band)),
                (_, _) => vectorized!(processor, |simd| self.slide_as::<_, 5, 2>(simd, band)),
            }
            activate(processor, self.unfused, band.output, [band.rows * band.cols, self.channels]);
        }
    }

    #[inline(always)]
    unsafe fn slide_as<S: Vectors, const SIZE: usize, const STRIDE: usize>(
        &self,
        simd: S,
        band: &Band<'_>,
    ) {
        // Naming the variant again lets the compiler drop the choice of activation from the inner
        // loop, where it would cost as much as a ReLU does.
        // SAFETY: as for `slide`.
        unsafe {
            match self.fused {
                FusedActivation::PiecewiseLinear { slope, cap } => {
                    let known = FusedActivation::PiecewiseLinear { slope, cap };
                    self.slide_vectors::<S, SIZE, STRIDE>(simd, band, known);
                }
                other => self.slide_vectors::<S, SIZE, STRIDE>(simd, band, other),
            }
        }
    }

    #[inline(always)]
    unsafe fn slide_vectors<S: Vectors, const SIZE: usize, const STRIDE: usize>(
        &self,
        simd: S,
        band: &Band<'_>,
        activation: FusedActivation,
    ) {
        // Two rows at once hide the latency of the sums, if the registers can hold them.
        let paired = if SIZE == 3 { band.rows / 2 * 2 } else { 0 };
        for vector in 0..self.channels.div_ceil(S::LANES) {
            // SAFETY: as for `slide`.
            unsafe {
                self.slide_rows::<S, SIZE, STRIDE, 2>(simd, band, activation, vector, 0..paired);
                self.slide_rows::<S, SIZE, STRIDE, 1>(
                    simd,
                    band,
                    activation,
                    vector,
                    paired..band.rows,
                );
            }
        }
    }

    /// Convolves one vector of channels, `HEIGHT` rows at a time. Each step along the rows loads
    /// `STRIDE` new columns, adds them to the sums of all the windows that they fall in, and
    /// completes the oldest of those.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    unsafe fn slide_rows<
        S: Vectors,
        const SIZE: usize,
        const STRIDE: usize,
        const HEIGHT: usize,
    >(
        &self,
        simd: S,
        band: &Band<'_>,
        activation: FusedActivation,
        vector: usize,
        rows: Range<usize>,
    ) {
        let Band { input_stride, input_cols, cols, .. } = *band;
        let padding = self.window.padding;
        // How many windows one column of input falls in, and so how many sums are unfinished.
        let open = SIZE.div_ceil(STRIDE);
        let bf16 = S::BF16 && band.bf16;
        let channel = vector * S::LANES;
        let line_count = (HEIGHT - 1) * STRIDE + SIZE;
        // SAFETY: as for `slide`; columns in the padding are skipped.
        unsafe {
            let weights = self.weights.as_ptr().add(channel * (SIZE * SIZE + 1));
            let bias = simd.load(weights.add(SIZE * SIZE * S::LANES));
            let mut taps = [[bias; SIZE]; SIZE];
            for y in 0..SIZE {
                for x in 0..SIZE {
                    taps[y][x] = simd.load(weights.add((y * SIZE + x) * S::LANES));
                }
            }
            for group in 0..rows.len() / HEIGHT {
                let top = rows.start + group * HEIGHT;
                let mut lines = [std::ptr::null(); 8];
                lines[..line_count].copy_from_slice(&band.lines[top * STRIDE..][..line_count]);
                let output = band.output.skip(top * cols, if bf16 { channel / 2 } else { channel });
                let mut sums = [[bias; HEIGHT]; SIZE];
                for step in 0..cols + open - 1 {
                    for phase in 0..STRIDE {
                        let x = (step * STRIDE + phase).wrapping_sub(padding);
                        if x >= input_cols {
                            continue;
                        }
                        for y in 0..SIZE {
                            for row in 0..HEIGHT {
                                let value = simd
                                    .load(lines[row * STRIDE + y].add(x * input_stride + channel));
                                for age in 0..open {
                                    if let Some(&tap) = taps[y].get(age * STRIDE + phase) {
                                        sums[age][row] = value.mul_add(tap, sums[age][row]);
                                    }
                                }
                            }
                        }
                    }
                    if let Some(col) = step.checked_sub(open - 1) {
                        let mut finished = [sums[open - 1]];
                        activation.apply(simd, Accuracy::Full, &mut finished);
                        for row in 0..HEIGHT {
                            let to = output.at(row * cols + col, 0);
                            let value = finished[0][row];
                            if bf16 { simd.store_bf16(to, value) } else { simd.store(to, value) }
                        }
                    }
                    for age in (1..open).rev() {
                        sums[age] = sums[age - 1];
                    }
                    sums[0] = [bias; HEIGHT];
                }
            }
        }
    }
}

/// A depthwise convolution with any window. The usual windows are faster in a `Bottleneck`.
pub(crate) struct Depthwise {
    filters: ChannelFilters,
    input: View,
    output: View,
}

impl Depthwise {
    pub(crate) fn new(
        processor: Processor,
        filter: &Filter<'_>,
        input: View,
        output: View,
    ) -> Result<Self, Error> {
        assert!(
            input.shape.channels == filter.outputs() && output.shape.channels == filter.outputs()
        );
        Ok(Self { filters: ChannelFilters::new(processor, filter)?, input, output })
    }

    #[inline(always)]
    unsafe fn convolve<S: Vectors>(&self, simd: S, task: &Task, pixels: Range<usize>) {
        let input = task.rows(&self.input);
        let output = task.rows(&self.output);
        let window = self.filters.window;
        let Shape { rows, cols, .. } = self.input.shape;
        let vectors = self.filters.weights.chunks_exact((window.taps() + 1) * S::LANES);
        for pixel in pixels {
            let (row, col) = (pixel / self.output.shape.cols, pixel % self.output.shape.cols);
            for (vector, weights) in vectors.clone().enumerate() {
                let taps = Rows { first: weights.as_ptr().cast_mut(), stride: S::LANES };
                // SAFETY: only pixels inside the input are read, and `pixels` are the task's.
                unsafe {
                    let mut sum = simd.load(taps.at(window.taps(), 0));
                    for tap_y in 0..window.size[0] {
                        for tap_x in 0..window.size[1] {
                            let (y, x) =
                                (window.source(0, row, tap_y), window.source(1, col, tap_x));
                            if y < rows && x < cols {
                                let tap = simd.load(taps.at(tap_y * window.size[1] + tap_x, 0));
                                sum = simd
                                    .load(input.at(y * cols + x, vector * S::LANES))
                                    .mul_add(tap, sum);
                            }
                        }
                    }
                    let mut finished = [[sum]];
                    self.filters.fused.apply(simd, Accuracy::Full, &mut finished);
                    simd.store(output.at(pixel, vector * S::LANES), finished[0][0]);
                }
            }
        }
    }
}

impl Kernel for Depthwise {
    fn access(&self) -> Access {
        Access::by_vectors([self.input], self.output)
    }

    fn multiplications(&self) -> u64 {
        self.filters.multiplications(self.output.pixels())
    }

    unsafe fn run(&self, task: &Task) {
        let ChannelFilters { processor, unfused, channels, .. } = self.filters;
        let pixels = task.share(0, self.output.pixels());
        let written = task.rows(&self.output).skip(pixels.start, 0);
        // SAFETY: the task alone writes its pixels.
        unsafe {
            vectorized!(processor, |simd| self.convolve(simd, task, pixels.clone()));
            activate(processor, unfused, written, [pixels.len(), channels]);
        }
    }
}
