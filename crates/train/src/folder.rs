//! The files that a run leaves.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use gridsight_files::Durability;

use crate::Epoch;
use crate::error::{Error, Result};

pub(crate) const BEST: &str = "best.safetensors";
pub(crate) const LAST: &str = "last.safetensors";
pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";
pub(crate) const RECIPE: &str = "recipe.toml";
pub(crate) const REPORT: &str = "report.html";
const METRICS: &str = "metrics.csv";

/// An output folder that this process alone writes to.
pub(crate) struct Folder {
    path: PathBuf,
    /// The system lets go of it when the process ends, however it ends.
    _lock: File,
}

impl Folder {
    /// Fails if a new run would write over anything in `path`.
    pub(crate) fn check_unused(path: &Path) -> Result<()> {
        let names = [BEST, LAST, CHECKPOINT, RECIPE, REPORT, METRICS];
        match names.iter().any(|name| path.join(name).exists()) {
            true => Err(Error::EarlierRun(path.into())),
            false => Ok(()),
        }
    }

    pub(crate) fn claim(path: &Path) -> Result<Self> {
        let failed = |cause| gridsight_files::Error::Write { path: path.into(), cause };
        let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(failed)?;
        // Some network file systems have no locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::FolderInUse(path.into()));
        }
        gridsight_files::remove_drafts(path);
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub(crate) fn write_metrics(&self, epochs: &[Epoch]) -> Result<()> {
        Ok(gridsight_files::write_with(&self.file(METRICS), Durability::Cached, |file| {
            let mut table = csv::Writer::from_writer(file);
            let losses = ["box", "object", "no_object", "class"].map(|name| format!("{name}_loss"));
            let first = ["epoch", "seconds", "learning_rate"].map(String::from);
            let last = ["AP", "AP50", "images_per_second", "data_wait"].map(String::from);
            table.write_record(first.iter().chain(&losses).chain(&last))?;
            for epoch in epochs {
                let brief = |number: f64| number as f32;
                let Epoch { number, seconds, learning_rate, losses, ap, ap50, .. } = *epoch;
                let speed = [epoch.images_per_second, epoch.data_wait].map(brief);
                let scores = [ap, ap50].map(|score| score.map(brief));
                table.serialize((
                    number,
                    [seconds, learning_rate].map(brief),
                    losses.map(brief),
                    scores,
                    speed,
                ))?;
            }
            table.flush()
        })?)
    }
}
