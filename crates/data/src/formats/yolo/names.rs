//! The names of the classes that YOLO rows give by number.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use gridsight_files::has_extension;

use super::manifest::Manifest;
use crate::classes::reordered;
use crate::layout::text_files::{name_files_in, read_names};
use crate::layout::tree::{by_folder, layout_ancestors};
use crate::reading::log::Log;
use crate::{Error, Problem, ProblemKind};

/// What the files nearest to the label `files` in `root` say of their classes. labelImg leaves a
/// copy in each folder, which it only lengthens.
pub(super) fn nearest(root: &Path, files: &[PathBuf]) -> Result<Manifest, Error> {
    let mut longest = Manifest::default();
    let mut searched = HashSet::default();
    for (folder, _) in by_folder(files) {
        let inside = folder.ancestors().take_while(|above| above.starts_with(root));
        // From a folder that was searched before, the way leads to a file that has been read.
        let mut way =
            inside.chain(layout_ancestors(root).skip(1)).take_while(|it| searched.insert(*it));
        let Some(found) = way.find_map(described_in).transpose()? else { continue };
        if found.names.iter().zip(&longest.names).any(|(ours, theirs)| ours != theirs) {
            let other = longest.names_source().display();
            let message = format!("its classes, or their order, differ from those in {other}");
            return Err(Error::invalid(found.names_source(), None, message));
        }
        if found.names.len() > longest.names.len() {
            longest = found;
        }
    }
    Ok(longest)
}

/// Reports each file of names around the label `files` that orders the classes otherwise than
/// `used` does. The rows may well have been written by that order.
pub(super) fn report_other_orders(used: &Manifest, root: &Path, files: &[PathBuf], log: &mut Log) {
    let above = by_folder(files)
        .flat_map(|(folder, _)| folder.ancestors().take_while(|it| it.starts_with(root)));
    let mut searched = HashSet::default();
    let mut lists: Vec<_> =
        above.filter(|folder| searched.insert(*folder)).flat_map(name_files_in).collect();
    if has_extension(used.names_source(), &["yaml", "yml"]) {
        lists.extend(only_names_file(root).filter(|file| !lists.contains(file)));
    }
    for file in lists {
        let theirs = read_names(&file).unwrap_or_default();
        let ours = used.names.values().map(String::as_str);
        if let Some([first, second]) = reordered(ours, theirs.iter().map(String::as_str)) {
            let message = format!(
                "it has {first} before {second}, but the classes are in the order of {}; the \
                 boxes have the wrong classes if they were written by this file's order",
                used.names_source().display()
            );
            log.problems.push(Problem::new(ProblemKind::ClassName, &file, message));
        }
        log.files.push(file);
    }
}

/// What the `data.yaml` or the file of names in `folder` says, if it has either.
fn described_in(folder: &Path) -> Option<Result<Manifest, Error>> {
    let manifests = ["data.yaml", "dataset.yaml", "data.yml"].map(|name| folder.join(name));
    if let Some(file) = manifests.iter().find(|file| file.is_file()) {
        return Some(Manifest::open(file));
    }
    let file = name_files_in(folder).next().or_else(|| only_names_file(folder))?;
    Some(Manifest::of_names(file))
}

fn only_names_file(folder: &Path) -> Option<PathBuf> {
    let files = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let mut files = files.filter(|name| {
        has_extension(name.as_ref(), &["names"]) && !name.as_encoded_bytes().starts_with(b".")
    });
    match (files.next(), files.next()) {
        (Some(only), None) => Some(folder.join(only)),
        _ => None,
    }
}
