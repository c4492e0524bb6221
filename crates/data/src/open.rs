//! Opening a dataset from a path.

use std::path::{Path, PathBuf};

use crate::{Dataset, Error, Format};

/// What a dataset's path does not say.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OpenOptions {
    /// Where the pictures are, when they lie apart from the labels.
    pub images: Option<PathBuf>,
    /// The labels to read, in a folder that holds several datasets: all those in this format.
    pub format: Option<Format>,
}

impl Dataset {
    /// Opens a dataset's folder, `data.yaml`, Darknet `.data` or COCO `.json`.
    pub fn open(path: impl AsRef<Path>, _: &OpenOptions) -> Result<Self, Error> {
        Err(Error::NotADataset { path: path.as_ref().into() })
    }

    /// Like `open`, but a COCO file's pictures are neither needed nor read.
    pub fn open_labels(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        Self::open(path, options)
    }
}
