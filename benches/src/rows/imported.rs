//! Published ONNX detectors, beside the runtimes that their users run them with.

use std::path::Path;

use anyhow::{Context, Result};
use gridsight::{Detector, ModelOptions, Precision, Runtime, Settings};
use serde_json::json;

use super::networks::{PRECISIONS, forward_job};
use crate::inputs::models::{PLAIN, published};
use crate::inputs::{Inputs, scene};
use crate::job::{Job, Row};

/// Each file's stem in the folder `onnx`, and the family by which `onnx_files.py` feeds and reads it.
const FILES: [(&str, &str); 6] = [
    ("yolox_nano", "yolox"),
    ("picodet_s_416", "picodet"),
    ("yolov5n", "yolov5"),
    ("yolov8n", "yolov8"),
    ("yolo11n", "yolov8"),
    ("yolo26n", "yolo26"),
];
/// Peers round the pixels and outputs of a file in f16.
const SCORE_TOLERANCE: f64 = 0.02;
/// No model is sure of generated shapes, and a peer in bf16 moves such a score by a quarter. The
/// f32 rows are what shows that both sides run the same network on the same pixels.
const REDUCED_SCORE_TOLERANCE: f64 = 0.5;

/// How much of a frame's work is timed on gridsight's side.
#[derive(Clone, Copy)]
enum Span {
    /// The network, to its raw outputs.
    Forward,
    /// The network, decoding and NMS.
    Boxes,
}

pub(super) fn rows(root: &Path) -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, family) in FILES {
        let Some(path) = published(root, &format!("onnx/{name}.onnx")) else {
            eprintln!("note: data/onnx/{name}.onnx would add its rows");
            continue;
        };
        let row = |label: String, precision, span| {
            let path = path.clone();
            Row::new(label, move |inputs| job(inputs, &path, family, precision, span))
        };
        for (label, precision) in PRECISIONS {
            rows.push(row(format!("cpu/forward/{name}-{label}"), precision, Span::Forward));
        }
        rows.push(row(format!("detect/pixels-to-boxes/{name}-auto"), Precision::Auto, Span::Boxes));
    }
    rows
}

/// The peers run the file as it is, from floats, and suppress nothing.
fn job(
    inputs: &Inputs,
    path: &Path,
    family: &str,
    precision: Precision,
    span: Span,
) -> Result<Job> {
    let model = gridsight::load_model(path, &ModelOptions::default())?;
    let detector = Runtime { precision, ..PLAIN }.detector(&model)?;
    let answer = vec![best_score(&detector)?];
    let arguments =
        json!({ "path": path, "family": family, "image": inputs.pixels(model.input())? });
    let job = match span {
        Span::Forward => forward_job(detector)?,
        Span::Boxes => {
            let picture = scene(model.input())?.picture;
            Job::function(move || Ok(detector.detect(&picture)?))
        }
    };
    let reduced = precision != Precision::F32;
    let tolerance = if reduced { REDUCED_SCORE_TOLERANCE } else { SCORE_TOLERANCE };
    Ok(job.against("onnx_files.forward_peers", arguments, answer, tolerance).reduced(reduced))
}

/// The highest score of any box in the picture that the peers get.
fn best_score(detector: &Detector) -> Result<f64> {
    let sensitive = detector.with_settings(Settings { score: 0.01, ..Settings::default() })?;
    let found = sensitive.detect(&scene(detector.input())?.picture)?;
    Ok(found.first().context("the model finds nothing")?.score.into())
}
