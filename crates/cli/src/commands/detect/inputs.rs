//! From the INPUT arguments to files.

use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use anyhow::anyhow;

use super::source::{Entry, Failure, Source};
use super::{folder, list, names};

type Entries = Box<dyn Iterator<Item = Entry> + Send>;

pub(super) enum Inputs {
    Known(Vec<Entry>),
    /// Still being read from standard input.
    Arriving(Entries),
}

impl Inputs {
    /// Files as they come. Their names may repeat.
    pub(super) fn streamed(arguments: &[PathBuf]) -> Self {
        let entries = expand_all(arguments, None);
        if !arguments.iter().any(|argument| is_stdin(argument)) {
            return Self::Known(entries.collect());
        }
        // A program at the other end of a pipe may be waiting for a blank line's answer.
        if fs::metadata("/dev/stdin").is_ok_and(|stdin| stdin.is_file()) {
            Self::Arriving(Box::new(entries.filter(is_not_blank)))
        } else {
            Self::Arriving(Box::new(entries))
        }
    }

    /// Files with [unique names](names::make_unique). Folders are searched without `drawings`.
    pub(super) fn named(arguments: &[PathBuf], drawings: Option<&Path>, labels: bool) -> Self {
        let drawings = drawings.and_then(|folder| folder.canonicalize().ok());
        let mut entries: Vec<_> = expand_all(arguments, drawings).filter(is_not_blank).collect();
        let sources = entries.iter_mut().filter_map(|entry| match entry {
            Entry::File(source) => Some(source),
            _ => None,
        });
        names::make_unique(sources.collect(), labels);
        Self::Known(entries)
    }

    /// The files that are known so far.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let known = if let Self::Known(entries) = self { &entries[..] } else { &[] };
        known.iter().filter_map(Entry::source).map(|source| &*source.path)
    }

    /// How many there are, if that is known.
    pub(super) fn count(&self) -> Option<usize> {
        if let Self::Known(entries) = self { Some(entries.len()) } else { None }
    }

    pub(super) fn into_entries(self) -> Entries {
        match self {
            Self::Known(entries) => Box::new(entries.into_iter()),
            Self::Arriving(entries) => entries,
        }
    }
}

fn is_stdin(argument: &Path) -> bool {
    argument.as_os_str() == "-"
}

fn is_not_blank(entry: &Entry) -> bool {
    !matches!(entry, Entry::Blank)
}

fn expand_all(
    arguments: &[PathBuf],
    excluded: Option<PathBuf>,
) -> impl Iterator<Item = Entry> + Send + use<> {
    let paths = Vec::from(arguments).into_iter().flat_map(paths_of);
    paths.flat_map(move |path| match path {
        Ok(path) if path.as_os_str().is_empty() => vec![Entry::Blank],
        Ok(path) if path.is_dir() => folder::search(&path, excluded.as_deref()),
        Ok(path) => {
            let name = path.file_stem().unwrap_or_default().into();
            vec![Entry::File(Source { path, name })]
        }
        Err(error) => {
            let error = anyhow!("standard input is not a list of paths: {error}");
            vec![Entry::Failed(Failure::new("-", error))]
        }
    })
}

fn paths_of(argument: PathBuf) -> Box<dyn Iterator<Item = io::Result<PathBuf>> + Send> {
    if is_stdin(&argument) {
        Box::new(list::paths(io::stdin()))
    } else {
        Box::new(iter::once(Ok(argument)))
    }
}
