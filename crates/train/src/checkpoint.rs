//! A run's whole state, as one model file with extras.

use std::collections::BTreeMap;
use std::path::Path;

use gridsight_detect::Precision;
use gridsight_model::{Extras, Model};
use gridsight_recipe::Recipe;
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::event::Listener;
use crate::fingerprint::Fingerprint;
use crate::folder::{BEST, CHECKPOINT, LAST, RECIPE, RESULTS, has_any};
use crate::history;
use crate::position::Position;

/// The note that holds a [`Header`]. A later layout gets a new name.
const NOTE: &str = "training.2";
/// The note of the first layout, which had the epochs in its header and no requested precision.
const FIRST_NOTE: &str = "training.1";
/// The tensor that holds the epochs.
const HISTORY: &str = "history";

#[derive(Serialize, Deserialize)]
struct Header {
    recipe: String,
    #[serde(default)]
    precision: Precision,
    fingerprint: Fingerprint,
    position: Position,
}

pub(crate) struct Checkpoint {
    pub(crate) model: Model,
    /// The learner's state.
    pub(crate) tensors: BTreeMap<String, ArrayD<f32>>,
    pub(crate) recipe: Recipe,
    /// As it was asked for. The fingerprint has what `Auto` came to.
    pub(crate) precision: Precision,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) position: Position,
}

impl Checkpoint {
    /// Reads a checkpoint of either layout. A warning comes with it if its recipe has a setting
    /// that no longer exists.
    pub(crate) fn open(path: &Path) -> Result<(Self, Option<String>)> {
        let bad = |reason: &str| Error::BadCheckpoint { path: path.into(), reason: reason.into() };
        let (model, Extras { mut tensors, notes }) = Model::open_with_extras(path)?;
        let note = notes.get(NOTE).or(notes.get(FIRST_NOTE));
        let note = note.ok_or_else(|| bad("it holds no training state that this version knows"))?;
        let Header { recipe, precision, mut fingerprint, mut position } =
            serde_json::from_str(note).map_err(|error| bad(&error.to_string()))?;
        if notes.contains_key(NOTE) {
            let epochs = tensors.remove(HISTORY).and_then(|table| history::from_tensor(&table));
            position.epochs = epochs.ok_or_else(|| bad("it has no table of epochs"))?;
        } else {
            fingerprint.drop_recipe();
        }
        let origin = path.display().to_string();
        let (recipe, warning) = Recipe::default().with_saved_toml(&recipe, &origin)?;
        Ok((Self { model, tensors, recipe, precision, fingerprint, position }, warning))
    }

    pub(crate) fn save(self, path: &Path) -> Result<()> {
        let Self { model, mut tensors, recipe, precision, fingerprint, position } = self;
        tensors.insert(HISTORY.into(), history::to_tensor(&position.epochs));
        let header = Header { recipe: recipe.to_toml(), precision, fingerprint, position };
        let notes = [(NOTE.into(), serde_json::json!(header).to_string())].into();
        Ok(model.save_with_extras(path, &Extras { tensors, notes })?)
    }
}

/// The checkpoint in `folder` to carry on from, or `None` if a new run may start there.
pub(crate) fn earlier_run(
    folder: &Path,
    resume: bool,
    listener: &mut Listener,
) -> Result<Option<Checkpoint>> {
    let path = folder.join(CHECKPOINT);
    if !path.exists() {
        if resume && has_any(folder, &[BEST, LAST]) {
            let reason = "it is missing, and starting anew would overwrite the models beside it";
            return Err(Error::BadCheckpoint { path, reason: reason.into() });
        }
        if !resume && (has_any(folder, &RESULTS) || has_any(folder, &[RECIPE])) {
            return Err(Error::EarlierRun(folder.into()));
        }
        return Ok(None);
    }
    if !resume && has_any(folder, &RESULTS) {
        return Err(Error::EarlierRun(folder.into()));
    }
    let (checkpoint, warning) = Checkpoint::open(&path)?;
    // A run that failed at its start has left nothing to lose.
    if checkpoint.position.batches == 0 && !has_any(folder, &RESULTS) {
        return Ok(None);
    }
    if !resume {
        return Err(Error::EarlierRun(folder.into()));
    }
    if let Some(warning) = warning {
        listener.warn(warning);
    }
    Ok(Some(checkpoint))
}

#[cfg(test)]
mod tests {
    use gridsight_model::Architecture;

    use super::*;
    use crate::event::Epoch;

    #[test]
    fn more_epochs_than_a_header_holds_are_saved_and_read_back() {
        let epoch = |number: usize| Epoch {
            number,
            seconds: number as f64,
            learning_rate: f64::from(0.003_f32),
            losses: vec![f64::from(1.1_f32); 4],
            images_per_second: f64::from(99.9_f32),
            data_wait: f64::from(0.01_f32),
            ap: number.is_multiple_of(7).then_some(0.25),
            ap50: number.is_multiple_of(7).then_some(0.5),
        };
        let epochs: Vec<_> = (1..=70_000).map(epoch).collect();
        let architecture = Architecture::parse(r#"layers = [{ kind = "anchored_head" }]"#).unwrap();
        let checkpoint = Checkpoint {
            model: Model::seeded(architecture.usual_spec().clone(), 0).unwrap(),
            tensors: BTreeMap::new(),
            recipe: Recipe::default(),
            precision: Precision::F32,
            fingerprint: serde_json::from_str("{}").unwrap(),
            position: Position { epochs: epochs.clone(), ..Position::default() },
        };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint.safetensors");
        checkpoint.save(&path).unwrap();
        assert!(Checkpoint::open(&path).unwrap().0.position.epochs == epochs);
    }
}
