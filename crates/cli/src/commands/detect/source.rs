//! One input, or the reason why it cannot be used.

use std::path::PathBuf;

/// A file to look at.
pub(super) struct Source {
    pub(super) path: PathBuf,
    /// Its outputs' path within their folder, without an extension.
    pub(super) name: PathBuf,
}

/// An input that failed. The run goes on without it.
pub(super) struct Failure {
    pub(super) path: PathBuf,
    pub(super) error: anyhow::Error,
}

impl Failure {
    pub(super) fn new(path: impl Into<PathBuf>, error: impl Into<anyhow::Error>) -> Self {
        Self { path: path.into(), error: error.into() }
    }
}

/// What an argument, a line of a list or a file in a folder turned out to be.
pub(super) enum Entry {
    File(Source),
    Failed(Failure),
    /// A line of a list with no path on it.
    Blank,
}

impl Entry {
    pub(super) fn source(&self) -> Option<&Source> {
        if let Self::File(source) = self { Some(source) } else { None }
    }
}
