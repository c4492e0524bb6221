//! The image crate, and batches from the loader crate.

use std::sync::Arc;

use anyhow::{Context, Result};
use gridsight::data::{Dataset, OpenOptions};
use gridsight::geometry::{ImageSize, ResizeMode, Truth};
use gridsight::image::draw::{self, LabelledBox};
use gridsight::image::{Picture, fit};
use gridsight::loader::{Augmentation, Batch, Loader, Request, Samples, Settings};
use serde_json::json;

use crate::inputs::{Inputs, scene};
use crate::job::{Job, Row};

const BATCH: usize = 16;

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for size in [ImageSize::new(768, 576), ImageSize::new(4000, 3000)] {
        rows.push(Row::new(format!("image/decode/{size}"), move |inputs| {
            let jpeg = std::fs::read(inputs.photo(size)?)?;
            Ok(Job::function(move || Ok(Picture::decode(&jpeg)?)))
        }));
        rows.push(Row::new(format!("image/fit/{size}"), move |inputs| {
            let (picture, input) = (Picture::open(inputs.photo(size)?)?, ImageSize::square(416));
            let mut pixels = vec![0; 3 * input.pixels()];
            Ok(Job::function(move || {
                Ok(fit(picture.frame(), input, ResizeMode::Letterbox, &mut pixels))
            }))
        }));
        rows.push(Row::new(format!("image/draw/{size}"), move |_| drawing(size)));
    }
    // Each input has its pictures' aspect, so that neither side spends less by padding.
    let cases = [
        (64, ImageSize::new(640, 480), ImageSize::new(416, 312)),
        (32, ImageSize::new(1920, 1080), ImageSize::new(640, 360)),
    ];
    for (count, size, input) in cases {
        for (source, cached) in [("files", false), ("memory", true)] {
            let name = format!("loader/batches/{count}-of-{size}-from-{source}");
            rows.push(Row::new(name, move |it| batches(it, count, size, input, cached)));
        }
    }
    rows
}

fn drawing(size: ImageSize) -> Result<Job> {
    let mut scene = scene(size)?;
    let labelled = |&Truth { class_id, rect }| LabelledBox {
        rect,
        label: "bicycle 0.93".into(),
        color: draw::class_color(class_id),
    };
    let boxes: Vec<_> = scene.truths.iter().map(labelled).collect();
    Ok(Job::function(move || {
        draw::boxes(&mut scene.picture, &boxes);
        Ok(())
    }))
}

/// One epoch with the default augmentation.
fn batches(
    inputs: &Inputs,
    count: usize,
    size: ImageSize,
    input: ImageSize,
    cached: bool,
) -> Result<Job> {
    let path = inputs.dataset(count, size)?;
    let dataset = Dataset::open(&path, &OpenOptions::default())?;
    let samples = Samples::new(
        dataset.classes.clone(),
        dataset.split("train").context("no train split")?.samples.clone(),
    );
    let cache_bytes = if cached { 1 << 30 } else { 0 };
    let loader =
        Loader::new(Arc::new(samples), Settings { cache_bytes, ..Settings::new(input, BATCH) })?;
    let mut epoch = 0;
    let mut run = move |augmentation| -> Result<Vec<Batch>> {
        epoch += 1;
        let request = |step| Request { epoch, step, augmentation, input };
        Ok(loader.batches((0..loader.steps_per_epoch()).map(request)).collect::<Result<_, _>>()?)
    };

    let plain = run(Augmentation::none())?;
    let level = |channel| {
        let bytes = plain.iter().flat_map(|batch| batch.images.iter().skip(channel).step_by(3));
        mean(bytes.map(|&byte| f64::from(byte)))
    };
    let edge = |side: usize| {
        let truths = plain.iter().flat_map(|batch| batch.truths.iter().flatten());
        mean(truths.map(|truth| f64::from(<[f32; 4]>::from(truth.rect)[side])))
    };
    let answer = (0..3).map(level).chain((0..4).map(edge)).collect();
    let ImageSize { width, height } = input;
    let arguments =
        json!({ "path": path, "width": width, "height": height, "batch": BATCH, "cached": cached });
    let job = Job::function(move || run(Augmentation::default()));
    Ok(job.against("batches.batch_peers", arguments, answer, 2e-3))
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
