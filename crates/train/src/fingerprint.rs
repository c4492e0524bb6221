//! What a resumed run must share with the saved one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gridsight_loader::Source;
use serde::{Deserialize, Serialize};

use crate::Recipe;

/// Named facts about a run's data and settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub(crate) fn new(
        recipe: &Recipe,
        precision: &str,
        train: &dyn Source,
        validation: &dyn Source,
    ) -> Self {
        let mut facts = recipe.entries();
        facts.insert("precision".into(), precision.into());
        facts.insert("the list of classes".into(), format!("{:?}", train.classes()));
        facts.insert("the training set".into(), describe(train));
        facts.insert("the validation set".into(), describe(validation));
        Self(facts)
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
    let (mut digest, mut labels) = (crc32fast::Hasher::new(), 0);
    for index in 0..source.len() {
        let (name, size) = (source.name(index), source.size(index));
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
