//! The names of the classes that YOLO rows give by number.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::manifest::Manifest;
use crate::layout::tree::way_home;
use crate::layout::words::has_extension;
use crate::text::lines;
use crate::{Error, limits};

/// Class names by number. There may be gaps.
pub(crate) type Names = BTreeMap<usize, String>;

/// Files that hold one name a line, by the tools that write them. Any `.names` file does too.
pub(crate) const FILE_NAMES: [&str; 6] = [
    "classes.txt",
    "obj.names",
    "classes.names",
    "_darknet.labels",
    "labels.txt",
    "label_list.txt",
];

/// The file of names in `folder` itself.
pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub(crate) fn read(file: &Path) -> Result<Vec<String>, Error> {
    let text = gridsight_files::read_text(file, limits::SETTINGS_BYTES)?;
    Ok(lines(&text).map(|(_, name)| name.into()).collect())
}

pub(crate) fn numbered(names: impl IntoIterator<Item = String>) -> Names {
    names.into_iter().enumerate().collect()
}

/// What the nearest file at or above the labels in `folder` says of their classes.
pub(crate) fn nearest(root: &Path, folder: &Path) -> Result<Manifest, Error> {
    let inside = folder.ancestors().take_while(|above| above.starts_with(root));
    for above in inside.chain(way_home(root).skip(1)) {
        let described = ["data.yaml", "dataset.yaml", "data.yml"].map(|name| above.join(name));
        if let Some(file) = described.iter().find(|file| file.is_file()) {
            return Manifest::open(file);
        }
        if let Some(file) = file_in(above).or_else(|| only_names_file(above)) {
            return Ok(Manifest { names: numbered(read(&file)?), ..Manifest::default() });
        }
    }
    Ok(Manifest::default())
}

fn only_names_file(folder: &Path) -> Option<PathBuf> {
    let files = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let mut files = files.filter(|name| {
        has_extension(name.as_ref(), &["names"]) && !name.as_encoded_bytes().starts_with(b".")
    });
    files.next().filter(|_| files.next().is_none()).map(|name| folder.join(name))
}
