//! Going over all of a tensor's values, with numbers that depend on the channel.

use tch::Tensor;

use super::{LEAST_JOB, planes};
use crate::bridge::{Number, in_parallel, written};
use crate::error::Result;

/// A run is several whole pixels, so that even with few channels the inner
/// loops are long, and a job is many runs.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    channels: usize,
    run: usize,
    job: usize,
    values: usize,
}

impl Walk {
    const MOST_JOBS: usize = 64;

    pub(super) fn new(values: usize, channels: usize) -> Self {
        let suits = |run: &usize| *run >= 256 && run.is_multiple_of(64);
        let run = (1..).map(|pixels| pixels * channels).find(suits).unwrap_or(channels);
        let jobs = (values / LEAST_JOB).clamp(1, Self::MOST_JOBS).next_power_of_two();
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
    pub(super) fn sums(self, add: impl Fn(usize, &mut [f32], &mut [f32]) + Sync) -> [Vec<f64>; 2] {
        let mut parts = vec![0.0; self.values.div_ceil(self.job) * 2 * self.channels];
        in_parallel(parts.chunks_mut(2 * self.channels).enumerate(), |(job, part)| {
            let mut sums = [vec![0.0; self.run], vec![0.0; self.run]];
            for start in (job * self.job..self.values.min((job + 1) * self.job)).step_by(self.run) {
                let count = self.run.min(self.values - start);
                let [first, second] = &mut sums;
                add(start, &mut first[..count], &mut second[..count]);
            }
            for (totals, sums) in part.chunks_mut(self.channels).zip(sums) {
                fold(totals, &sums);
            }
        });
        let mut totals = vec![0.0; 2 * self.channels];
        fold(&mut totals, &parts);
        let second = totals.split_off(self.channels);
        [totals, second]
    }

    /// A tensor shaped as `like`. `write` is given where a run starts, and its values to set.
    pub(super) fn map<T: Number>(
        self,
        like: &Tensor,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Tensor> {
        planes(written(&like.size(), |all| {
            in_parallel(all.chunks_mut(self.job).enumerate(), |(job, part)| {
                let starts = (job * self.job..).step_by(self.run);
                starts.zip(part.chunks_mut(self.run)).for_each(|(start, run)| write(start, run));
            });
        })?)
    }
}

/// Adds each row of `rows` to `totals`.
fn fold(totals: &mut [f64], rows: &[impl Copy + Into<f64>]) {
    for row in rows.chunks(totals.len()) {
        totals.iter_mut().zip(row).for_each(|(total, &value)| *total += value.into());
    }
}
