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

    pub(crate) fn at(self, line: impl Into<Option<u32>>) -> Self {
        Self { line: line.into(), ..self }
    }
}

/// A parser gives up after this many faults, since a file that is wrong throughout need not be
/// quoted line by line.
pub(crate) const MOST_FAULTS: usize = 100;

/// What a parser cannot understand. It becomes a [`Problem`] once the file's name is added.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) line: Option<u32>,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn at(line: u32, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    pub(crate) fn in_file(self, file: &Path) -> Problem {
        Problem::new(ProblemKind::BadLabel, file, self.message).at(self.line)
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { line: None, message }
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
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
    /// Labels that are not read: in a second format, in no split, or not boxes.
    UnusedLabel,
    /// Pictures that are in no split.
    UnusedPicture,
    /// A class name that is empty, repeated or unprintable, or lists of them that disagree.
    ClassName,
    /// Labels made for a picture of another size, or before it was turned upright.
    WrongSize,
    /// The same picture in two splits.
    SharedPicture,
    /// Nearly the same picture in two splits, such as two frames of one video.
    SimilarPicture,
    /// A class with almost no boxes to learn from, or none to be validated on.
    RareClass,
    /// A box with no width or height inside its picture.
    EmptyBox,
    /// A box that is under two pixels wide or high.
    TinyBox,
    /// A box with a negative width or height.
    SwappedCorners,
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

    /// Whether it concerns whole pictures or classes, so that every command should mention it.
    pub fn is_grave(self) -> bool {
        self <= Self::WrongSize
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
            Self::UnusedLabel => "unused label",
            Self::UnusedPicture => "unused picture",
            Self::ClassName => "doubtful class name",
            Self::WrongSize => "wrong size",
            Self::SharedPicture => "picture in two splits",
            Self::SimilarPicture => "similar pictures in two splits",
            Self::RareClass => "rare class",
            Self::EmptyBox => "empty box",
            Self::TinyBox => "tiny box",
            Self::SwappedCorners => "swapped corners",
            Self::DuplicateBox => "duplicate box",
            Self::ClippedBox => "clipped box",
        })
    }
}
