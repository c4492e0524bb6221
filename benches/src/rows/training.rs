//! The train crate: the time for each picture, against a bare PyTorch step.

use std::path::Path;

use anyhow::{Context, Result};
use gridsight::model::Model;
use gridsight::{Device, ImageSize};
use serde::Deserialize;
use serde_json::json;

use super::networks::{F32_TOLERANCE, device_name, for_peers};
use crate::inputs::models::{PLAIN, batch_of_one, outputs, published};
use crate::inputs::{Inputs, output};
use crate::job::{Job, Row, Work, spot_values};

/// The batches in one epoch of [`epochs`].
const EPOCH_BATCHES: usize = 12;

/// What `bench-train` prints, and a line of a run's `metrics.csv`.
#[derive(Deserialize)]
struct Speed {
    images_per_second: f64,
}

pub(super) fn on_cpu(root: &Path) -> Vec<Row> {
    let cpu = Device::Cpu;
    let mut rows = vec![
        Row::new("train/image/yolov3-tiny-batch-8".into(), move |it| {
            steps(it, "yolov3-tiny", 8, cpu)
        }),
        Row::new("train/epoch-image/yolov3-tiny-batch-8".into(), |it| epochs(it, "yolov3-tiny", 8)),
        Row::new("train/image/yolov3-batch-4".into(), move |it| steps(it, "yolov3", 4, cpu)),
    ];
    if let Some(file) = published(root, "onnx/yolox_nano.onnx") {
        let job = move |it: &Inputs| fine_tuning(it, &file);
        rows.push(Row::new("train/epoch-image/yolox-nano-batch-8".into(), job));
    }
    rows
}

pub(super) fn on_gpu() -> Vec<Row> {
    let row = |name| {
        let job = move |it: &Inputs| steps(it, name, 32, Device::Cuda(None));
        Row::new(format!("gpu/train-image/{name}-batch-32"), job)
    };
    ["yolov3", "yolov3-tiny"].map(row).into()
}

/// Steps on one batch that is already in memory.
fn steps(inputs: &Inputs, name: &str, batch: usize, device: Device) -> Result<Job> {
    let flags = flags(inputs, name, batch, device)?;
    let command = inputs.gridsight(&format!("bench-train {name} {flags} --json"), &[]);
    let run = || Ok(serde_json::from_slice::<Speed>(&output(command)?)?.images_per_second);
    against_pytorch(Work::Rate(Box::new(run)), inputs, name, batch, device)
}

/// The median of three epochs of `gridsight train`. With no cache, each of them reads, decodes and
/// augments every picture. Validation and saving come between epochs, and do not count.
fn epochs(inputs: &Inputs, name: &str, batch: usize) -> Result<Job> {
    let flags = flags(inputs, name, batch, Device::Cpu)?;
    let folder = tempfile::tempdir()?;
    let line = format!("train {{}} --model {name} {flags} --epochs 3 --cache 0 --out {{}}");
    let paths = [inputs.dataset_of_all_classes(EPOCH_BATCHES * batch)?, folder.path().into()];
    let command = inputs.gridsight(&line, &paths);
    let run = move || output(command).and_then(|_| median_rate(&folder.path().join("metrics.csv")));
    against_pytorch(Work::Rate(Box::new(run)), inputs, name, batch, Device::Cpu)
}

/// Whole epochs of the default run on a new task, from the detector in `file`.
fn fine_tuning(inputs: &Inputs, file: &Path) -> Result<Job> {
    let dataset = inputs.dataset(EPOCH_BATCHES * 8, ImageSize::new(416, 320))?;
    let train = |epochs: usize, out: &Path| {
        let line = format!("train {{}} --model {{}} --device cpu --epochs {epochs} --out {{}}");
        inputs.gridsight(&line, &[dataset.clone(), file.into(), out.into()])
    };
    // The peer gets the same network, with the dataset's classes and at its size.
    let first = inputs.once("fine-tuned", |out| output(train(1, out)).map(drop))?;
    let first = first.join("last.safetensors");
    let exported = inputs.once("fine-tuned.onnx", |out| {
        let paths = [first.clone(), out.into()];
        output(inputs.gridsight("export {} --to onnx --raw --out {}", &paths)).map(drop)
    })?;
    let model = Model::open(first)?;
    let raw = outputs(PLAIN.detector(&model)?.backend(), &batch_of_one(model.input())?)?;
    let answer = raw.iter().flat_map(spot_values).collect();
    let arguments =
        json!({ "model": exported, "image": inputs.pixels(model.input())?, "batch": 8 });

    let folder = tempfile::tempdir()?;
    let command = train(5, folder.path());
    let run = move || output(command).and_then(|_| median_rate(&folder.path().join("metrics.csv")));
    let job = Job::from(Work::Rate(Box::new(run)));
    Ok(job.against("fine_tuning.training_peers", arguments, answer, F32_TOLERANCE).reduced(true))
}

fn median_rate(metrics: &Path) -> Result<f64> {
    let mut table = csv::Reader::from_path(metrics)?;
    let rates = table.deserialize().map(|epoch| epoch.map(|it: Speed| it.images_per_second));
    let mut rates = rates.collect::<Result<Vec<_>, _>>()?;
    rates.sort_by(f64::total_cmp);
    rates.get(rates.len() / 2).copied().context("the run finished no epoch")
}

/// What makes gridsight's steps as large as the peer's.
fn flags(inputs: &Inputs, name: &str, batch: usize, device: Device) -> Result<String> {
    let (size, device) = (inputs.model(name)?.input(), device_name(device));
    Ok(format!("--size {size} --batch {batch} --device {device}"))
}

/// The answer is one forward pass, which shows that the peer trains the same network.
fn against_pytorch(
    work: Work,
    inputs: &Inputs,
    name: &str,
    batch: usize,
    device: Device,
) -> Result<Job> {
    let model = inputs.model(name)?;
    let raw = outputs(PLAIN.detector(&model)?.backend(), &batch_of_one(model.input())?)?;
    let answer = raw.iter().flat_map(spot_values).collect();
    let mut arguments = for_peers(inputs, name, model.input(), device)?;
    arguments["batch"] = batch.into();
    let task = "darknet_torch.training_peers";
    // Only a GPU's peer computes in 16 bits.
    let reduced = device != Device::Cpu;
    Ok(Job::from(work).against(task, arguments, answer, F32_TOLERANCE).reduced(reduced))
}
