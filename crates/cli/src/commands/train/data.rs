//! The pictures that the flags ask for.

use std::path::{Path, PathBuf};

use anyhow::Context;
use gridsight::data::{Dataset, OpenOptions};
use gridsight::files;
use serde::{Deserialize, Serialize};

use super::Args;
use crate::Usage;

/// The file in a run's folder that holds its [`DataFlags`], if it was given any.
const FILE: &str = "data.json";
const LARGEST_FILE: u64 = 1 << 20;

/// How to read the datasets. A run keeps these, so that `--resume` needs none of them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DataFlags {
    images: Option<PathBuf>,
    labels: Option<String>,
    train_split: Option<String>,
    val_split: Option<String>,
}

impl DataFlags {
    pub(super) fn given(args: &Args) -> Result<Self, Usage> {
        if args.data.images.is_some() && !args.more_data.is_empty() {
            return Err(Usage("--images goes with a single dataset".into()));
        }
        Ok(Self {
            images: args.data.images.clone(),
            labels: args.data.labels.map(|format| format.to_string()),
            train_split: args.train_split.clone(),
            val_split: args.val_split.clone(),
        })
    }

    /// These flags, and for any that were not given, those of the run in `folder`.
    pub(super) fn or_saved_in(self, folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(self);
        }
        let saved: Self = serde_json::from_slice(&files::read(&path, LARGEST_FILE)?)
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self {
            images: self.images.or(saved.images),
            labels: self.labels.or(saved.labels),
            train_split: self.train_split.or(saved.train_split),
            val_split: self.val_split.or(saved.val_split),
        })
    }

    pub(super) fn save_in(mut self, folder: &Path) -> anyhow::Result<()> {
        if self == Self::default() && !folder.join(FILE).exists() {
            return Ok(());
        }
        // The run may be resumed from another working folder.
        self.images = self.images.map(std::path::absolute).transpose()?;
        Ok(files::write(&folder.join(FILE), serde_json::to_vec_pretty(&self)?)?)
    }

    /// Opens each dataset of `args`, with the asked splits as its `train` and `val`.
    pub(super) fn open(&self, args: &Args) -> anyhow::Result<Vec<Dataset>> {
        let mut options = OpenOptions::default();
        options.images = self.images.clone();
        options.format = self.labels.as_deref().map(str::parse).transpose()?;
        let open = |path: &PathBuf| {
            let mut dataset = Dataset::open(path, &options)?;
            self.choose_splits(&mut dataset).with_context(|| path.display().to_string())?;
            Ok(dataset)
        };
        [&args.data.data].into_iter().chain(&args.more_data).map(open).collect()
    }

    fn choose_splits(&self, dataset: &mut Dataset) -> Result<(), gridsight::data::Error> {
        if let Some(name) = &self.train_split {
            dataset.train_on(name)?;
        }
        if let Some(name) = &self.val_split {
            dataset.validate_on(name)?;
        }
        Ok(())
    }
}
