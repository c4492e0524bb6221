//! A run's whole state, as one model file with extras.

use std::collections::BTreeMap;
use std::path::Path;

use gridsight_metrics::CocoScores;
use gridsight_model::{Extras, Model};
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;
use crate::{Ending, Epoch, Recipe};

/// The note that holds a [`Header`]. A later layout gets a new name.
const NOTE: &str = "training.1";

/// How far a run has come. With the seed, it decides every later batch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) batches: usize,
    pub(crate) updates: usize,
    pub(crate) seconds: f64,
    /// The epoch under way.
    pub(crate) tally: Tally,
    pub(crate) epochs: Vec<Epoch>,
    pub(crate) best: Option<(usize, CocoScores)>,
    /// Set once there is nothing left to do.
    pub(crate) ending: Option<Ending>,
}

/// Sums over the batches of one epoch.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) batches: usize,
    pub(crate) losses: [f64; 4],
    pub(crate) seconds: f64,
    pub(crate) seconds_waiting: f64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    recipe: String,
    fingerprint: Fingerprint,
    position: Position,
}

pub(crate) struct Checkpoint {
    pub(crate) model: Model,
    /// The learner's state.
    pub(crate) tensors: BTreeMap<String, ArrayD<f32>>,
    pub(crate) recipe: Recipe,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) position: Position,
}

impl Checkpoint {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let bad = |reason: String| Error::BadCheckpoint { path: path.into(), reason };
        let (model, Extras { tensors, notes }) = Model::open_with_extras(path)?;
        let note = notes.get(NOTE).ok_or_else(|| bad("it holds no training state".into()))?;
        let Header { recipe, fingerprint, position } =
            serde_json::from_str(note).map_err(|error| bad(error.to_string()))?;
        let recipe = Recipe::default().with_toml(&recipe, &path.display().to_string())?;
        Ok(Self { model, tensors, recipe, fingerprint, position })
    }

    pub(crate) fn save(self, path: &Path) -> Result<()> {
        let Self { model, tensors, recipe, fingerprint, position } = self;
        let note = serde_json::json!(Header { recipe: recipe.to_toml(), fingerprint, position })
            .to_string();
        Ok(model
            .save_with_extras(path, &Extras { tensors, notes: [(NOTE.into(), note)].into() })?)
    }
}
