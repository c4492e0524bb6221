//! The training loop.

use std::sync::Arc;
use std::time::Instant;

use gridsight_geometry::ImageSize;
use gridsight_loader::{Loader, Request, Source, Stream};
use gridsight_metrics::CocoScores;
use gridsight_torch::{Group, Learner, PendingLosses};

use crate::checkpoint::{Checkpoint, Position, Tally};
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::fingerprint::Fingerprint;
use crate::folder::{BEST, CHECKPOINT, Folder, LAST, REPORT};
use crate::page::Page;
use crate::plan::Plan;
use crate::schedule::Budget;
use crate::validation::Validator;
use crate::{Ending, Epoch, Event};

/// Batches being built while one is studied.
const BATCHES_AHEAD: usize = 3;
/// An epoch's end is saved once this many times the last save's duration has passed.
const SAVE_SPACING: f64 = 50.0;
/// The most seconds of work that a crash may lose, however long an epoch is.
const LONGEST_UNSAVED: f64 = 300.0;

/// Kept back from a time limit, for the process to start and end in.
const SPARE_SECONDS: f64 = 0.5;

/// What only rank 0 has.
pub(crate) struct Writer {
    pub(crate) folder: Folder,
    pub(crate) page: Page,
    pub(crate) fingerprint: Fingerprint,
}

/// A run that is ready to go.
pub(crate) struct Run<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) input: ImageSize,
    pub(crate) train: Arc<dyn Source>,
    pub(crate) loader: Loader,
    pub(crate) learner: Learner,
    pub(crate) validator: Validator,
    pub(crate) group: &'a Group,
    pub(crate) writer: Option<Writer>,
    pub(crate) position: Position,
    pub(crate) listener: Listener<'a>,
    pub(crate) clock: Clock,
    /// Losses not yet read, with their batches' pictures.
    pub(crate) unread: Vec<(PendingLosses, Vec<usize>)>,
}

/// The run's time, across resumes, and what its chores cost.
pub(crate) struct Clock {
    started: Instant,
    earlier: f64,
    saved_at: f64,
    saving: f64,
    validating: Option<f64>,
}

impl Clock {
    /// A clock that read `earlier` seconds at the moment `started`.
    pub(crate) fn new(started: Instant, earlier: f64) -> Self {
        Self { started, earlier, saved_at: earlier, saving: 0.0, validating: None }
    }

    fn now(&self) -> f64 {
        self.earlier + self.started.elapsed().as_secs_f64()
    }
}

