//! The `runs/train-N` folders, for a run that is given none.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use gridsight::data::Dataset;

const RUNS: &str = "runs";

/// `runs`, or from inside one of `datasets` the `runs` beside that.
pub(super) fn runs_folder(datasets: &[Dataset]) -> io::Result<PathBuf> {
    let here = Path::new(".").canonicalize()?;
    for dataset in datasets {
        let root = dataset.root.canonicalize()?;
        if here.starts_with(&root) {
            return Ok(root.with_file_name(RUNS));
        }
    }
    Ok(RUNS.into())
}

/// The latest run in `runs`, or the first if there is none yet.
pub(super) fn latest(runs: &Path) -> PathBuf {
    numbered(runs, latest_number(runs).max(1))
}

/// The latest run under the working folder, which is found without opening a dataset.
pub(super) fn latest_here() -> Option<PathBuf> {
    Some(latest(Path::new(RUNS))).filter(|folder| folder.exists())
}

/// A folder that was made for this run alone. It is removed again if the run leaves it empty.
pub(super) struct NewFolder {
    pub(super) path: PathBuf,
    made_runs: bool,
}

impl NewFolder {
    /// Making the folder is what claims its number, so runs that start together each get their own.
    pub(super) fn make(runs: &Path) -> anyhow::Result<Self> {
        let made_runs = !runs.exists();
        let mut number = latest_number(runs);
        loop {
            number = number.checked_add(1).context("no number is left for a run; give --out")?;
            let path = numbered(runs, number);
            match fs::create_dir_all(runs).and_then(|()| fs::create_dir(&path)) {
                Ok(()) => return Ok(Self { path, made_runs }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && runs.is_dir() => {}
                Err(error) => return Err(error).context(format!("cannot make {}", path.display())),
            }
        }
    }
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        if fs::remove_dir(&self.path).is_ok()
            && self.made_runs
            && let Some(runs) = self.path.parent()
        {
            fs::remove_dir(runs).ok();
        }
    }
}

fn numbered(runs: &Path, number: u64) -> PathBuf {
    runs.join(format!("train-{number}"))
}

/// 0 if there is no run.
fn latest_number(runs: &Path) -> u64 {
    let entries = runs.read_dir().into_iter().flatten().flatten();
    let number =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("train-")?.parse().ok();
    entries.filter_map(number).max().unwrap_or(0)
}
