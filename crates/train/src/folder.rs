//! A run's folder, and the names of its files.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub(crate) const BEST: &str = "best.safetensors";
pub(crate) const LAST: &str = "last.safetensors";
pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";
pub(crate) const RECIPE: &str = "recipe.toml";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const METRICS: &str = "metrics.csv";

/// The files that only a run that has learned something leaves.
pub(crate) const RESULTS: [&str; 4] = [BEST, LAST, REPORT, METRICS];

/// Whether `folder` has a file of any of these `names`.
pub(crate) fn has_any(folder: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

/// An output folder that this process alone writes to.
pub(crate) struct Folder {
    path: PathBuf,
    /// The folders that were made for it, innermost first.
    made: Vec<PathBuf>,
    /// The system lets go of it when the process ends, however it ends.
    _lock: File,
}

impl Folder {
    /// Makes and locks the folder. Look at what it holds only afterwards, since until then another
    /// run may be filling it.
    pub(crate) fn claim(path: &Path) -> Result<Self> {
        let made = path.ancestors().take_while(|it| !it.exists()).map(PathBuf::from).collect();
        let failed = |cause| gridsight_files::Error::Write { path: path.into(), cause };
        let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(failed)?;
        // Some network file systems have no locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::FolderInUse(path.into()));
        }
        gridsight_files::remove_drafts(path);
        Ok(Self { path: path.into(), made, _lock: lock })
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

impl Drop for Folder {
    /// A run that wrote nothing leaves no folder. One that is not empty stays.
    fn drop(&mut self) {
        for folder in &self.made {
            fs::remove_dir(folder).ok();
        }
    }
}
