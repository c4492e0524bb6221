//! Making folders whole or not at all, and copying them cheaply.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A hidden neighbour of `path`, such as `.bccd.partial`.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{suffix}", path.file_name().unwrap_or_default().display()))
}

/// Makes `folder` unless it exists, by having `fill` fill a draft that then takes its name.
///
/// An interrupted run leaves only the draft, which the next one removes. Runs at the same time
/// take turns.
pub(crate) fn make_once(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let failed = || format!("cannot make {}", folder.display());
    let parent = folder.parent().with_context(failed)?;
    fs::create_dir_all(parent).with_context(failed)?;
    let turn = File::open(parent).with_context(failed)?;
    // Some network file systems cannot lock, which matters only if two runs meet.
    let _ = turn.lock();
    if folder.exists() {
        return Ok(());
    }
    let draft = beside(folder, "partial");
    remove(&draft)?;
    fs::create_dir(&draft).with_context(failed)?;
    let made = fill(&draft).and_then(|()| fs::rename(&draft, folder).with_context(failed));
    remove(&draft).and(made)
}

/// Removes `folder` and all in it, if it exists.
pub(crate) fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

/// The paths in `folder`, sorted; none if it does not exist.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Copies a file, or a folder with those of its entries whose names `keep` accepts.
/// Files become hard links where that is possible, which take no space and outlive the original.
pub(crate) fn copy(from: &Path, to: &Path, keep: &dyn Fn(&str) -> bool) -> Result<()> {
    if from.is_dir() {
        for path in entries(from) {
            let name = path.file_name().unwrap_or_default();
            if keep(&name.to_string_lossy()) {
                copy(&path, &to.join(name), keep)?;
            }
        }
        return Ok(());
    }
    let copy_file = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::hard_link(from.canonicalize()?, to).or_else(|_| fs::copy(from, to).map(drop))
    };
    copy_file().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_made_whole_and_once() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("made");
        let failing = make_once(&folder, |draft| {
            fs::write(draft.join("half"), "")?;
            anyhow::bail!("no more")
        });
        assert_eq!(failing.unwrap_err().to_string(), "no more");
        assert!(entries(parent.path()).is_empty());

        fs::create_dir_all(beside(&folder, "partial").join("left by an interrupted run")).unwrap();
        make_once(&folder, |draft| Ok(fs::write(draft.join("whole"), "")?)).unwrap();
        make_once(&folder, |_| anyhow::bail!("made again")).unwrap();
        assert_eq!(entries(&folder), [folder.join("whole")]);
        assert_eq!(entries(parent.path()), [folder]);
    }
}
