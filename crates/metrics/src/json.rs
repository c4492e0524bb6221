//! Scores for scripts.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Figure, OperatingPoint, Summary};

/// A summary in the shape that `gridsight eval --json` prints, for any serde format.
///
/// Each figure is a key, such as `AP50`. As in pycocotools, an overall figure is −1 where no
/// object has that size. A class's figures are null if it has no object.
#[derive(Debug, Clone, Serialize)]
pub struct SummaryJson<'a> {
    metric: String,
    #[serde(flatten)]
    split: Option<Split<'a>>,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, f64>,
    best_f1: Option<OperatingPoint>,
    per_class: Vec<Class<'a>>,
}

#[derive(Debug, Clone, Serialize)]
struct Split<'a> {
    split: &'a str,
    images: usize,
    unreadable_images: usize,
}

#[derive(Debug, Clone, Serialize)]
struct Class<'a> {
    class_id: usize,
    class: &'a str,
    objects: usize,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, Option<f64>>,
}

impl<'a> SummaryJson<'a> {
    /// `classes` has a name for each class id.
    pub fn new(summary: &Summary, classes: &'a [String]) -> Self {
        let named = classes.iter().zip(&summary.per_class).enumerate();
        let per_class = named.map(|(class_id, (class, results))| Class {
            class_id,
            class,
            objects: results.curve.truths(),
            figures: results.figures.iter().map(|figure| (figure.name, figure.value)).collect(),
        });
        let as_pycocotools = |figure: &Figure| (figure.name, figure.value.unwrap_or(-1.0));
        Self {
            metric: summary.metric.to_string(),
            split: None,
            figures: summary.figures.iter().map(as_pycocotools).collect(),
            best_f1: summary.best_f1,
            per_class: per_class.collect(),
        }
    }

    /// Adds what was scored: the split's name, its number of images, and how many were unreadable.
    pub fn with_split(self, split: &'a str, images: usize, unreadable_images: usize) -> Self {
        Self { split: Some(Split { split, images, unreadable_images }), ..self }
    }
}
