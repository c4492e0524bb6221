//! Splitting an NHWC tensor into chunks, for arithmetic with numbers that depend on the channel.

use std::mem::MaybeUninit;

use tch::Tensor;

use super::{MIN_JOB_VALUES, to_nchw};
use crate::bridge::{Number, on_team, written};
use crate::error::Result;

/// How a tensor's values are split. Each size is a number of values.
#[derive(Clone, Copy)]
pub(super) struct Chunking {
    channels: usize,
    /// One inner loop. It is several whole pixels, so that it is long even with few channels.
    run: usize,
    /// What a thread takes at a time, which is many runs.
    job: usize,
    values: usize,
}

impl Chunking {
    const MAX_JOBS: usize = 64;

    pub(super) fn new(values: usize, channels: usize) -> Self {
        let suits = |run: &usize| *run >= 256 && run.is_multiple_of(64);
        let run = (1..).map(|pixels| pixels * channels).find(suits).unwrap_or(channels);
        let jobs = (values / MIN_JOB_VALUES).clamp(1, Self::MAX_JOBS).next_power_of_two();
        Self { channels, run, job: values.div_ceil(jobs).next_multiple_of(run), values }
    }

    pub(super) fn pixels(self) -> f64 {
        (self.values / self.channels) as f64
    }

    /// Each channel's `number`, for every value of a run.
    pub(super) fn repeated(self, number: impl Fn(usize) -> f64) -> Vec<f32> {
        let pixel: Vec<_> = (0..self.channels).map(|channel| number(channel) as f32).collect();
        pixel.repeat(self.run / self.channels)
    }

    /// Each channel's two sums. `add` is given where a run starts, and its sums so far.
    pub(super) fn sums(
        self,
        add: impl Fn(usize, &mut [f32], &mut [f32]) + Sync,
    ) -> Result<[Vec<f64>; 2]> {
        let mut parts = vec![0.0; self.values.div_ceil(self.job) * 2 * self.channels];
        on_team(parts.chunks_mut(2 * self.channels).enumerate(), |(job, part)| {
            let mut sums = [vec![0.0; self.run], vec![0.0; self.run]];
            for start in (job * self.job..self.values.min((job + 1) * self.job)).step_by(self.run) {
                let count = self.run.min(self.values - start);
                let [first, second] = &mut sums;
                add(start, &mut first[..count], &mut second[..count]);
            }
            for (totals, sums) in part.chunks_mut(self.channels).zip(sums) {
                add_rows(totals, &sums);
            }
            Ok(())
        })?;
        let mut totals = vec![0.0; 2 * self.channels];
        add_rows(&mut totals, &parts);
        let second = totals.split_off(self.channels);
        Ok([totals, second])
    }

    /// A new tensor of the NHWC shape of `like`, as NCHW. `write` is given where a run starts, and
    /// its values to set.
    ///
    /// # Safety
    /// `write` must initialize all the values that it is given.
    pub(super) unsafe fn map<T: Number>(
        self,
        like: &Tensor,
        write: impl Fn(usize, &mut [MaybeUninit<T>]) + Sync,
    ) -> Result<Tensor> {
        let write_all = |all: &mut [MaybeUninit<T>]| {
            on_team(all.chunks_mut(self.job).enumerate(), |(job, part)| {
                for (index, run) in part.chunks_mut(self.run).enumerate() {
                    write(job * self.job + index * self.run, run);
                }
                Ok(())
            })
        };
        // SAFETY: the runs cover the tensor, and the caller sets each of them.
        to_nchw(unsafe { written(&like.size(), write_all) }?)
    }
}

/// Adds each row of `rows` to `totals`.
fn add_rows(totals: &mut [f64], rows: &[impl Copy + Into<f64>]) {
    for row in rows.chunks(totals.len()) {
        totals.iter_mut().zip(row).for_each(|(total, &value)| *total += value.into());
    }
}
