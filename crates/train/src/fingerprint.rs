//! What a resumed run must share with the saved one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gridsight_loader::Source;
use gridsight_recipe::Recipe;
use serde::{Deserialize, Serialize};

const PRECISION: &str = "precision";
const CLASSES: &str = "the list of classes";
const TRAIN: &str = "the training set";
const VALIDATION: &str = "the validation set";

/// Named facts about a run's data and number format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub(crate) fn new(precision: &str, train: &dyn Source, validation: &dyn Source) -> Self {
        Self(BTreeMap::from([
            (PRECISION.into(), precision.into()),
            (CLASSES.into(), format!("{:?}", train.classes())),
            (TRAIN.into(), describe(train)),
            (VALIDATION.into(), describe(validation)),
        ]))
    }

    /// The number format that the run trains in, such as `bf16`.
    pub(crate) fn precision(&self) -> Option<&str> {
        self.0.get(PRECISION).map(String::as_str)
    }

    /// Drops the recipe's keys, which the first layout of checkpoints had among its facts.
    pub(crate) fn drop_recipe(&mut self) {
        self.0.retain(|name, _| [PRECISION, CLASSES, TRAIN, VALIDATION].contains(&&**name));
    }

    /// These facts, and each setting of `recipe` as one more.
    pub(crate) fn with_recipe(&self, recipe: &Recipe) -> Self {
        Self(self.0.clone().into_iter().chain(recipe.entries()).collect())
    }

    /// A phrase for each fact that is not as in `saved`.
    pub(crate) fn differences(&self, saved: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(saved.0.keys()).collect();
        let changed = names.into_iter().filter(|&name| self.0.get(name) != saved.0.get(name));
        let show =
            |facts: &Self, name: &str| facts.0.get(name).cloned().unwrap_or("not set".into());
        changed
            .map(|name| format!("{name} was {} and is now {}", show(saved, name), show(self, name)))
            .collect()
    }

    /// A number that is equal for equal fingerprints.
    pub(crate) fn digest(&self) -> u32 {
        crc32fast::hash(format!("{:?}", self.0).as_bytes())
    }
}

/// Covers names, sizes, stamps and labels, but not folders, so that a dataset may move.
fn describe(source: &dyn Source) -> String {
    let mut digest = crc32fast::Hasher::new();
    let mut labels = 0;
    for index in 0..source.len() {
        let name = source.name(index);
        let size = source.size(index);
        digest.update(Path::new(&name).file_name().unwrap_or_default().as_encoded_bytes());
        digest.update([size.width, size.height].map(u32::to_le_bytes).as_flattened());
        digest.update(&source.stamp(index).to_le_bytes());
        for label in source.annotations(index) {
            digest.update(<[f64; 4]>::from(label.bounds).map(f64::to_le_bytes).as_flattened());
            digest.update(&(label.class_id as u64 * 2 + u64::from(label.crowd)).to_le_bytes());
            labels += 1;
        }
    }
    format!("{} pictures with {labels} boxes (digest {:08x})", source.len(), digest.finalize())
}
