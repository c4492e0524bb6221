//! The arguments that name a dataset.

use std::path::PathBuf;

use gridsight::data::{Dataset, Format, OpenOptions};

use crate::progress;

/// How many problems are named before the rest are only counted.
const NAMED: usize = 10;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DataArgs {
    /// A dataset's folder, data.yaml or Darknet .data, or its one COCO, CVAT, CreateML or CSV file
    #[arg(value_name = "DATA")]
    pub(crate) data: PathBuf,
    /// Where the pictures are, when they lie apart from the labels
    #[arg(long, value_name = "DIR")]
    pub(crate) images: Option<PathBuf>,
    /// Which labels to read in a folder that holds several: voc, coco, yolo, labelme, cvat,
    /// createml or csv
    #[arg(long, value_name = "FORMAT")]
    pub(crate) labels: Option<Format>,
}

impl DataArgs {
    pub(crate) fn options(&self) -> OpenOptions {
        let mut options = OpenOptions::default();
        options.images.clone_from(&self.images);
        options.format = self.labels;
        options
    }

    /// Opens the dataset with its pictures, and says what was assumed or left out.
    pub(crate) fn open(&self) -> anyhow::Result<Dataset> {
        Ok(Dataset::open(&self.data, &self.options()).inspect(announce)?)
    }

    /// The same for work on labels, which needs no pictures where the labels are in pixels.
    pub(crate) fn open_labels(&self) -> anyhow::Result<Dataset> {
        Ok(Dataset::open_truth(&self.data, &self.options()).inspect(announce)?)
    }
}

/// Prints a dataset's notes, and the problems that concern whole pictures or classes.
pub(crate) fn announce(dataset: &Dataset) {
    for note in &dataset.notes {
        progress::note(format_args!("note: {note}"));
    }
    let mut grave = dataset.problems.iter().filter(|it| it.kind.is_grave());
    for problem in grave.by_ref().take(NAMED) {
        progress::note(format_args!("warning: {problem}"));
    }
    if let more @ 1.. = grave.count() {
        progress::note(format_args!("warning: and {more} more, which `gridsight check` lists"));
    }
}
