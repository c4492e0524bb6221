//! Recognising the datasets among a folder's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::tree::{Tree, by_folder, folder_of, name_of};
use super::words::{has_extension, is_structural, loose_name_of, names_labels};
use crate::text::start_of;
use crate::yolo::{names, rows};
use crate::{Format, coco};

/// One dataset's label files.
#[derive(Debug, Clone)]
pub(crate) enum Source {
    /// A `data.yaml` or Darknet `.data`.
    Manifest(PathBuf),
    /// Label files in `format`, and the folder whose layout they are part of.
    Files { format: Format, root: PathBuf, files: Vec<PathBuf> },
}

impl Source {
    pub(crate) fn format(&self) -> Format {
        match self {
            Self::Manifest(_) => Format::Yolo,
            Self::Files { format, .. } => *format,
        }
    }

    /// A path that opens this dataset and none of the others among `all`.
    pub(crate) fn path(&self, all: &[Self]) -> &Path {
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
            [file] if format == Format::Coco => file,
            _ if all.iter().filter(is_in_root).count() == 1 => root,
            _ => files[0].ancestors().skip(1).find(holds_all).unwrap_or(root),
        }
    }
}

/// How many of a folder's files are looked into to tell whether they are labels.
const SAMPLED: usize = 8;

/// Every dataset in `tree`, which was scanned from `base`.
pub(crate) fn discover(base: &Path, tree: &Tree) -> Vec<Source> {
    let manifests: Vec<_> = tree.texts.iter().filter(|file| is_manifest(file)).collect();
    let mut groups: BTreeMap<(Format, PathBuf), Vec<PathBuf>> = BTreeMap::new();
    for (folder, files) in by_folder(&tree.texts) {
        let ending = |extension| files.iter().filter(move |it| has_extension(it, &[extension]));
        let mut add = |format, root, files: Vec<&PathBuf>| {
            if !files.is_empty() {
                groups.entry((format, root)).or_default().extend(files.into_iter().cloned());
            }
        };
        let root = root_of(base, folder);
        if ending("xml").take(SAMPLED).any(|file| is_voc(file)) {
            add(Format::Voc, root.clone(), ending("xml").collect());
        }
        add(Format::Coco, root.clone(), coco_files(ending("json")));
        let is_described = manifests.iter().any(|file| folder.starts_with(folder_of(file)));
        let labels: Vec<_> = files.iter().filter(|file| rows::may_be_labels(file)).collect();
        if !is_described && holds_yolo_labels(folder, &labels, tree) {
            add(Format::Yolo, yolo_root(base, root), labels);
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

/// The folder above the first that is part of a layout.
fn root_of(base: &Path, folder: &Path) -> PathBuf {
    let inner = folder.strip_prefix(base).unwrap_or(folder).iter();
    let is_own = |name: &str| !is_structural(name) && !names_labels(name);
    let mut root = base.to_path_buf();
    root.extend(inner.take_while(|name| is_own(&name.to_string_lossy())));
    root
}

/// Folders that share one file of class names are one dataset.
fn yolo_root(base: &Path, root: PathBuf) -> PathBuf {
    let mut above = root.ancestors().take_while(|folder| folder.starts_with(base));
    above.find(|folder| names::file_in(folder).is_some()).unwrap_or(&root).to_path_buf()
}

fn is_voc(file: &Path) -> bool {
    let start = start_of(file);
    start.split("<annotation").skip(1).any(|rest| !rest.starts_with(char::is_alphabetic))
}

fn is_manifest(file: &Path) -> bool {
    let keys: &[&str] = match () {
        () if has_extension(file, &["yaml", "yml"]) => &["names", "nc"],
        () if has_extension(file, &["data"]) => &["names", "classes"],
        () => return false,
    };
    let usual = ["data.yaml", "dataset.yaml", "obj.data"].contains(&&*name_of(file));
    let Ok(text) = gridsight_files::read_text(file, crate::limits::SETTINGS_BYTES) else {
        return usual;
    };
    let has = |keys: &[&str]| {
        let lines = text.split(['\n', '\r']).filter_map(|line| line.split_once([':', '=']));
        lines.into_iter().any(|(key, _)| keys.contains(&key.trim().trim_matches('"')))
    };
    has(keys) && has(&["train", "Train", "val", "valid", "Validation", "test"])
}

fn coco_files<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<&'a PathBuf> {
    const OTHER_TASKS: [&str; 5] =
        ["captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_"];
    const KEYS: [&str; 4] = ["\"images\"", "\"annotations\"", "\"categories\"", "\"licenses\""];
    let is_coco = |file: &&PathBuf| {
        let (name, start) = (name_of(file), start_of(file));
        // A damaged file with such a name must be an error, and not a split that is missed.
        let is_named_so = name.starts_with("instances_") || name.ends_with(".coco.json");
        // Results are a list, and Label Studio's notes.json has categories and nothing else.
        let is_other = start.trim_start().starts_with('[') || name == "notes.json";
        !is_other && (is_named_so || KEYS.iter().any(|key| start.contains(key)))
    };
    let files = files.filter(|file| !OTHER_TASKS.iter().any(|it| name_of(file).starts_with(it)));
    files.filter(is_coco).collect()
}

fn are_distinct_splits(root: &Path, files: &[PathBuf]) -> bool {
    let mut splits: Vec<_> =
        files.iter().map(|file| coco::read::split_of_file(root, file)).collect();
    splits.sort_unstable();
    files.len() == 1 || (splits[0].is_some() && splits.windows(2).all(|pair| pair[0] != pair[1]))
}

fn holds_yolo_labels(folder: &Path, files: &[&PathBuf], tree: &Tree) -> bool {
    if files.is_empty() || folder.iter().any(|name| name == "ImageSets") {
        return false;
    }
    let filled = files.iter().map(|file| start_of(file)).filter(|text| !text.trim().is_empty());
    if filled.take(SAMPLED).any(|text| rows::looks_like_rows(&text)) {
        return true;
    }
    // Labels that are all empty or all malformed still deserve their own error.
    let name = loose_name_of(files[0]);
    let is_in_labels = folder.iter().rev().take(2).any(|it| it.eq_ignore_ascii_case("labels"));
    let is_numeric = start_of(files[0]).starts_with(|c: char| c.is_ascii_digit());
    (is_in_labels || is_numeric)
        && tree.pictures.iter().any(|picture| loose_name_of(picture) == name)
}
