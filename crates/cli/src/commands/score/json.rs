//! Scores for scripts.

use std::collections::BTreeMap;
use std::io::{self, Write};

use gridsight::Evaluation;
use gridsight::metrics::{Figure, OperatingPoint, Summary};
use serde::Serialize;

#[derive(Serialize)]
struct Scores<'a> {
    metric: String,
    split: &'a str,
    images: usize,
    unreadable_images: usize,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, f64>,
    best_f1: Option<OperatingPoint>,
    per_class: Vec<Class<'a>>,
}

#[derive(Serialize)]
struct Class<'a> {
    class_id: usize,
    class: &'a str,
    objects: usize,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, Option<f64>>,
}

pub(super) fn write(
    out: &mut impl Write,
    evaluation: &Evaluation,
    summary: &Summary,
) -> io::Result<()> {
    let classes = evaluation.dataset.classes.iter().zip(&summary.per_class).enumerate();
    let per_class = classes.map(|(class_id, (class, results))| Class {
        class_id,
        class,
        objects: results.curve.truths(),
        figures: results.figures.iter().map(|figure| (figure.name, figure.value)).collect(),
    });
    // Scripts that know pycocotools expect its −1 for a size range with no object.
    let as_pycocotools = |figure: &Figure| (figure.name, figure.value.unwrap_or(-1.0));
    let scores = Scores {
        metric: summary.metric.to_string(),
        split: &evaluation.split.name,
        images: evaluation.evaluator.images(),
        unreadable_images: evaluation.failed_pictures(),
        figures: summary.figures.iter().map(as_pycocotools).collect(),
        best_f1: summary.best_f1,
        per_class: per_class.collect(),
    };
    serde_json::to_writer(&mut *out, &scores)?;
    writeln!(out)
}
