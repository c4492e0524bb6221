//! Writing a run's files, which only rank 0 does.

use std::collections::BTreeMap;

use gridsight_detect::Precision;
use gridsight_files::Durability;
use gridsight_model::Model;
use gridsight_recipe::Recipe;
use gridsight_torch::Learner;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::event::Ending;
use crate::fingerprint::Fingerprint;
use crate::folder::{BEST, CHECKPOINT, Folder, LAST, METRICS, RECIPE, REPORT};
use crate::history;
use crate::page::Page;
use crate::position::Position;

/// The key of a model's origin that holds the epoch that it is from.
const EPOCH_KEY: &str = "training.epoch";

/// The epoch that a saved model is from, if its file says.
pub(crate) fn epoch_of(model: &Model) -> Option<usize> {
    model.origin().get(EPOCH_KEY)?.parse().ok()
}

pub(crate) struct Writer {
    pub(crate) folder: Folder,
    pub(crate) page: Page,
    pub(crate) recipe: Recipe,
    pub(crate) precision: Precision,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) loss_terms: Vec<String>,
    /// What every saved model says of its training.
    pub(crate) origin: BTreeMap<String, String>,
    /// The model that fine-tuning started from, while it is the best. It waits for the first
    /// results, so that a run which fails at its start leaves the folder free.
    pub(crate) unsaved_best: Option<Model>,
}

impl Writer {
    /// Makes `model`, which is from the end of `epoch`, the best one.
    pub(crate) fn save_best(&mut self, model: Model, epoch: usize) -> Result<()> {
        self.unsaved_best = Some(self.stamped(model, epoch));
        if epoch > 0 { self.flush_best() } else { Ok(()) }
    }

    /// Brings every file up to date. `done` is the share of the run that has passed.
    pub(crate) fn save(
        &mut self,
        learner: &Learner,
        position: &Position,
        ending: Option<Ending>,
        done: f64,
    ) -> Result<()> {
        let model = self.stamped(learner.model()?, position.epochs.len());
        if position.batches > 0 {
            self.flush_best()?;
            model.save(self.folder.file(LAST))?;
            gridsight_files::write_with(&self.folder.file(METRICS), Durability::Cached, |file| {
                history::write_csv(file, &self.loss_terms, &position.epochs)
            })?;
            self.page.write(&self.folder.file(REPORT), position, ending, done)?;
        }
        // After the results, because a checkpoint that says the run has ended is never acted on.
        let checkpoint = Checkpoint {
            model,
            tensors: learner.state()?,
            recipe: self.recipe.clone(),
            precision: self.precision,
            fingerprint: self.fingerprint.clone(),
            position: position.clone(),
        };
        checkpoint.save(&self.folder.file(CHECKPOINT))
    }

    pub(crate) fn save_recipe(&self) -> Result<()> {
        Ok(gridsight_files::write(&self.folder.file(RECIPE), self.recipe.to_toml())?)
    }

    fn flush_best(&mut self) -> Result<()> {
        if let Some(model) = self.unsaved_best.take() {
            model.save(self.folder.file(BEST))?;
        }
        Ok(())
    }

    fn stamped(&self, model: Model, epoch: usize) -> Model {
        let mut origin = self.origin.clone();
        origin.insert(EPOCH_KEY.into(), epoch.to_string());
        model.with_origin(origin)
    }
}
