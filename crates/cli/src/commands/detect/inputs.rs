//! From the INPUT arguments to files, each with a name of its own for what is made from it.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use gridsight::image::is_picture_name;
use walkdir::{DirEntry, WalkDir};

use super::ffmpeg::is_video_name;
use crate::progress::note;

/// Bytes in a line of a list of paths.
const MAX_LINE: u64 = 32 << 10;

/// A file to look at.
pub(super) struct Source {
    pub(super) path: PathBuf,
    /// Its outputs' path within their folder, without an extension.
    pub(super) name: PathBuf,
}

/// A file, or the reason why an argument gave none.
pub(super) type Found = anyhow::Result<Source>;

pub(super) enum Inputs {
    Known(Vec<Found>),
    /// Still being read from standard input.
    Arriving(Box<dyn Iterator<Item = Found> + Send>),
}

impl Inputs {
    /// Files as they come. Their names may repeat.
    pub(super) fn streamed(arguments: &[PathBuf]) -> Self {
        let found = expand_all(arguments.to_vec(), None);
        if arguments.iter().any(|argument| is_stdin(argument)) {
            Self::Arriving(Box::new(found))
        } else {
            Self::Known(found.collect())
        }
    }

    /// Files with names that differ even where letter case is ignored. Folders are searched
    /// without `drawings`. For `labels`, a changed name is worth a warning.
    pub(super) fn named(arguments: &[PathBuf], drawings: Option<&Path>, labels: bool) -> Self {
        let drawings = drawings.and_then(|folder| folder.canonicalize().ok());
        let mut found: Vec<Found> = expand_all(arguments.to_vec(), drawings).collect();
        let mut sources: Vec<&mut Source> = found.iter_mut().flatten().collect();
        if names_clash_between_folders(&sources) {
            name_by_folder(&mut sources);
        }
        let reserved = labels.then(|| "classes".to_owned());
        for source in number_repeats(sources, reserved).into_iter().filter(|_| labels) {
            note(format_args!(
                "warning: the name of {} is taken, so its labels are {}.txt; rename the picture to match",
                source.path.display(),
                source.name.display()
            ));
        }
        Self::Known(found)
    }

    /// The files that are known so far.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let known = if let Self::Known(found) = self { &found[..] } else { &[] };
        known.iter().flatten().map(|source| &*source.path)
    }

    pub(super) fn into_files(self) -> Box<dyn Iterator<Item = Found> + Send> {
        match self {
            Self::Known(found) => Box::new(found.into_iter()),
            Self::Arriving(found) => found,
        }
    }
}

fn is_stdin(argument: &Path) -> bool {
    argument.as_os_str() == "-"
}

fn expand_all(
    arguments: Vec<PathBuf>,
    skipped: Option<PathBuf>,
) -> impl Iterator<Item = Found> + Send {
    let paths = arguments.into_iter().flat_map(|argument| {
        let listed = is_stdin(&argument).then(|| listed_paths(io::stdin()));
        let given = listed.is_none().then_some(Ok(argument));
        listed.into_iter().flatten().chain(given)
    });
    paths.flat_map(move |path| match path {
        Ok(folder) if folder.is_dir() => search(&folder, skipped.as_deref()),
        file => vec![
            file.map(|path| Source { name: path.file_stem().unwrap_or_default().into(), path }),
        ],
    })
}

/// One path a line. The list ends at the first line that cannot be read.
fn listed_paths(list: impl Read) -> impl Iterator<Item = anyhow::Result<PathBuf>> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(list);
    let mut reader = Some(BufReader::new(decoded));
    let lines = iter::from_fn(move || {
        let line = next_line(reader.as_mut()?).context("standard input is not a list of paths");
        reader.take_if(|_| line.is_err());
        line.transpose()
    });
    lines.filter(|path| !path.as_ref().is_ok_and(|path| path.as_os_str().is_empty()))
}

fn next_line(reader: &mut impl BufRead) -> anyhow::Result<Option<PathBuf>> {
    let mut line = String::new();
    let length = reader.take(MAX_LINE).read_line(&mut line)?;
    ensure!((length as u64) < MAX_LINE, "a line is longer than {MAX_LINE} bytes");
    Ok((length > 0).then(|| line.trim().into()))
}

