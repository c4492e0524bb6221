//! The arguments that name a dataset.

use std::path::PathBuf;

use gridsight::data::{Dataset, Format, OpenOptions, ProblemKind};

use crate::progress::note as say;

/// How many problems are named before the rest are only counted.
const NAMED: usize = 10;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DataArgs {
    /// A dataset's folder, data.yaml, Darknet .data or COCO .json
    #[arg(value_name = "DATA")]
    pub(crate) data: PathBuf,
    /// Where the pictures are, when they lie apart from the labels
    #[arg(long, value_name = "DIR")]
    pub(crate) images: Option<PathBuf>,
    /// Which labels to read in a folder that holds several datasets
    #[arg(long, value_name = "voc|coco|yolo")]
    pub(crate) labels: Option<Format>,
}

impl DataArgs {
    pub(crate) fn options(&self) -> OpenOptions {
        OpenOptions { images: self.images.clone(), format: self.labels }
    }

    /// Opens the dataset with its pictures, and says what was assumed or left out.
    pub(crate) fn open(&self) -> anyhow::Result<Dataset> {
        Ok(Dataset::open(&self.data, &self.options()).inspect(announce)?)
    }

    /// The same for work on labels alone: a COCO file's pictures are neither needed nor read.
    pub(crate) fn open_labels(&self) -> anyhow::Result<Dataset> {
        Ok(Dataset::open_labels(&self.data, &self.options()).inspect(announce)?)
    }
}

/// Prints a dataset's notes, and the problems that may cost it all of a picture's labels.
pub(crate) fn announce(dataset: &Dataset) {
    for note in &dataset.notes {
        say(format_args!("note: {note}"));
    }
    let mut losses = dataset.problems.iter().filter(|it| it.kind <= ProblemKind::WrongSize);
    for problem in losses.by_ref().take(NAMED) {
        say(format_args!("warning: {problem}"));
    }
    if let more @ 1.. = losses.count() {
        say(format_args!("warning: and {more} more, which `gridsight check` lists"));
    }
}
