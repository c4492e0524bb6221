//! The data, metrics and report crates.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gridsight::data::{Dataset, OpenOptions, Results};
use gridsight::metrics::Metric;
use gridsight::{Evaluation, ImageSize};
use serde_json::json;

use crate::inputs::Inputs;
use crate::job::{Job, Row};

/// Only headers are read when a dataset opens, so its pictures can be tiny.
const THUMBNAIL: ImageSize = ImageSize::new(96, 72);

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for count in [500, 5000] {
        rows.push(Row::new(format!("data/open-yolo/{count}"), move |inputs| {
            opening(inputs.dataset(count, THUMBNAIL)?, "datasets.yolo_peers")
        }));
        rows.push(Row::new(format!("data/open-voc/{count}"), move |inputs| {
            opening(inputs.voc_dataset(count, THUMBNAIL)?, "datasets.voc_peers")
        }));
    }
    for count in [5000, 50_000] {
        rows.push(Row::new(format!("data/open-coco/{count}"), move |inputs| {
            let [truth, _] = inputs.coco(count)?;
            opening(truth, "datasets.coco_peers")
        }));
        rows.push(Row::new(format!("metrics/files-to-coco/{count}"), move |it| scoring(it, count)));
    }
    for count in [500, 5000] {
        rows.push(Row::new(format!("report/score-page/{count}"), move |it| page(it, count)));
    }
    rows
}

fn open(path: &Path) -> Result<Dataset> {
    Ok(Dataset::open_labels(path, &OpenOptions::default())?)
}

/// The answer is the sums of the boxes' left, top, width and height.
fn opening(path: PathBuf, task: &'static str) -> Result<Job> {
    let mut sums = vec![0.0; 4];
    for annotation in open(&path)?.samples().flat_map(|sample| &sample.annotations) {
        let values = <[f64; 4]>::from(annotation.bounds);
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
    let arguments = json!({ "path": path });
    Ok(Job::function(move || open(&path)).against(task, arguments, sums, 1e-6))
}

fn scoring(inputs: &Inputs, images: usize) -> Result<Job> {
    let [truth, results] = inputs.coco(images)?;
    // Above this size pycocotools takes minutes, and is far from the best peer.
    let arguments =
        json!({ "truth": truth, "results": results, "with_pycocotools": images <= 5000 });
    let run = move || -> Result<Vec<f64>> {
        let (dataset, results) = (open(&truth)?, Results::open(&results)?);
        let evaluation = Evaluation::of_results(&results, &dataset, &dataset.splits[0])?;
        Ok(evaluation.evaluator.coco().figures().map(|it| it.value.unwrap_or(-1.0)).into())
    };
    let answer = run()?;
    Ok(Job::function(run).against("datasets.score_peers", arguments, answer, 1e-9))
}

fn page(inputs: &Inputs, images: usize) -> Result<Job> {
    let [truth, results] = inputs.coco(images)?;
    // The evaluation borrows the dataset for as long as the job lives.
    let dataset: &Dataset = Box::leak(Box::new(open(&truth)?));
    let evaluation = Evaluation::of_results(&Results::open(results)?, dataset, &dataset.splits[0])?;
    let summary = evaluation.evaluator.summary(Metric::Coco);
    Ok(Job::function(move || Ok(evaluation.page(&summary).to_html())))
}
