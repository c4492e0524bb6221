//! One result as a file has it, and in a dataset's terms.

use gridsight_geometry::Xywh;
use serde::Deserialize;

use crate::ImageId;
use crate::json::fields::{Bounds, Number, Whole};

#[derive(Deserialize)]
#[serde(expecting = "a result with image_id, category_id, bbox and score")]
pub(crate) struct Scored {
    pub(super) image_id: ImageId,
    pub(super) category_id: Whole,
    pub(super) bbox: Bounds,
    pub(super) score: Number,
    pub(super) file_name: Option<Box<str>>,
    pub(super) category_name: Option<Box<str>>,
}

/// One result, in a dataset's terms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScoredBox {
    /// Index into the dataset's classes.
    pub class_id: usize,
    /// The box in pixels, unrounded and unclipped.
    pub bounds: Xywh,
    /// The detector's confidence.
    pub score: f64,
}

/// Results, sorted out by picture.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MatchedResults {
    /// For each sample of the split, its results in the file's order.
    pub by_sample: Vec<Vec<ScoredBox>>,
    /// Sentences for the user about any results that were left out, or look wrongly numbered.
    pub notes: Vec<String>,
}
