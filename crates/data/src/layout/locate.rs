//! Following paths that were written on another computer, or from another folder.

use std::path::{Component, Path, PathBuf};

use super::tree::{name_of, subfolders};
use super::words::{LABEL_WORDS, names_pictures, split_folder};

/// Where a written path leads.
pub(crate) struct Located {
    pub(crate) path: PathBuf,
    /// Whether that is not where it says.
    pub(crate) moved: bool,
}

/// A path from any system, with this one's separators.
pub(crate) fn portable(written: &str) -> PathBuf {
    written.trim().replace('\\', "/").into()
}

/// Finds `written` under one of `bases`, dropping as few of its leading folders as possible.
///
/// A split's folder is never dropped, lest `train/images` and `valid/images` become one.
pub(crate) fn locate(written: &Path, bases: &[&Path]) -> Option<Located> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let parts: Vec<_> = written.components().filter(is_name).map(Component::as_os_str).collect();
    let last = parts.len().saturating_sub(1);
    let split = parts.iter().rposition(|part| split_folder(&part.to_string_lossy()).is_some());
    let last = split.filter(|at| at + 3 > last).unwrap_or(last);
    let tail = |skip: usize| {
        let found = bases.iter().find_map(|base| descend(base, &parts[skip..]))?;
        Some(Located { path: found, moved: true })
    };
    let literal = || {
        let path = bases.iter().map(|base| base.join(written)).find(|path| path.exists())?;
        Some(Located { path: tidy(&path), moved: false })
    };
    // Roboflow writes `../train/images` for the folder beside the file, and what is really at
    // that path would be some other dataset's.
    let beside = if written.starts_with("..") && !parts.is_empty() { tail(0) } else { None };
    beside.or_else(literal).or_else(|| (0..=last).find_map(tail))
}

/// `base` and then `parts`, where `val` may stand for `valid` and case does not matter.
fn descend(base: &Path, parts: &[&std::ffi::OsStr]) -> Option<PathBuf> {
    parts.iter().try_fold(base.to_path_buf(), |folder, part| {
        let exact = folder.join(part);
        let name = part.to_string_lossy();
        let is_val = |name: &str| ["val", "valid", "validation"].contains(&name);
        let is_alike = |other: &PathBuf| {
            let other = name_of(other);
            other.eq_ignore_ascii_case(&name) || (is_val(&other) && is_val(&name))
        };
        if exact.exists() { Some(exact) } else { subfolders(&folder).into_iter().find(is_alike) }
    })
}

/// An absolute path without `.` or `..`. Links are kept where possible, because a linked
/// folder's neighbours are those of the link.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let parts: Vec<_> = path.components().collect();
    let after = parts.iter().rposition(|part| *part == Component::ParentDir).map_or(0, |at| at + 1);
    let start: PathBuf = parts[..after].iter().collect();
    let mut tidy = start.canonicalize().unwrap_or(start);
    tidy.extend(&parts[after..]);
    tidy
}

/// The places where the labels of the pictures in `folder` would be, if not beside them.
pub(crate) fn label_folders(folder: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let named = folder.ancestors().take(6).find(|above| names_pictures(&name_of(above)));
    if let Some(pictures) = named {
        let name = name_of(pictures);
        let inner = folder.strip_prefix(pictures).unwrap_or(folder);
        let own = name.replace("images", "labels");
        let names = [own.as_str()].into_iter().chain(LABEL_WORDS).filter(|it| *it != name);
        folders.extend(names.map(|name| tidy(&pictures.with_file_name(name).join(inner))));
    }
    folders.push(folder.join("labels"));
    if let Some(name) = folder.file_name() {
        folders.push(folder.with_file_name("labels").join(name));
    }
    folders
}

/// Those of [`label_folders`] that exist, perhaps as `valid` for `val`.
pub(crate) fn parallel_label_folders(folder: &Path) -> Vec<PathBuf> {
    let existing = |wanted: PathBuf| descend(wanted.parent()?, &[wanted.file_name()?]);
    label_folders(folder).into_iter().filter_map(existing).filter(|found| found.is_dir()).collect()
}