/// The pictures and videos in `folder` and below it, by name, without hidden ones.
fn search(folder: &Path, skipped: Option<&Path>) -> Vec<Found> {
    let wanted = |entry: &DirEntry| {
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_skipped = |skipped| entry.path().canonicalize().is_ok_and(|path| path == skipped);
        entry.depth() == 0
            || !(hidden || entry.file_type().is_dir() && skipped.is_some_and(is_skipped))
    };
    let mut found = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_media(entry.path()) => {
                let name =
                    entry.path().strip_prefix(folder).unwrap_or(entry.path()).with_extension("");
                found.push(Ok(Source { path: entry.into_path(), name }));
            }
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            // A dangling link to something else is no concern of ours.
            Err(error) if error.path().is_some_and(|path| !path.is_dir() && !is_media(path)) => {}
            Err(error) => found.push(Err(anyhow!("{error}"))),
        }
    }
    if found.is_empty() {
        found.push(Err(anyhow!("{} holds no pictures or videos", folder.display())));
    }
    found
}

fn is_media(path: &Path) -> bool {
    let ends_in = |ending: &str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    // These cannot be decoded, and must be reported rather than passed over.
    let is_foreign_picture = ["avif", "heic", "heif", "jxl"].into_iter().any(ends_in);
    // In a folder, a .ts file is more often TypeScript than video.
    is_picture_name(path) || is_foreign_picture || is_video_name(path) && !ends_in("ts")
}

fn key(name: &Path) -> String {
    name.to_string_lossy().to_lowercase()
}

fn names_clash_between_folders(sources: &[&mut Source]) -> bool {
    let mut folders = HashMap::new();
    sources.iter().any(|source| {
        let folder = source.path.parent();
        *folders.entry(key(&source.name)).or_insert(folder) != folder
    })
}

/// Names each file by its path from the deepest folder that holds them all.
fn name_by_folder(sources: &mut [&mut Source]) {
    let parts_of = |source: &&mut Source| -> Vec<PathBuf> {
        let path = std::path::absolute(&source.path).unwrap_or_else(|_| source.path.clone());
        let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
        parts.map(|part| part.as_os_str().into()).collect()
    };
    let paths: Vec<_> = sources.iter().map(parts_of).collect();
    let is_shared = |&depth: &usize| {
        paths.iter().all(|path| depth + 1 < path.len() && Some(&path[depth]) == paths[0].get(depth))
    };
    let shared = (0..).take_while(is_shared).count();
    for (source, path) in sources.iter_mut().zip(&paths) {
        source.name = path[shared..].iter().collect::<PathBuf>().with_extension("");
    }
}

/// Adds `-2`, `-3` and so on to names that repeat, and returns those files.
fn number_repeats(mut sources: Vec<&mut Source>, reserved: Option<String>) -> Vec<&mut Source> {
    let mut taken: HashSet<String> = reserved.into_iter().collect();
    // Every first use is claimed before any number is, so that a real `x-2` keeps its name.
    sources.retain(|source| !taken.insert(key(&source.name)));
    let mut last_number = HashMap::new();
    for source in &mut sources {
        let number = last_number.entry(key(&source.name)).or_insert(1);
        source.name = loop {
            *number += 1;
            let name = suffixed(&source.name, &format!("-{number}"));
            if taken.insert(key(&name)) {
                break name;
            }
        };
    }
    sources
}

/// `path` with `suffix` added to its last part, which may already hold dots.
pub(super) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut text = path.as_os_str().to_owned();
    text.push(suffix);
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(arguments: &[&str]) -> Vec<PathBuf> {
        let arguments: Vec<PathBuf> = arguments.iter().map(Into::into).collect();
        Inputs::named(&arguments, None, true)
            .into_files()
            .map(|found| found.unwrap().name)
            .collect()
    }

    #[test]
    fn names_stay_short_until_they_clash() {
        assert_eq!(names(&["a/x.1.jpg", "b/y.jpg"]), ["x.1", "y"].map(Path::new));
        assert_eq!(names(&["p/a/x.jpg", "p/b/X.jpg"]), ["a/x", "b/X"].map(Path::new));
        let repeats = names(&["x.jpg", "x.png", "x-2.jpg", "classes.jpg"]);
        assert_eq!(repeats, ["x", "x-3", "x-2", "classes-2"].map(Path::new));
    }

    #[test]
    fn names_never_lead_out_of_the_folder() {
        for name in names(&["../../a/x.jpg", "/b/x.jpg", "x.jpg"]) {
            assert!(name.components().all(|part| matches!(part, Component::Normal(_))), "{name:?}");
        }
    }

    #[test]
    fn a_list_saved_on_windows_reads_as_a_clean_one() {
        let text = "\u{feff}a b.jpg \r\n\r\n사진.png";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let paths: Vec<_> = listed_paths(bytes).map(Result::unwrap).collect();
            assert_eq!(paths, ["a b.jpg", "사진.png"].map(Path::new));
        }
        assert_eq!(
            listed_paths(io::repeat(b'x')).map(|path| path.is_err()).collect::<Vec<_>>(),
            [true]
        );
    }
}
