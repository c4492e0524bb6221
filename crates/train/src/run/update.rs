//! One update of the weights.

use std::time::Instant;

use gridsight_loader::{Batch, Request};
use gridsight_torch::PendingLosses;

use super::Run;
use crate::error::{Error, Result};

impl Run<'_> {
    /// Runs forward and backward on the batches of one update, which never spans two epochs, and
    /// follows their gradient. `done` is the share of the run that has passed.
    pub(super) fn update(&mut self, done: f64) -> Result<()> {
        let started = Instant::now();
        let steps = self.feed.loader.steps_per_epoch();
        let first = self.position.batches;
        let count = self.plan.recipe.accumulate.min(steps - first % steps);
        for number in first..first + count {
            let batch = self.batch(number, done)?;
            let seed = self.plan.recipe.seed;
            self.learner.seed([seed.into(), number as u64, self.group.rank() as u64]);
            let seen = (number * self.plan.batch) as u64;
            let Batch { images, truths, ignored, indices, .. } = batch;
            let losses = self.learner.forward_backward(images.view(), &truths, &ignored, seen)?;
            self.pending.push((losses, indices.concat()));
        }
        // Taken halfway through the update, so that not even the first or only one has a rate of 0.
        let rate = self.plan.timetable.rate(self.clock.done_amid(first, count, done));
        let ema_decay = self.plan.timetable.ema_decay(self.position.updates);
        self.learner.update(self.group, rate, ema_decay)?;

        self.position.batches += count;
        self.position.updates += 1;
        self.position.learning_rate = rate;
        if self.pending.len() >= self.learner.losses_to_read_at_once() {
            self.read_losses()?;
        }
        self.position.tally.seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Waits for the pending losses, and adds them to the epoch's.
    pub(super) fn read_losses(&mut self) -> Result<()> {
        let losses = PendingLosses::read_all(self.pending.iter().map(|(losses, _)| losses))?;
        for (terms, (_, pictures)) in losses.into_iter().zip(self.pending.drain(..)) {
            if !terms.iter().all(|term| term.is_finite()) {
                let pictures = pictures.into_iter().map(|index| self.train.name(index)).collect();
                return Err(Error::NotFinite { epoch: self.position.epoch(), pictures });
            }
            self.position.tally.add_losses(&terms);
        }
        Ok(())
    }

    fn batch(&mut self, number: usize, done: f64) -> Result<Batch> {
        let steps = self.feed.loader.steps_per_epoch();
        let request = |number: usize| {
            let epoch = number / steps;
            let done = self.clock.done_amid(number, 1, done);
            let augmentation =
                self.plan.timetable.augmentation(self.plan.augmentation, epoch, done);
            Request { epoch, step: number % steps, augmentation, input: self.input }
        };
        let asked = Instant::now();
        let batch = self.feed.batch(number, request)?;
        self.position.tally.seconds_waiting += asked.elapsed().as_secs_f64();
        if let Some(writer) = &mut self.writer {
            writer.page.sample(&batch, &*self.train)?;
        }
        Ok(batch)
    }
}
