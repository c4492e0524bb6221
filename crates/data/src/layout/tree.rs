//! The files under a folder.

use std::fs;
use std::path::{Path, PathBuf};

use gridsight_files::has_extension;

use super::words::is_structural;
use crate::{Error, limits};

/// Files by kind, each list in a fixed order. Hidden files and archivers' leftovers are skipped.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(crate) pictures: Vec<PathBuf>,
    /// Labels, lists and settings.
    pub(crate) texts: Vec<PathBuf>,
    /// What is named like a picture or labels but cannot be read: another format, or a pipe.
    pub(crate) unreadable: Vec<PathBuf>,
}

const TEXT_EXTENSIONS: [&str; 20] = [
    "txt", "xml", "json", "yaml", "yml", "data", "names", "labels", "csv", "tsv", "jsonl",
    "ndjson", "geojson", "manifest", "label", "ann", "gt", "pts", "idl", "odgt",
];
/// The binary files in which other tools keep labels.
const BINARY_LABEL_EXTENSIONS: [&str; 7] =
    ["xlsx", "xls", "ods", "mat", "tfrecord", "record", "parquet"];

impl Tree {
    pub(crate) fn scan(folder: &Path) -> Result<Self, Error> {
        Self::scan_where(folder, |_| true)
    }

    /// Enters only those of `folder`'s own subfolders that belong to a dataset's layout, for
    /// looking around a folder that the user did not name.
    pub(crate) fn scan_layout(folder: &Path) -> Result<Self, Error> {
        Self::scan_where(folder, |child| is_structural(&name_of(child)))
    }

    /// Only `folder`'s own files.
    pub(crate) fn scan_flat(folder: &Path) -> Result<Self, Error> {
        Self::scan_where(folder, |_| false)
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.pictures.extend(other.pictures);
        self.texts.extend(other.texts);
        self.unreadable.extend(other.unreadable);
    }

    fn scan_where(folder: &Path, enter: impl Fn(&Path) -> bool) -> Result<Self, Error> {
        let mut tree = Self::default();
        let real = folder.canonicalize().map_err(|cause| Error::reading(folder, cause))?;
        let mut level = vec![(folder.to_path_buf(), vec![real])];
        let mut visited = 0;
        for depth in 0..=limits::FOLDER_DEPTH {
            let mut next = Vec::new();
            for (current, trail) in level {
                let (files, folders) = list(&current)?;
                visited += files.pictures.len() + files.texts.len() + folders.len();
                tree.extend(files);
                for child in folders.into_iter().filter(|child| depth > 0 || enter(child)) {
                    // A link to a folder on the way here would repeat everything.
                    let real = child.canonicalize().map_err(|it| Error::reading(&child, it))?;
                    if !trail.iter().any(|passed| passed.starts_with(&real)) {
                        next.push((child, [&trail[..], &[real]].concat()));
                    }
                }
            }
            if visited > limits::FILES {
                return Err(Error::too_many(folder, "files", limits::FILES));
            }
            if next.is_empty() {
                return Ok(tree);
            }
            level = next;
        }
        Err(Error::too_many(folder, "levels of folders", limits::FOLDER_DEPTH))
    }
}

/// A folder's own files and subfolders.
fn list(folder: &Path) -> Result<(Tree, Vec<PathBuf>), Error> {
    let failed = |cause| Error::reading(folder, cause);
    let mut files = Tree::default();
    let mut folders = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let path = entry.path();
        if is_clutter(&name_of(&path)) {
            continue;
        }
        let mut kind = entry.file_type().map_err(failed)?;
        if kind.is_symlink() {
            // A broken link stays a link, and is reported when it is read.
            kind = path.metadata().map_or(kind, |target| target.file_type());
        }
        let list = if kind.is_dir() {
            &mut folders
        } else if has_extension(&path, &TEXT_EXTENSIONS) {
            &mut files.texts
        } else if gridsight_image::is_picture_name(&path) {
            &mut files.pictures
        } else if is_unsupported(&path) {
            &mut files.unreadable
        } else {
            continue;
        };
        // Opening a named pipe would wait for ever.
        let is_special = !(kind.is_dir() || kind.is_file() || kind.is_symlink());
        if is_special { files.unreadable.push(path) } else { list.push(path) }
    }
    for paths in [&mut files.pictures, &mut files.texts, &mut files.unreadable, &mut folders] {
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    }
    Ok((files, folders))
}

fn is_unsupported(file: &Path) -> bool {
    gridsight_image::is_unsupported_picture_name(file)
        || has_extension(file, &BINARY_LABEL_EXTENSIONS)
}

fn is_clutter(name: &str) -> bool {
    name.starts_with('.') || ["__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN"].contains(&name)
}

/// The folders directly inside `folder`; none if it cannot be read.
pub(crate) fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.retain(|path| path.is_dir() && !is_clutter(&name_of(path)));
    folders.sort();
    folders
}

pub(crate) fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// `folder`, and each folder above it for as long as the names are a layout's: the last is the
/// dataset's own. `pets/train/images` gives itself, `pets/train` and `pets`.
pub(crate) fn layout_ancestors(folder: &Path) -> impl Iterator<Item = &Path> {
    let inner = folder.ancestors().take(3).take_while(|above| is_structural(&name_of(above)));
    folder.ancestors().take(inner.count() + 1)
}

/// Runs of files that share a folder.
pub(crate) fn by_folder(files: &[PathBuf]) -> impl Iterator<Item = (&Path, &[PathBuf])> {
    let runs = files.chunk_by(|a, b| folder_of(a).as_os_str() == folder_of(b).as_os_str());
    runs.map(|run| (folder_of(&run[0]), run))
}
