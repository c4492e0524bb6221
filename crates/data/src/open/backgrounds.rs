//! Finding the seeming backgrounds that are labelled after all, in files that were not read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;

use crate::layout::namesakes::Namesakes;
use crate::layout::pairing::Pairing;
use crate::layout::text_files::{looks_like_labels, picture_names};
use crate::layout::tree::folder_of;
use crate::layout::words::{are_nested, split_of, split_of_file};
use crate::text::start_of;
use crate::{Format, limits};

/// A picture, and a file that labels it.
pub(super) struct Labelled {
    pub(super) picture: PathBuf,
    pub(super) file: PathBuf,
    /// `None` if the file is not understood.
    pub(super) format: Option<Format>,
}

/// Those of `backgrounds` that one of the `unread` files labels. `pictures` are all of the
/// dataset's, which is in `root` and in `format`.
pub(super) fn labelled_elsewhere(
    backgrounds: &HashSet<&Path>,
    pictures: &[PathBuf],
    unread: &[PathBuf],
    root: &Path,
    format: Format,
) -> Vec<Labelled> {
    let mut by_extension: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in unread {
        by_extension.entry(file.extension()).or_default().push(file.clone());
    }
    let mut found = Vec::new();
    let mut listings = Vec::new();
    for files in by_extension.values() {
        // Pairing knows the extensions of the formats that are read, and no others.
        let as_text: Vec<_> = files.iter().map(|file| file.with_extension("txt")).collect();
        let pairing = Pairing::new(pictures, &as_text, &[root], |_| None);
        for (picture, label) in pairing.pictures.iter().zip(&pairing.label_of) {
            let Some(label) = *label else { continue };
            let label_folder = pairing.labels[label].folder;
            if backgrounds.contains(picture.path) && are_nested(picture.folder, label_folder) {
                found.extend(own_file(picture.path, &files[label], format));
            }
        }
        let unpaired = files.iter().zip(&pairing.used).filter(|(_, is_used)| !**is_used);
        listings.extend(unpaired.map(|(file, _)| file));
    }

    let listed: Vec<_> =
        listings.into_par_iter().filter_map(|file| listing(file, format)).collect();
    if !listed.is_empty() {
        let namesakes = Namesakes::new(pictures.iter().map(PathBuf::as_path));
        for Listing { file, format, names } in listed {
            let split = split_of_file(root, file);
            for picture in
                names.iter().flat_map(|name| namesakes.closest(name)).map(|&at| &pictures[at])
            {
                let own_split = folder_of(picture).strip_prefix(root).ok().and_then(split_of);
                if backgrounds.contains(&**picture)
                    && split.zip(own_split).is_none_or(|(a, b)| a == b)
                {
                    found.push(Labelled { picture: picture.clone(), file: file.clone(), format });
                }
            }
        }
    }
    found.sort_by(|a, b| a.picture.cmp(&b.picture));
    found.dedup_by(|a, b| a.picture == b.picture);
    found
}

/// A file that names the pictures that it labels.
struct Listing<'a> {
    file: &'a PathBuf,
    format: Option<Format>,
    names: Vec<String>,
}

/// `None` unless `file` is a listing in another format than the dataset's own.
fn listing(file: &PathBuf, own_format: Format) -> Option<Listing<'_>> {
    let start = start_of(file);
    let format = Format::of_file(file, &start);
    let names = match format {
        Some(format) if format != own_format && format.reader().names_pictures() => {
            format.reader().labelled_pictures(file)
        }
        None if looks_like_labels(file, &start) => {
            let text = gridsight_files::read_text(file, limits::LISTING_BYTES).ok()?;
            picture_names(&text).map(String::from).collect()
        }
        _ => return None,
    };
    Some(Listing { file, format, names })
}

/// Looks into `file`, which is named after `picture`.
fn own_file(picture: &Path, file: &Path, own_format: Format) -> Option<Labelled> {
    let start = start_of(file);
    let format = Format::of_file(file, &start);
    let has_labels = match format {
        Some(format) => format != own_format && !format.reader().labelled_pictures(file).is_empty(),
        None => looks_like_labels(file, &start),
    };
    has_labels.then(|| Labelled { picture: picture.into(), file: file.into(), format })
}
