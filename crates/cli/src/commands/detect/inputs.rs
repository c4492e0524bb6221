//! From the INPUT arguments to files.

use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use gridsight::image::is_picture_name;
use walkdir::{DirEntry, WalkDir};

use super::ffmpeg::is_video_name;
use super::names;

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

    /// Files with [unique names](names::make_unique). Folders are searched without `drawings`.
    pub(super) fn named(arguments: &[PathBuf], drawings: Option<&Path>, labels: bool) -> Self {
        let drawings = drawings.and_then(|folder| folder.canonicalize().ok());
        let mut found: Vec<Found> = expand_all(arguments.to_vec(), drawings).collect();
        names::make_unique(found.iter_mut().flatten().collect(), labels);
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

#[cfg(test)]
mod tests {
    use super::*;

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