impl Run<'_> {
    pub(crate) fn finish(mut self) -> Result<(Ending, Position)> {
        let mut stream = self.loader.stream();
        if self.position.batches == 0 {
            self.save(None, 0.0)?;
        }
        let mut done = self.agree(false)?.0;
        let ending = loop {
            if let Some(ending) = self.position.ending {
                break ending;
            }
            let rate = self.update(&mut stream, done)?;
            let step = Event::Step { epoch: self.position.epochs.len() + 1, done };
            let wants_stop = (self.listener)(step).is_break();
            let stop;
            (done, stop) = self.agree(wants_stop)?;

            let epoch_ends =
                done >= 1.0 || self.position.batches.is_multiple_of(self.loader.steps_per_epoch());
            if epoch_ends {
                self.end_epoch(rate, done >= 1.0)?;
                if self.position.ending.is_none() {
                    done = self.agree(false)?.0;
                }
            }
            let ending = self.position.ending.or(stop.then_some(Ending::Stopped));
            let unsaved = self.clock.now() - self.clock.saved_at;
            // The first epoch is always saved, so that there is a report to look at early on.
            let is_first = self.position.epochs.len() == 1;
            let due = unsaved > LONGEST_UNSAVED
                || (epoch_ends && (is_first || unsaved > SAVE_SPACING * self.clock.saving));
            if due || ending.is_some() {
                self.save(ending, done)?;
            }
            if let Some(ending) = ending {
                break ending;
            }
        };
        Ok((ending, self.position))
    }

    /// Studies the batches of one update, which never spans two epochs. Returns its rate.
    fn update(&mut self, stream: &mut Stream, done: f64) -> Result<f64> {
        let (recipe, steps) = (&self.plan.recipe, self.loader.steps_per_epoch());
        let started = Instant::now();
        for _ in 0..recipe.accumulate.min(steps - self.position.batches % steps) {
            while stream.pending() <= BATCHES_AHEAD {
                let number = self.position.batches + stream.pending();
                // Without a time limit this depends on the batch's number alone, as a resume needs.
                let done =
                    self.budget().done(number, 0.0, 0.0).max(recipe.seconds.map_or(0.0, |_| done));
                let augmentation =
                    recipe.schedule.augmentation(recipe.augmentation, number / steps, done);
                stream.submit(Request {
                    epoch: number / steps,
                    step: number % steps,
                    augmentation,
                    input: self.input,
                });
            }
            let asked = Instant::now();
            let batch = stream.next().expect("batches were just requested")?;
            self.position.tally.seconds_waiting += asked.elapsed().as_secs_f64();
            if let Some(writer) = &mut self.writer {
                writer.page.sample(&batch, &*self.train)?;
            }

            self.learner.seed([
                recipe.seed.into(),
                self.position.batches as u64,
                self.group.rank() as u64,
            ]);
            let seen = (self.position.batches * self.plan.batch) as u64;
            let outcome = self.learner.forward_backward(
                batch.images.view(),
                &batch.truths,
                &batch.ignored,
                seen,
            )?;
            self.unread.push((outcome, batch.indices.concat()));
            self.position.batches += 1;
        }
        // Taken halfway through the update, so that not even the first or only one has a rate of 0.
        let at = (done + self.budget().done(self.position.batches, 0.0, 0.0).max(done)) / 2.0;
        let rate = self.plan.learning_rate * recipe.schedule.rate_share(at);
        self.learner.update(
            self.group,
            rate,
            recipe.schedule.average_decay(self.position.updates),
        )?;
        self.position.updates += 1;
        if self.unread.len() >= self.learner.losses_to_read_at_once() {
            self.read_losses()?;
        }
        self.position.tally.seconds += started.elapsed().as_secs_f64();
        Ok(rate)
    }

    fn read_losses(&mut self) -> Result<()> {
        let losses = PendingLosses::read_all(self.unread.iter().map(|(outcome, _)| outcome))?;
        for (terms, (_, pictures)) in losses.into_iter().zip(self.unread.drain(..)) {
            if !terms.iter().all(|term| term.is_finite()) {
                let pictures = pictures.into_iter().map(|index| self.train.name(index)).collect();
                return Err(Error::NotFinite { epoch: self.position.epochs.len() + 1, pictures });
            }
            let Tally { batches, losses, .. } = &mut self.position.tally;
            losses.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(term));
            *batches += 1;
        }
        Ok(())
    }

    fn budget(&self) -> Budget {
        let batches = self.plan.recipe.epochs.map(|epochs| epochs * self.loader.steps_per_epoch());
        Budget { batches, seconds: self.plan.recipe.seconds }
    }

    /// The share of the schedule that is done, by this rank's clock.
    fn done(&self) -> f64 {
        let now = self.clock.now();
        // Counted over a few batches at least, since the first ones are slow.
        let per_batch = now / self.position.batches.max(20) as f64;
        let validating = (self.clock.validating).unwrap_or(per_batch * self.plan.validation_cost);
        self.budget().done(
            self.position.batches,
            now,
            SPARE_SECONDS + per_batch + 1.5 * (validating + self.clock.saving),
        )
    }

    /// Rank 0's [`Self::done`], and whether any rank wants to stop.
    fn agree(&self, wants_stop: bool) -> Result<(f64, bool)> {
        let mut votes = [if self.group.rank() == 0 { self.done() } else { 0.0 }, wants_stop.into()];
        self.group.sum_numbers(&mut votes)?;
        Ok((votes[0], votes[1] > 0.0))
    }

    fn end_epoch(&mut self, learning_rate: f64, is_last: bool) -> Result<()> {
        let waited = Instant::now();
        self.read_losses()?;
        let Tally { batches, mut losses, seconds, seconds_waiting } =
            std::mem::take(&mut self.position.tally);
        let seconds = seconds + waited.elapsed().as_secs_f64();
        self.group.sum_numbers(&mut losses)?;

        let number = self.position.epochs.len() + 1;
        let validates = is_last || number.is_multiple_of(self.plan.validate_every);
        let (ap, ap50) = if validates { self.validate(number)? } else { (None, None) };
        let patience = self.plan.recipe.schedule.patience;
        let stale = self.position.best.as_ref().map_or(0, |(best, _)| number - best);
        let gives_up = validates && patience > 0 && stale >= patience;
        self.position.ending =
            is_last.then_some(Ending::Finished).or(gives_up.then_some(Ending::NoImprovement));

        let unreadable =
            self.loader.take_unreadable().into_iter().map(|picture| picture.to_string());
        for warning in unreadable.chain(self.validator.take_unreadable()) {
            let _ = (self.listener)(Event::Warning(&warning));
        }
        let epoch = Epoch {
            number,
            seconds: self.clock.now(),
            learning_rate,
            losses: losses.map(|sum| sum / (batches * self.group.ranks()) as f64),
            images_per_second: (batches * self.plan.batch) as f64 / seconds,
            data_wait: seconds_waiting / seconds,
            ap,
            ap50,
        };
        self.position.epochs.push(epoch);
        let _ = (self.listener)(Event::Epoch(&epoch));
        Ok(())
    }

    /// Scores the averaged weights, keeps them if they are the best yet, and returns AP and AP50.
    fn validate(&mut self, epoch: usize) -> Result<(Option<f64>, Option<f64>)> {
        let started = Instant::now();
        let model = self.learner.model()?;
        let (scores, found) = self.validator.score(&model, self.group)?;
        let figures = (scores.ap, scores.ap50);
        // While nothing is found at all, the later model has at least trained longer.
        let is_beaten = |best: &CocoScores| scores.ap > best.ap || best.ap.unwrap_or(0.0) == 0.0;
        let is_best = self.position.best.as_ref().is_none_or(|(_, best)| is_beaten(best));
        if let Some(writer) = &mut self.writer {
            writer.page.compare(&found);
            if is_best {
                model.save(writer.folder.file(BEST))?;
            }
        }
        if is_best {
            self.position.best = Some((epoch, scores));
        }
        self.clock.validating = Some(started.elapsed().as_secs_f64());
        Ok(figures)
    }

    fn save(&mut self, ending: Option<Ending>, done: f64) -> Result<()> {
        self.read_losses()?;
        self.position.seconds = self.clock.now();
        if let Some(Writer { folder, page, fingerprint }) = &mut self.writer {
            let model = self.learner.model()?;
            // The checkpoint comes first and last: first before there is any model, so that none is
            // ever without one, and then last, since resuming an ended run writes nothing.
            if self.position.batches > 0 {
                model.save(folder.file(LAST))?;
                folder.write_metrics(&self.position.epochs)?;
                page.write(&folder.file(REPORT), &self.position, ending, done)?;
            }
            let checkpoint = Checkpoint {
                model,
                tensors: self.learner.state()?,
                recipe: self.plan.recipe.clone(),
                fingerprint: fingerprint.clone(),
                position: self.position.clone(),
            };
            checkpoint.save(&folder.file(CHECKPOINT))?;
        }
        self.clock.saved_at = self.clock.now();
        self.clock.saving = self.clock.saved_at - self.position.seconds;
        Ok(())
    }
}
