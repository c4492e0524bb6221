//! Recognising the datasets among a folder's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use gridsight_files::has_extension;

use crate::Format;
use crate::formats::yolo::manifest::is_manifest;
use crate::layout::text_files::{has_words_in_rows, looks_like_rows, may_be_rows, name_files_in};
use crate::layout::tree::{Tree, by_folder, folder_of};
use crate::layout::words::{is_structural, loose_name_of, names_labels, split_of_file};
use crate::reading::reader::Method;
use crate::text::start_of;

/// One dataset's label files.
#[derive(Debug, Clone)]
pub(super) enum Source {
    /// A `data.yaml` or Darknet `.data`.
    Manifest(PathBuf),
    /// Label files in `format`, and the folder whose layout they are part of.
    Files { format: Format, root: PathBuf, files: Vec<PathBuf> },
}

impl Source {
    pub(super) fn format(&self) -> Format {
        match self {
            Self::Manifest(_) => Format::Yolo,
            Self::Files { format, .. } => *format,
        }
    }

    /// The folder whose layout it is.
    pub(super) fn root(&self) -> &Path {
        match self {
            Self::Manifest(file) => folder_of(file),
            Self::Files { root, .. } => root,
        }
    }

    /// A path that opens this dataset and none of the others among `all`.
    pub(super) fn path(&self, all: &[Self]) -> &Path {
        let (format, root, files) = match self {
            Self::Manifest(path) => return path,
            Self::Files { format, root, files } => (*format, root, files),
        };
        let is_in_root = |source: &&Self| match source {
            Self::Manifest(file) => file.starts_with(root),
            Self::Files { files, .. } => files[0].starts_with(root),
        };
        let holds_all = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
        match &files[..] {
            [file] if format.reader().names_pictures() => file,
            _ if all.iter().filter(is_in_root).count() == 1 => root,
            _ => files[0].ancestors().skip(1).find(holds_all).unwrap_or(root),
        }
    }
}

/// How many of a folder's files are looked into to tell whether they are labels.
const SAMPLED: usize = 8;
/// Among more XML or text files than this, none is expected to label all the pictures.
const MANY: usize = 64;

/// Every dataset in `tree`, which was scanned from `base`.
pub(super) fn discover(base: &Path, tree: &Tree) -> Vec<Source> {
    let manifests: Vec<_> = tree.texts.iter().filter(|file| is_manifest(file)).collect();
    let mut groups: BTreeMap<(Format, PathBuf), Vec<PathBuf>> = BTreeMap::new();
    for (folder, files) in by_folder(&tree.texts) {
        let root = root_of(base, folder);
        let is_described = manifests.iter().any(|file| folder.starts_with(folder_of(file)));
        for (format, files) in sort_by_format(folder, files, is_described, &tree.pictures) {
            let root = if format == Format::Yolo { yolo_root(base, &root) } else { &root };
            groups.entry((format, root.into())).or_default().extend(files.into_iter().cloned());
        }
    }

    let mut sources: Vec<_> = manifests.into_iter().cloned().map(Source::Manifest).collect();
    for ((format, root), files) in groups {
        if format == Format::Coco && !are_distinct_splits(&root, &files) {
            let alone = |file| Source::Files { format, root: root.clone(), files: vec![file] };
            sources.extend(files.into_iter().map(alone));
        } else {
            sources.push(Source::Files { format, root, files });
        }
    }
    sources
}

/// The label files among the `files` of one folder. Where there is one for each picture, a few
/// speak for all. `is_described` tells whether a manifest will see to any YOLO rows.
fn sort_by_format<'a>(
    folder: &Path,
    files: &'a [PathBuf],
    is_described: bool,
    pictures: &[PathBuf],
) -> BTreeMap<Format, Vec<&'a PathBuf>> {
    let ending = |extensions: &'static [&str]| {
        files.iter().filter(move |file| has_extension(file, extensions))
    };
    let mut sorted: BTreeMap<Format, Vec<_>> = BTreeMap::new();
    let mut candidates: Vec<_> = ending(&["json", "csv", "tsv"]).collect();
    for extension in [&["xml"], &["txt"]] {
        if ending(extension).nth(MANY).is_none() {
            candidates.extend(ending(extension));
        }
    }
    for file in candidates {
        let format = Format::of_file(file, &start_of(file));
        if let Some(format) = format.filter(|format| format.reader().names_pictures()) {
            sorted.entry(format).or_default().push(file);
        }
    }
    let listings: HashSet<_> = sorted.values().flatten().map(|file| file.as_os_str()).collect();
    let rest = |extensions| ending(extensions).filter(|file| !listings.contains(file.as_os_str()));

    for format in Format::all() {
        let reader = format.reader();
        if matches!(reader.method, Method::PerPicture { .. })
            && rest(reader.extensions)
                .take(SAMPLED)
                .any(|file| reader.recognises(file, &start_of(file)))
        {
            sorted.insert(format, rest(reader.extensions).collect());
        }
    }
    if !is_described {
        let rows: Vec<_> = rest(&["txt"]).filter(|file| may_be_rows(file)).collect();
        if holds_yolo_labels(folder, &rows, pictures) {
            sorted.insert(Format::Yolo, rows);
        }
    }
    sorted
}

/// The folder above the first that is part of a layout.
fn root_of(base: &Path, folder: &Path) -> PathBuf {
    let inner = folder.strip_prefix(base).unwrap_or(folder).iter();
    let is_own = |name: &str| !is_structural(name) && !names_labels(name);
    let mut root = base.to_path_buf();
    root.extend(inner.take_while(|name| is_own(&name.to_string_lossy())));
    root
}

/// Folders that share one file of class names are one dataset.
fn yolo_root<'a>(base: &Path, root: &'a Path) -> &'a Path {
    let mut above = root.ancestors().take_while(|folder| folder.starts_with(base));
    above.find(|folder| name_files_in(folder).next().is_some()).unwrap_or(root)
}

fn are_distinct_splits(root: &Path, files: &[PathBuf]) -> bool {
    let mut splits: Vec<_> = files.iter().map(|file| split_of_file(root, file)).collect();
    splits.sort_unstable();
    files.len() == 1 || (splits[0].is_some() && splits.windows(2).all(|pair| pair[0] != pair[1]))
}

fn holds_yolo_labels(folder: &Path, files: &[&PathBuf], pictures: &[PathBuf]) -> bool {
    if files.is_empty() || folder.iter().any(|name| name == "ImageSets") {
        return false;
    }
    let filled = files.iter().map(|file| start_of(file)).filter(|text| !text.trim().is_empty());
    let texts: Vec<_> = filled.take(SAMPLED).collect();
    if texts.iter().any(|text| Format::Yolo.reader().recognises(files[0], text)) {
        return true;
    }
    if !texts.is_empty() && texts.iter().all(|text| has_words_in_rows(text)) {
        return false;
    }
    // Labels that are all empty or all malformed still deserve their own error.
    let is_in_labels = folder.iter().rev().take(2).any(|it| it.eq_ignore_ascii_case("labels"));
    let is_numeric =
        |text: &String| looks_like_rows(text) || text.starts_with(|c: char| c.is_ascii_digit());
    if !is_in_labels && !texts.iter().any(is_numeric) {
        return false;
    }
    let names: Vec<_> = files.iter().take(SAMPLED).map(|file| loose_name_of(file)).collect();
    pictures.iter().any(|picture| names.contains(&loose_name_of(picture)))
}
