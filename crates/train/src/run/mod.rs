//! The training loop.

mod best;
mod update;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use gridsight_geometry::ImageSize;
use gridsight_loader::Source;
use gridsight_recipe::Plan;
use gridsight_torch::{Group, Learner, PendingLosses};

use crate::clock::Clock;
use crate::error::Result;
use crate::event::{Ending, Epoch, Event, Listener, Summary};
use crate::feed::Feed;
use crate::folder::{BEST, LAST};
use crate::position::{Position, Tally};
use crate::setup::Beginning;
use crate::validation::Validator;
use crate::writer::Writer;

/// A run that is ready to go.
pub(crate) struct Run<'a> {
    pub(crate) plan: Plan,
    pub(crate) input: ImageSize,
    pub(crate) out: &'a Path,
    pub(crate) beginning: Beginning,
    pub(crate) train: Arc<dyn Source>,
    pub(crate) feed: Feed,
    pub(crate) learner: Learner,
    pub(crate) validator: Validator<'a>,
    pub(crate) group: &'a Group,
    /// Only rank 0 has one.
    pub(crate) writer: Option<Writer>,
    pub(crate) position: Position,
    pub(crate) clock: Clock,
    pub(crate) listener: Listener<'a>,
    /// Whether this rank's listener has asked to stop.
    pub(crate) wants_stop: bool,
    /// Losses not yet read from the device, each with its batch's pictures.
    pub(crate) pending: Vec<(PendingLosses, Vec<usize>)>,
}

/// What all ranks agree on, so that they take the same way through the loop.
#[derive(Clone, Copy)]
struct Status {
    /// The share of the run that has passed, by rank 0's clock.
    done: f64,
    has_time_to_validate: bool,
    /// Whether any rank wants to stop.
    stop: bool,
}

impl Run<'_> {
    pub(crate) fn run(mut self) -> Result<Summary> {
        let ending = match self.position.ending {
            Some(ending) => ending,
            None => {
                self.begin()?;
                self.train()?
            }
        };
        let Position { epochs, best, validation_gap, is_fallback, .. } = self.position;
        Ok(Summary {
            ending,
            epochs,
            model: self.out.join(if best.is_some() { BEST } else { LAST }),
            best,
            validated: self.validator.len().div_ceil(validation_gap + 1),
            unreadable: self.feed.loader.failures().count()
                + self.validator.pictures.failures.count(),
            is_fallback,
        })
    }

    /// All that comes before this process's first update.
    fn begin(&mut self) -> Result<()> {
        if self.position.batches == 0 {
            // First, so that no other file is ever without a checkpoint to say whose it is.
            self.save(None, 0.0)?;
            self.fit_validation_into_time_limit()?;
        }
        if let Some(writer) = &self.writer {
            writer.save_recipe()?;
        }
        match self.beginning {
            Beginning::Untrained => Ok(()),
            Beginning::FineTuning => self.score_first_model(),
            Beginning::Resumed => self.adopt_saved_best(),
        }
    }

    /// Trains until the run ends or is stopped.
    fn train(&mut self) -> Result<Ending> {
        let mut status = self.agree()?;
        while !status.stop {
            // A run that was stopped while validating has no batch left in its epoch.
            if !self.position.epoch_is_over {
                status = self.step(status.done)?;
            }
            let at_epoch_end = self.position.epoch_is_over;
            if at_epoch_end {
                self.end_epoch(status)?;
                status = self.agree()?;
            }
            if let Some(ending) = self.position.ending {
                self.save(Some(ending), status.done)?;
                return Ok(ending);
            }
            // The first epoch is always saved, so that there is a report to look at early on.
            let ends_first_epoch = at_epoch_end && self.position.epochs.len() == 1;
            if !status.stop && (ends_first_epoch || self.clock.save_is_due(at_epoch_end)) {
                self.save(None, status.done)?;
            }
        }
        self.save(Some(Ending::Stopped), status.done)?;
        Ok(Ending::Stopped)
    }

    /// Makes one update, at the share `done` of the run.
    fn step(&mut self, done: f64) -> Result<Status> {
        self.update(done)?;
        let event = Event::Step { epoch: self.position.epoch(), done };
        self.wants_stop |= self.listener.asks_to_stop(event);
        let status = self.agree()?;
        let steps = self.feed.loader.steps_per_epoch();
        self.position.epoch_is_over =
            status.done >= 1.0 || self.position.batches.is_multiple_of(steps);
        Ok(status)
    }

    fn agree(&self) -> Result<Status> {
        let batches = self.position.batches;
        let mut votes = [0.0, 0.0, self.wants_stop.into()];
        if self.group.rank() == 0 {
            votes[0] = self.clock.done(batches);
            votes[1] = self.clock.has_time_to_validate(batches).into();
        }
        self.group.sum_numbers(&mut votes)?;
        let [done, has_time, stops] = votes;
        Ok(Status { done, has_time_to_validate: has_time > 0.0, stop: stops > 0.0 })
    }

    /// Validates if that is due, records the epoch, and decides whether it is the run's last.
    /// If validation is stopped, all of that is left for the resumed run.
    fn end_epoch(&mut self, status: Status) -> Result<()> {
        let waited = Instant::now();
        self.read_losses()?;
        self.position.tally.seconds += waited.elapsed().as_secs_f64();

        let number = self.position.epoch();
        let is_last = status.done >= 1.0;
        let is_due = number.is_multiple_of(self.plan.timetable.validate_every);
        let mut scores = None;
        if is_last || (is_due && status.has_time_to_validate) {
            scores = self.validate(number)?;
            if scores.is_none() {
                return Ok(());
            }
        }
        if is_last {
            self.position.ending = Some(Ending::Finished);
        } else if scores.is_some() && self.is_out_of_patience(number) {
            self.position.ending = Some(Ending::NoImprovement);
        }

        self.warn_of_unreadable_pictures();
        let Tally { batches, mut losses, seconds, seconds_waiting } =
            std::mem::take(&mut self.position.tally);
        self.group.sum_numbers(&mut losses)?;
        let epoch = Epoch {
            number,
            seconds: self.clock.now(),
            learning_rate: self.position.learning_rate,
            losses: losses.iter().map(|sum| sum / (batches * self.group.ranks()) as f64).collect(),
            images_per_second: (batches * self.plan.batch) as f64 / seconds,
            data_wait: seconds_waiting / seconds,
            ap: scores.as_ref().and_then(|scores| scores.ap),
            ap50: scores.as_ref().and_then(|scores| scores.ap50),
        };
        self.listener.tell(Event::Epoch(&epoch));
        self.position.epochs.push(epoch);
        self.position.epoch_is_over = false;
        Ok(())
    }

    fn is_out_of_patience(&self, epoch: usize) -> bool {
        let patience = self.plan.timetable.patience;
        let since_best = |(best, _): &(usize, _)| epoch.saturating_sub(*best);
        patience > 0 && self.position.best.as_ref().map_or(0, since_best) >= patience
    }

    fn warn_of_unreadable_pictures(&mut self) {
        for picture in self.feed.loader.failures().take_new() {
            self.listener.warn(format!("{picture}; others take its place until it can be read"));
        }
        for picture in self.validator.pictures.failures.take_new() {
            self.listener.warn(format!("{picture}; its objects count as missed in validation"));
        }
    }

    fn save(&mut self, ending: Option<Ending>, done: f64) -> Result<()> {
        self.read_losses()?;
        self.position.seconds = self.clock.now();
        if let Some(writer) = &mut self.writer {
            writer.save(&self.learner, &self.position, ending, done)?;
        }
        self.clock.saved(self.position.seconds);
        Ok(())
    }
}
