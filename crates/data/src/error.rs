//! Why a dataset could not be read, used or written.

use std::path::{Path, PathBuf};

use crate::wording::listed;
use crate::{ImageId, Problem, ProblemKind};

/// A failure, with the file that caused it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[error("{first}{}", and_others(*others))]
    Labels { first: Problem, others: usize },
    #[error(
        "{} is not a dataset: give its folder, its data.yaml or .data, or one file that labels \
         all its pictures",
        path.display()
    )]
    NotADataset { path: PathBuf },
    #[error("found no labels for {}: looked for {sought}", path.display())]
    NoLabels { path: PathBuf, sought: String },
    #[error(
        "the labels in {} are not understood; the formats that are read are {known}",
        listed(files)
    )]
    NotUnderstood { files: Vec<PathBuf>, known: String },
    #[error(
        "found none of the pictures of {}: looked in {}. Say where they are with --images",
        path.display(), listed(sought)
    )]
    NoPictures { path: PathBuf, sought: Vec<PathBuf> },
    #[error(
        "{} holds more than one dataset; which is meant?\n{}\n\
         Give one of these paths, or read all the labels of one format with --labels FORMAT",
        path.display(), choices(found)
    )]
    Several { path: PathBuf, found: Vec<(&'static str, PathBuf)> },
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
    #[error(
        "the category ids of {} look shifted: its boxes fit the labels if {first_id} is the first \
         class. Say so with --first-id {first_id}, or give the class names with --names",
        path.display()
    )]
    ShiftedCategories { path: PathBuf, first_id: u32 },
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
    #[error("expected one of {known}")]
    UnknownFormat { known: String },
}

impl Error {
    pub(crate) fn reading(path: &Path, cause: std::io::Error) -> Self {
        gridsight_files::Error::Read { path: path.into(), cause }.into()
    }

    pub(crate) fn too_many(path: &Path, what: &'static str, limit: usize) -> Self {
        Self::TooMany { path: path.into(), what, limit }
    }

    pub(crate) fn invalid(path: &Path, line: Option<u32>, message: impl Into<String>) -> Self {
        Problem::new(ProblemKind::BadLabel, path, message).at(line).into()
    }
}

impl From<Problem> for Error {
    fn from(first: Problem) -> Self {
        Self::Labels { first, others: 0 }
    }
}

fn and_others(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!(" (and {count} more, which `gridsight check` lists)"),
    }
}

fn choices(found: &[(&str, PathBuf)]) -> String {
    let lines = found.iter().map(|(format, at)| format!("  {} ({format})", at.display()));
    lines.collect::<Vec<_>>().join("\n")
}
