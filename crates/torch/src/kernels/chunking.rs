//! Splitting an NHWC tensor into chunks, for arithmetic with numbers that depend on the channel.

use std::mem::MaybeUninit;
use std::ops::Range;

use tch::Tensor;

use super::{MIN_JOB_VALUES, to_nchw};
use crate::bridge::{Number, on_team, written};
use crate::error::Result;

/// The most values in one inner loop, so that a kernel's steps can pass them on through the stack.
pub(super) const PIECE: usize = 256;

/// How a tensor's values are split. Each size is a number of values.
#[derive(Clone, Copy)]
pub(super) struct Chunking {
    channels: usize,
    /// Several whole pixels, so that inner loops are long even with few channels.
    run: usize,
    /// What a thread takes at a time, which is many runs.
    job: usize,
    values: usize,
}

/// Up to [`PIECE`] consecutive values, all in one run.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    start: usize,
    start_in_run: usize,
    len: usize,
}

impl Piece {
    /// Its part of a whole tensor's `values`.
    #[inline(always)]
    pub(super) fn of<T>(self, values: &[T]) -> &[T] {
        &values[self.start..][..self.len]
    }

    /// Its part of numbers that [`Chunking::repeated`] gave.
    #[inline(always)]
    pub(super) fn of_channels(self, repeated: &[f32]) -> &[f32] {
        &repeated[self.start_in_run..][..self.len]
    }

    fn in_run(self) -> Range<usize> {
        self.start_in_run..self.start_in_run + self.len
    }
}

impl Chunking {
    const MAX_JOBS: usize = 64;

    pub(super) fn new(values: usize, channels: usize) -> Self {
        let suits = |run: &usize| *run >= PIECE && run.is_multiple_of(64);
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

    /// Calls `work` with each piece, and with its part of `all`, which has an item for each value.
    pub(super) fn for_each<T: Send>(
        self,
        all: &mut [T],
        work: impl Fn(Piece, &mut [T]) + Sync,
    ) -> Result<()> {
        on_team(all.chunks_mut(self.job).enumerate(), |(job, part)| {
            self.pieces(job, part, &work);
            Ok(())
        })
    }

    /// As [`Self::for_each`], but `add` also adds to two sums for each value. Gives each channel's totals.
    pub(super) fn sums<T: Send>(
        self,
        all: &mut [T],
        add: impl Fn(Piece, &mut [T], [&mut [f32]; 2]) + Sync,
    ) -> Result<[Vec<f64>; 2]> {
        let mut parts = vec![0.0; self.values.div_ceil(self.job) * 2 * self.channels];
        let jobs = all.chunks_mut(self.job).zip(parts.chunks_mut(2 * self.channels));
        on_team(jobs.enumerate(), |(job, (own, totals))| {
            let mut sums = vec![0.0_f32; 2 * self.run];
            let (first, second) = sums.split_at_mut(self.run);
            self.pieces(job, own, |piece, own| {
                add(piece, own, [&mut first[piece.in_run()], &mut second[piece.in_run()]]);
            });
            for (totals, sums) in totals.chunks_mut(self.channels).zip([first, second]) {
                add_rows(totals, sums);
            }
            Ok(())
        })?;
        let mut totals = vec![0.0; 2 * self.channels];
        add_rows(&mut totals, &parts);
        let second = totals.split_off(self.channels);
        Ok([totals, second])
    }

    /// A new tensor of the NHWC shape of `like`, as NCHW, that `write` fills in piece by piece.
    ///
    /// # Safety
    /// `write` must initialize all the values that it is given.
    pub(super) unsafe fn map<T: Number>(
        self,
        like: &Tensor,
        write: impl Fn(Piece, &mut [MaybeUninit<T>]) + Sync,
    ) -> Result<Tensor> {
        // SAFETY: the pieces cover the tensor, and the caller sets each of them.
        to_nchw(unsafe { written(&like.size(), |all| self.for_each(all, write)) }?)
    }

    fn pieces<T>(self, job: usize, own: &mut [T], mut work: impl FnMut(Piece, &mut [T])) {
        let mut start = job * self.job;
        for run in own.chunks_mut(self.run) {
            for (index, values) in run.chunks_mut(PIECE).enumerate() {
                let len = values.len();
                work(Piece { start, start_in_run: index * PIECE, len }, values);
                start += len;
            }
        }
    }
}

/// Adds each row of `rows` to `totals`.
fn add_rows(totals: &mut [f64], rows: &[impl Copy + Into<f64>]) {
    for row in rows.chunks(totals.len()) {
        for (total, &value) in totals.iter_mut().zip(row) {
            *total += value.into();
        }
    }
}
