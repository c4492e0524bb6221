//! The cpu, torch and detect crates: networks at work.

use std::hint::black_box;
use std::path::Path;

use anyhow::{Context, Result};
use gridsight::{Detector, Device, Engine, ImageSize, Precision, Runtime, Settings};
use serde_json::{Value, json};

use crate::inputs::Inputs;
use crate::inputs::models::{PLAIN, TRAINED, batch_of_one, outputs, trained_cfg};
use crate::job::{Job, Row, spot_values};

/// How far two f32 runs of a network may differ, as a share of the largest output.
pub(super) const F32_TOLERANCE: f64 = 1e-3;
/// JPEG decoders round differently, which moves scores by this much.
const SCORE_TOLERANCE: f64 = 0.05;

pub(super) const PRECISIONS: [(&str, Precision); 2] =
    [("f32", Precision::F32), ("auto", Precision::Auto)];

pub(super) fn on_cpu(root: &Path) -> Vec<Row> {
    let trained = trained_cfg(root).map(|_| TRAINED);
    if trained.is_none() {
        eprintln!("note: `cargo xtask data yolo-fastest` adds the rows of {TRAINED}");
    }
    let mut rows = Vec::new();
    for name in ["yolov3", "yolov3-tiny", "yolov4-tiny"].into_iter().chain(trained) {
        for (label, precision) in PRECISIONS {
            let runtime = Runtime { precision, ..PLAIN };
            let row = format!("cpu/forward/{name}-{label}");
            rows.push(Row::new(row, move |it| forward(it, name, runtime)));
        }
    }
    for name in std::iter::once("yolov3-tiny").chain(trained) {
        for size in [ImageSize::new(768, 576), ImageSize::new(4000, 3000)] {
            for (label, precision) in PRECISIONS {
                let row = format!("detect/jpeg-to-boxes/{name}-{size}-{label}");
                rows.push(Row::new(row, move |it| jpeg(it, name, size, precision)));
            }
        }
    }
    rows
}

pub(super) fn on_gpu() -> Vec<Row> {
    let device = Device::Cuda(None);
    let runtime = Runtime { backend: Engine::Torch, device, precision: Precision::Auto };
    let row = |name| Row::new(format!("gpu/forward/{name}"), move |it| forward(it, name, runtime));
    ["yolov3", "yolov3-tiny"].map(row).into()
}

pub(super) fn device_name(device: Device) -> &'static str {
    if device == Device::Cpu { "cpu" } else { "cuda" }
}

/// What a peer needs to run the network `name` on the picture that gridsight runs it on.
pub(super) fn for_peers(
    inputs: &Inputs,
    name: &str,
    input: ImageSize,
    device: Device,
) -> Result<Value> {
    let (cfg, image) = (inputs.cfg(name)?, inputs.pixels(input)?);
    Ok(json!({ "cfg": cfg, "image": image, "device": device_name(device) }))
}

/// One picture's bytes to the raw outputs. The peers start from floats.
fn forward(inputs: &Inputs, name: &str, runtime: Runtime) -> Result<Job> {
    let detector = runtime.detector(&inputs.model(name)?)?;
    let batch = batch_of_one(detector.input())?;
    let answer = outputs(detector.backend(), &batch)?.iter().flat_map(spot_values).collect();
    let arguments = for_peers(inputs, name, detector.input(), runtime.device)?;
    let on_cpu = runtime.device == Device::Cpu;
    let task = if on_cpu { "runtimes.forward_peers" } else { "darknet_torch.forward_peers" };
    let job = forward_job(detector)?;
    let reduced = runtime.precision != Precision::F32;
    Ok(job.against(task, arguments, answer, F32_TOLERANCE).reduced(reduced))
}

/// Runs the detector's network alone, on one picture.
pub(super) fn forward_job(detector: Detector) -> Result<Job> {
    let batch = batch_of_one(detector.input())?;
    Ok(Job::function(move || {
        let run = detector.backend().run(batch.view(), &mut |heads| _ = black_box(heads));
        run.map_err(anyhow::Error::from_boxed)
    }))
}

fn jpeg(inputs: &Inputs, name: &str, size: ImageSize, precision: Precision) -> Result<Job> {
    let (model, path) = (inputs.model(name)?, inputs.photo(size)?);
    let bytes = std::fs::read(&path)?;
    // A threshold that twenty boxes pass gives any weights the work of an ordinary photo.
    let everything = Settings { score: 1e-4, max_detections: 20, ..Settings::default() };
    let best = PLAIN.detector(&model)?.with_settings(everything)?.detect(&bytes[..])?;
    let score = best.last().context("the model finds nothing")?.score;
    let settings = Settings { score, ..Settings::default() };
    // Resizers differ enough to move scores, so answers come from a picture that needs none.
    let (cfg, sample, iou) = (inputs.cfg(name)?, inputs.photo(model.input())?, settings.iou);
    let arguments =
        json!({ "cfg": cfg, "jpeg": path, "sample": sample, "threshold": score, "iou": iou });

    let detector = Runtime { precision, ..PLAIN }.detector(&model)?.with_settings(settings)?;
    let answer = detector.detect(&sample)?.iter().take(3).map(|it| f64::from(it.score)).collect();
    let job = Job::function(move || Ok(detector.detect(&bytes[..])?));
    let job = job.against("runtimes.jpeg_peers", arguments, answer, SCORE_TOLERANCE);
    Ok(job.reduced(precision != Precision::F32))
}
