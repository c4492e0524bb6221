//! Just enough of COCO's JSON to feed the evaluator from reference files.

use std::collections::BTreeMap;
use std::path::Path;

use gridsight_geometry::{Annotation, Xywh};
use gridsight_metrics::{CocoScores, Evaluator, Prediction};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
pub(crate) struct Dataset {
    images: Vec<Entry>,
    categories: Vec<Entry>,
    annotations: Vec<Record>,
}

#[derive(Deserialize)]
struct Entry {
    id: u64,
}

/// An annotation or a result.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct Record {
    image_id: u64,
    category_id: u64,
    bbox: Xywh,
    area: f64,
    iscrowd: u8,
    score: f64,
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub(crate) fn score(dataset: &Dataset, results: &[Record]) -> CocoScores {
    let class = |id| dataset.categories.iter().position(|class| class.id == id).unwrap();
    let mut images: BTreeMap<_, _> =
        dataset.images.iter().map(|image| (image.id, (Vec::new(), Vec::new()))).collect();
    for truth in &dataset.annotations {
        let plain = Annotation::new(class(truth.category_id), truth.bbox);
        let annotation = Annotation { area: truth.area, crowd: truth.iscrowd == 1, ..plain };
        images.get_mut(&truth.image_id).unwrap().0.push(annotation);
    }
    for found in results {
        let prediction = Prediction::new(class(found.category_id), found.bbox, found.score);
        images.get_mut(&found.image_id).unwrap().1.push(prediction);
    }
    let mut evaluator = Evaluator::new(dataset.categories.len());
    for (truths, predictions) in images.values() {
        evaluator.add(truths, predictions);
    }
    evaluator.coco()
}

/// Compares a figure with a reference, in which −1 stands for none.
#[track_caller]
pub(crate) fn assert_close(name: &str, ours: Option<f64>, expected: f64, tolerance: f64) {
    let ours = ours.unwrap_or(-1.0);
    assert!((ours - expected).abs() <= tolerance, "{name}: {ours}, expected {expected}");
}
