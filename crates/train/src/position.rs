//! How far a run has come.

use gridsight_metrics::CocoScores;
use serde::{Deserialize, Serialize};

use crate::event::{Ending, Epoch};

/// How far a run has come. With the seed, it decides every later batch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Position {
    pub(crate) batches: usize,
    pub(crate) updates: usize,
    pub(crate) seconds: f64,
    /// That of the latest update.
    pub(crate) learning_rate: f64,
    /// The epoch under way.
    pub(crate) tally: Tally,
    /// Whether that epoch has had all of its batches, and is still to be validated and recorded.
    pub(crate) epoch_is_over: bool,
    /// A checkpoint keeps these as a tensor, since they would outgrow its header.
    #[serde(skip_serializing)]
    pub(crate) epochs: Vec<Epoch>,
    /// How many validation pictures are passed over after each one that is scored.
    pub(crate) validation_gap: usize,
    /// The best model's epoch and scores.
    pub(crate) best: Option<(usize, CocoScores)>,
    /// Whether the run started from a backbone because the default detector could not be had.
    pub(crate) is_fallback: bool,
    /// Set once there is nothing left to do.
    pub(crate) ending: Option<Ending>,
}

/// Sums over the batches of one epoch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) batches: usize,
    /// One for each term of the loss.
    pub(crate) losses: Vec<f64>,
    pub(crate) seconds: f64,
    pub(crate) seconds_waiting: f64,
}

impl Position {
    /// The number of the epoch under way, counted from 1.
    pub(crate) fn epoch(&self) -> usize {
        self.epochs.len() + 1
    }

    /// Whether a model with `scores` should replace the best one.
    pub(crate) fn is_improved_by(&self, scores: &CocoScores) -> bool {
        // While nothing is found at all, the later model has at least trained longer.
        let is_beaten = |best: &CocoScores| scores.ap > best.ap || best.ap.unwrap_or(0.0) == 0.0;
        self.best.as_ref().is_none_or(|(_, best)| is_beaten(best))
    }
}

impl Tally {
    pub(crate) fn add_losses(&mut self, terms: &[f32]) {
        self.losses.resize(terms.len(), 0.0);
        for (sum, &term) in self.losses.iter_mut().zip(terms) {
            *sum += f64::from(term);
        }
        self.batches += 1;
    }
}
