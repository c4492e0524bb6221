//! The pictures and videos in a folder.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::anyhow;
use gridsight::files::has_extension;
use gridsight::image::is_picture_name;
use gridsight::video::is_video_file;
use walkdir::WalkDir;

use super::source::{Entry, Failure, Source};
use crate::progress::note;

/// Photographs in these formats cannot be decoded, and count as failures. A camera's raw file is
/// only skipped, since a JPEG usually lies beside it.
const UNREADABLE_PHOTOS: [&str; 4] = ["avif", "heic", "heif", "jxl"];
/// The most kinds of skipped file that are named.
const MAX_KINDS: usize = 6;

/// The pictures and videos in `folder` and below it, by name. A note counts all other files.
/// `excluded` is the real path of a folder that is not searched.
pub(super) fn search(folder: &Path, excluded: Option<&Path>) -> Vec<Entry> {
    let mut found = Vec::new();
    let mut skipped = BTreeMap::<String, usize>::new();
    let mut skip = |kind: String| *skipped.entry(kind).or_default() += 1;
    let mut walk =
        WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                if path.is_dir() || is_media(path) {
                    found.push(Entry::Failed(Failure::new(path, anyhow!("{error}"))));
                } else {
                    skip(kind_of(path));
                }
                continue;
            }
        };
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if is_hidden {
            skip("hidden".to_owned());
        }
        if entry.file_type().is_dir() {
            if is_hidden || excluded.is_some_and(|it| path.canonicalize().is_ok_and(|at| at == it))
            {
                walk.skip_current_dir();
            }
        } else if is_hidden {
            continue;
        } else if entry.file_type().is_file() && is_media(path) {
            let name = path.strip_prefix(folder).unwrap_or(path).with_extension("");
            found.push(Entry::File(Source { path: entry.into_path(), name }));
        } else {
            skip(kind_of(path));
        }
    }
    if found.is_empty() {
        let others =
            if skipped.is_empty() { String::new() } else { format!(", only {}", listed(skipped)) };
        let error = anyhow!("{} holds no pictures or videos{others}", folder.display());
        found.push(Entry::Failed(Failure::new(folder, error)));
    } else if !skipped.is_empty() {
        note(format_args!("note: skipped in {}: {}", folder.display(), listed(skipped)));
    }
    found
}

fn is_media(path: &Path) -> bool {
    is_picture_name(path) || has_extension(path, &UNREADABLE_PHOTOS) || is_video_file(path)
}

fn kind_of(path: &Path) -> String {
    match path.extension() {
        Some(extension) => format!(".{}", extension.to_string_lossy().to_lowercase()),
        None => "without an extension".to_owned(),
    }
}

/// `12 .txt, 1 hidden`, with the commonest first.
fn listed(counts: BTreeMap<String, usize>) -> String {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    if counts.len() > MAX_KINDS {
        let others = counts.drain(MAX_KINDS - 1..).map(|(_, count)| count).sum();
        counts.push(("of other kinds".to_owned(), others));
    }
    let parts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    parts.join(", ")
}
