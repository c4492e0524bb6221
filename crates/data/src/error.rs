//! Why a dataset could not be read, used or written.

use std::path::{Path, PathBuf};

use crate::wording::listed;
use crate::{Format, ImageId, Problem, ProblemKind};

/// A failure, with the file that caused it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[error("{first}{}", and_others(*others))]
    Labels { first: Problem, others: usize },
    #[error("{} is not a dataset: give its folder, data.yaml, .data or COCO .json", path.display())]
    NotADataset { path: PathBuf },
    #[error("found no labels for {}: looked for {sought}", path.display())]
    NoLabels { path: PathBuf, sought: String },
    #[error(
        "found none of the pictures of {}: looked in {}. Say where they are with --images",
        path.display(), listed(sought)
    )]
    NoPictures { path: PathBuf, sought: Vec<PathBuf> },
    #[error(
        "{} holds more than one dataset; which is meant?\n{}\n\
         Give one of these paths, or read all the labels of one format with --labels voc|coco|yolo",
        path.display(), choices(found)
    )]
    Several { path: PathBuf, found: Vec<(Format, PathBuf)> },
    #[error("{} has more than the limit of {limit} {what}", path.display())]
    TooMany { path: PathBuf, what: &'static str, limit: usize },
    #[error("none of the pictures of {} can be used; for example, {first}", path.display())]
    NothingUsable { path: PathBuf, first: Problem },
    #[error(
        "{} has category_id {ids}, which the dataset lacks (it has {known}); give the results' \
         class names with --names",
        path.display()
    )]
    UnknownCategory { path: PathBuf, ids: String, known: String },
    #[error("the dataset has no split called {name:?}; it has {}", known.join(", "))]
    NoSuchSplit { name: String, known: Vec<String> },
    #[error(
        "only the training pictures were found, which flatter a score; --split train scores them"
    )]
    OnlyTrainFound,
    #[error("cannot train on {}: {reason}", path.display())]
    Untrainable { path: PathBuf, reason: &'static str },
    #[error(
        "the model and the dataset have no class name in common: the model has {model}, and the \
         dataset has {dataset}"
    )]
    NoCommonClass { model: String, dataset: String },
    #[error(
        "{} has results for image {id}, which is not in the dataset (whose ids are like {example})",
        path.display()
    )]
    UnknownImage { path: PathBuf, id: ImageId, example: ImageId },
    #[error("will not write to {}: {reason}", path.display())]
    Destination { path: PathBuf, reason: &'static str },
    #[error("expected voc, coco or yolo")]
    UnknownFormat,
}

impl Error {
    pub(crate) fn reading(path: &Path, cause: std::io::Error) -> Self {
        gridsight_files::Error::Read { path: path.into(), cause }.into()
    }

    pub(crate) fn too_many(path: &Path, what: &'static str, limit: usize) -> Self {
        Self::TooMany { path: path.into(), what, limit }
    }

    pub(crate) fn invalid(path: &Path, line: Option<u32>, message: impl Into<String>) -> Self {
        let first = Problem { line, ..Problem::new(ProblemKind::BadLabel, path, message) };
        Self::Labels { first, others: 0 }
    }
}

fn and_others(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!(" (and {count} more, which `gridsight check` lists)"),
    }
}

fn choices(found: &[(Format, PathBuf)]) -> String {
    let lines = found.iter().map(|(format, at)| format!("  {} ({format})", at.display()));
    lines.collect::<Vec<_>>().join("\n")
}
