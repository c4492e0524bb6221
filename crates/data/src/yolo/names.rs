//! The names of the classes that YOLO rows give by number.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::manifest::Manifest;
use crate::layout::tree::{by_folder, way_home};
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

/// What the files nearest to the label `files` in `root` say of their classes. labelImg leaves a
/// copy in each folder, which it only lengthens.
pub(crate) fn common(root: &Path, files: &[PathBuf]) -> Result<Manifest, Error> {
    let (mut longest, mut searched) = (Manifest::default(), HashSet::default());
    for (folder, _) in by_folder(files) {
        let inside = folder.ancestors().take_while(|above| above.starts_with(root));
        // From a folder that was searched before, the way leads to a file that has been read.
        let mut way = inside.chain(way_home(root).skip(1)).take_while(|it| searched.insert(*it));
        let Some(found) = way.find_map(described_in).transpose()? else { continue };
        if found.names.iter().zip(&longest.names).any(|(ours, theirs)| ours != theirs) {
            let message = "its class names differ from those of the dataset's other label folders";
            return Err(Error::invalid(folder, None, message));
        }
        if found.names.len() > longest.names.len() {
            longest = found;
        }
    }
    Ok(longest)
}

/// What the `data.yaml` or the file of names in `folder` says, if it has either.
fn described_in(folder: &Path) -> Option<Result<Manifest, Error>> {
    let manifests = ["data.yaml", "dataset.yaml", "data.yml"].map(|name| folder.join(name));
    if let Some(file) = manifests.iter().find(|file| file.is_file()) {
        return Some(Manifest::open(file));
    }
    let file = file_in(folder).or_else(|| only_names_file(folder))?;
    Some(read(&file).map(|names| Manifest { names: numbered(names), ..Manifest::default() }))
}

fn only_names_file(folder: &Path) -> Option<PathBuf> {
    let files = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let mut files = files.filter(|name| {
        has_extension(name.as_ref(), &["names"]) && !name.as_encoded_bytes().starts_with(b".")
    });
    files.next().filter(|_| files.next().is_none()).map(|name| folder.join(name))
}
