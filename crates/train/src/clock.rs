//! A run's time, and how much of its length has passed.

use std::time::Instant;

use gridsight_recipe::Plan;

/// Kept back from a time limit, for the process to start and end in.
const SPARE_SECONDS: f64 = 0.5;
/// The last validation and save get this many times what the latest ones took.
const ENDING_MARGIN: f64 = 1.5;
/// An epoch's end is saved once this many times the last save's duration has passed.
const SAVE_SPACING: f64 = 50.0;
/// The most seconds of work that a crash may lose, however long an epoch is.
const LONGEST_UNSAVED: f64 = 300.0;

/// The run's time across resumes, its limits, and what validating and saving cost.
pub(crate) struct Clock {
    started: Instant,
    /// What the clock read at the moment `started`.
    earlier: f64,
    limits: Limits,
    saved_at: f64,
    saving: f64,
    /// The seconds that a validation takes, once that has been measured.
    validating: Option<f64>,
    /// Until then, an estimate in batches.
    validation_cost: f64,
}

/// A run ends at whichever of these it reaches first.
#[derive(Clone, Copy)]
struct Limits {
    batches: Option<usize>,
    seconds: Option<f64>,
}

impl Limits {
    /// The share done after `batches` and `seconds`, with `reserve` seconds kept for the ending.
    fn done(self, batches: usize, seconds: f64, reserve: f64) -> f64 {
        let by_count = self.batches.map_or(0.0, |limit| batches as f64 / limit as f64);
        // However slow the ending, half of the time is for training.
        let by_time =
            self.seconds.map_or(0.0, |limit| seconds / (limit - reserve).max(limit / 2.0));
        by_count.max(by_time).min(1.0)
    }
}

impl Clock {
    pub(crate) fn new(plan: &Plan, steps_per_epoch: usize, started: Instant, earlier: f64) -> Self {
        let batches = plan.length.epochs().map(|epochs| epochs * steps_per_epoch);
        Self {
            started,
            earlier,
            limits: Limits { batches, seconds: plan.length.seconds() },
            saved_at: earlier,
            saving: 0.0,
            validating: None,
            validation_cost: plan.validation_cost,
        }
    }

    /// Seconds since the run began.
    pub(crate) fn now(&self) -> f64 {
        self.earlier + self.started.elapsed().as_secs_f64()
    }

    /// The share of the run that has passed, now that `batches` have.
    pub(crate) fn done(&self, batches: usize) -> f64 {
        self.done_after_validations(batches, 0.0)
    }

    /// Whether a validation now would leave time for the one that ends the run.
    pub(crate) fn has_time_to_validate(&self, batches: usize) -> bool {
        self.done_after_validations(batches, 1.0) < 1.0
    }

    /// The share of the run at the middle of the `batches` from number `first` on, given the share
    /// `done` so far. Without a time limit it depends on their numbers alone, as a resume needs.
    pub(crate) fn done_amid(&self, first: usize, batches: usize, done: f64) -> f64 {
        let by_time = if self.limits.seconds.is_some() { done } else { 0.0 };
        let at = |batches| self.limits.done(batches, 0.0, 0.0).max(by_time);
        (at(first) + at(first + batches)) / 2.0
    }

    pub(crate) fn validation_takes(&mut self, seconds: f64) {
        self.validating = Some(seconds);
    }

    /// Notes the end of a save that began at the time `began`.
    pub(crate) fn saved(&mut self, began: f64) {
        self.saved_at = self.now();
        self.saving = self.saved_at - began;
    }

    pub(crate) fn save_is_due(&self, at_epoch_end: bool) -> bool {
        let unsaved = self.now() - self.saved_at;
        unsaved > LONGEST_UNSAVED || (at_epoch_end && unsaved > SAVE_SPACING * self.saving)
    }

    fn done_after_validations(&self, batches: usize, validations: f64) -> f64 {
        let now = self.now();
        // Counted over a few batches at least, since the first ones are slow.
        let per_batch = now / batches.max(20) as f64;
        let validating = self.validating.unwrap_or(per_batch * self.validation_cost);
        let reserve = SPARE_SECONDS + per_batch + ENDING_MARGIN * (validating + self.saving);
        self.limits.done(batches, now + validations * validating, reserve)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearer_limit_counts_and_the_ending_has_its_time() {
        let limits = Limits { batches: Some(100), seconds: Some(60.0) };
        assert_eq!(limits.done(50, 5.0, 10.0), 0.5);
        assert_eq!(limits.done(10, 25.0, 10.0), 0.5);
        assert_eq!(limits.done(10, 15.0, 500.0), 0.5);
        assert_eq!(limits.done(10, 99.0, 10.0), 1.0);
    }
}
