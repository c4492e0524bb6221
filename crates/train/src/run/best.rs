//! Validating the run's models, and keeping the best.

use std::time::Instant;

use gridsight_geometry::Detection;
use gridsight_metrics::CocoScores;
use gridsight_model::Model;

use super::Run;
use crate::error::Result;
use crate::event::{Event, Listener};
use crate::folder::BEST;
use crate::validation::Observer;
use crate::writer::{Writer, epoch_of};

/// The most of a time limit that one validation may take.
const VALIDATION_SHARE: f64 = 0.2;

/// Passes a validation's progress on to the report and the caller.
struct Audience<'a, 'b> {
    writer: Option<&'a mut Writer>,
    listener: &'a mut Listener<'b>,
    wants_stop: bool,
}

impl Observer for Audience<'_, '_> {
    fn found(&mut self, index: usize, detections: &[Detection]) {
        if let Some(writer) = &mut self.writer {
            writer.page.compare(index, detections);
        }
    }

    fn asks_to_stop(&mut self, scored: usize, total: usize) -> bool {
        self.wants_stop || self.listener.asks_to_stop(Event::Validating { scored, total })
    }
}

impl Run<'_> {
    /// Scores the EMA of the weights, and keeps it if it is the best yet. `None` if stopped.
    pub(super) fn validate(&mut self, epoch: usize) -> Result<Option<CocoScores>> {
        let model = self.learner.model()?;
        let Some(scores) = self.score(&model)? else { return Ok(None) };
        if self.position.is_improved_by(&scores) {
            if let Some(writer) = &mut self.writer {
                writer.save_best(model, epoch)?;
            }
            self.position.best = Some((epoch, scores.clone()));
        }
        Ok(Some(scores))
    }

    /// Makes the model that fine-tuning starts from the one to beat.
    pub(super) fn score_first_model(&mut self) -> Result<()> {
        if let Some(scores) = self.validate(0)? {
            let [ap, ap50, ..] = scores.figures();
            self.listener.note(format!("the first model scores AP {ap}, AP50 {ap50}"));
        }
        Ok(())
    }

    /// Makes the folder's best model the one to beat. After a crash it can be newer than the
    /// checkpoint, and is then scored again.
    pub(super) fn adopt_saved_best(&mut self) -> Result<()> {
        let path = self.out.join(BEST);
        let known_epoch = self.position.best.as_ref().map(|(epoch, _)| *epoch);
        if !path.exists() {
            self.position.best = None;
            return Ok(());
        }
        let model = Model::open(path)?;
        let epoch = epoch_of(&model);
        if (epoch.is_none() || epoch != known_epoch)
            && let Some(scores) = self.score(&model)?
        {
            self.position.best = Some((epoch.or(known_epoch).unwrap_or(1), scores));
        }
        Ok(())
    }

    /// Thins the validation pictures out, if scoring all would leave too little time to train.
    pub(super) fn fit_validation_into_time_limit(&mut self) -> Result<()> {
        let Some(limit) = self.plan.length.seconds() else { return Ok(()) };
        let Some(seconds) = self.validator.estimate_seconds(&self.learner.model()?)? else {
            return Ok(());
        };
        let one_in = (seconds / (VALIDATION_SHARE * limit)).ceil().max(1.0);
        self.position.validation_gap = one_in as usize - 1;
        self.clock.validation_takes(seconds / one_in);
        if one_in > 1.0 {
            self.listener.warn(format!(
                "scoring all {} validation pictures would take about {seconds:.1} s of the {limit}, \
                 so the run is validated on one in {one_in}",
                self.validator.len()
            ));
        }
        Ok(())
    }

    /// `None` if any rank asked to stop meanwhile.
    fn score(&mut self, model: &Model) -> Result<Option<CocoScores>> {
        let started = Instant::now();
        let mut audience = Audience {
            writer: self.writer.as_mut(),
            listener: &mut self.listener,
            wants_stop: self.wants_stop,
        };
        let scores = self.validator.score(model, self.position.validation_gap, &mut audience)?;
        self.clock.validation_takes(started.elapsed().as_secs_f64());
        self.wants_stop |= scores.is_none();
        Ok(scores)
    }
}
