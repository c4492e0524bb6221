//! Faults in a dataset's files, each with its place.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// One fault. Displayed as `file:line: message`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// What sort of fault it is.
    pub kind: ProblemKind,
    /// The label file or picture at fault.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// Counted from 1; `None` if the fault is the whole file's.
    pub line: Option<u32>,
    /// What is wrong, and what became of it.
    pub message: String,
}

impl Problem {
    pub(crate) fn new(kind: ProblemKind, file: &Path, message: impl Into<String>) -> Self {
        Self { kind, file: file.into(), line: None, message: message.into() }
    }

    pub(crate) fn at(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file.display(), self.message),
            None => write!(f, "{}: {}", self.file.display(), self.message),
        }
    }
}

/// JSON cannot hold a name that is not Unicode, and a report must not fail on one.
fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// The sorts of fault, gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A label that cannot be understood. The only kind that stops a dataset from opening.
    BadLabel,
    /// A picture that cannot be decoded.
    UnreadablePicture,
    /// A picture or folder that a list names, and that is not there.
    MissingPicture,
    /// Labels that belong to no picture.
    OrphanLabel,
    /// Several pictures that claim one label file, or the reverse.
    AmbiguousName,
    /// The same picture in two splits.
    SharedPicture,
    /// Labels made for a picture of another size.
    WrongSize,
    /// A box with no width or height inside its picture.
    EmptyBox,
    /// The same box and class twice in one picture.
    DuplicateBox,
    /// A box that reaches past its picture's edge.
    ClippedBox,
}

impl ProblemKind {
    /// Whether going on would mean training or scoring on misread labels.
    pub fn is_error(self) -> bool {
        self == Self::BadLabel
    }
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BadLabel => "unreadable label",
            Self::UnreadablePicture => "unreadable picture",
            Self::MissingPicture => "missing picture",
            Self::OrphanLabel => "orphan label",
            Self::AmbiguousName => "ambiguous name",
            Self::SharedPicture => "picture in two splits",
            Self::WrongSize => "wrong size",
            Self::EmptyBox => "empty box",
            Self::DuplicateBox => "duplicate box",
            Self::ClippedBox => "clipped box",
        })
    }
}
