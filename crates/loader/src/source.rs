//! Where labelled pictures come from.

use gridsight_data::Sample;
use gridsight_geometry::{Annotation, ImageSize};
use gridsight_image::Picture;

/// Why a source could not give a picture.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// Labelled pictures, counted from 0. Many threads call it at once, and each method must always
/// give the same answer for the same arguments.
pub trait Source: Send + Sync {
    /// The class names, which annotations index.
    fn classes(&self) -> &[String];

    /// The number of pictures.
    fn len(&self) -> usize;

    /// Whether there are no pictures.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What to call a picture in messages, such as its path.
    fn name(&self, index: usize) -> String;

    /// A picture's full, upright size.
    fn size(&self, index: usize) -> ImageSize;

    /// A picture's labels, in the pixels of its full size.
    fn annotations(&self, index: usize) -> &[Annotation];

    /// A number that is quick to get, and likely to change if the picture's pixels do. It stays
    /// the same when the picture is copied, so that a resumed run can tell its data from others.
    fn stamp(&self, _index: usize) -> u64 {
        0
    }

    /// The whole upright picture. To save work it may be shrunk, though not below `at_least`.
    fn picture(&self, index: usize, at_least: ImageSize) -> Result<Picture, SourceError>;
}

/// Samples of a dataset on disk, such as one of its splits.
#[derive(Debug, Clone)]
pub struct Samples {
    classes: Vec<String>,
    samples: Vec<Sample>,
}

impl Samples {
    /// `samples`, whose annotations index `classes`.
    pub fn new(classes: Vec<String>, samples: Vec<Sample>) -> Self {
        Self { classes, samples }
    }
}

impl Source for Samples {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn len(&self) -> usize {
        self.samples.len()
    }

    fn name(&self, index: usize) -> String {
        self.samples[index].path.display().to_string()
    }

    fn size(&self, index: usize) -> ImageSize {
        self.samples[index].size
    }

    fn annotations(&self, index: usize) -> &[Annotation] {
        &self.samples[index].annotations
    }

    /// The file's length, or 0 if it is missing.
    fn stamp(&self, index: usize) -> u64 {
        self.samples[index].path.metadata().map_or(0, |file| file.len())
    }

    fn picture(&self, index: usize, at_least: ImageSize) -> Result<Picture, SourceError> {
        Ok(Picture::open_reduced(&self.samples[index].path, at_least)?.0)
    }
}
