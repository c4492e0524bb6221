//! Where labelled pictures come from.

use gridsight_data::{Sample, Split};
use gridsight_geometry::{Annotation, ImageSize, Placement, ResizeMode};
use gridsight_image::{Input, Picture, fit};

/// Why a source could not give a picture.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// Labelled pictures, counted from 0. Many threads call it at once, and each method must give the
/// same answer for the same arguments, except that reading a picture may fail for a while.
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

    /// Fills `pixels`, RGB rows of the size `input`, with the picture as a detector sees it.
    fn fit(
        &self,
        index: usize,
        input: ImageSize,
        resize: ResizeMode,
        pixels: &mut [u8],
    ) -> Result<Placement, SourceError> {
        let placement = Placement::new(self.size(index), input, resize);
        // To the size that the full picture gets: a reduced one's shape may be a pixel off.
        let picture = self.picture(index, placement.resized)?.resized(placement.resized);
        fit(&picture, input, resize, pixels);
        Ok(placement)
    }

    /// The labels of further pictures that are known to be missing. A score counts them as missed.
    fn lost_annotations(&self) -> &[Vec<Annotation>] {
        &[]
    }
}

/// Samples of a dataset on disk, such as one of its splits.
#[derive(Debug, Clone)]
pub struct Samples {
    classes: Vec<String>,
    samples: Vec<Sample>,
    lost: Vec<Vec<Annotation>>,
}

impl Samples {
    /// `samples`, whose annotations index `classes`.
    pub fn new(classes: Vec<String>, samples: Vec<Sample>) -> Self {
        Self { classes, samples, lost: Vec::new() }
    }

    /// The samples of `split`, and the labels of its lost pictures.
    pub fn of_split(classes: Vec<String>, split: Split) -> Self {
        let lost = split.lost.into_iter().map(|sample| sample.annotations).collect();
        Self { classes, samples: split.samples, lost }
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

    fn fit(
        &self,
        index: usize,
        input: ImageSize,
        resize: ResizeMode,
        pixels: &mut [u8],
    ) -> Result<Placement, SourceError> {
        Ok(Input::from(&self.samples[index].path).fit(input, resize, pixels)?)
    }

    fn lost_annotations(&self) -> &[Vec<Annotation>] {
        &self.lost
    }
}
