//! The geometry and encoding crates.

use std::path::PathBuf;

use anyhow::Result;
use gridsight::encoding::{Assignment, Labels, Level, decode, fit_anchors};
use gridsight::geometry::{Detection, ImageSize, Overlap, Rect, Size, Truth, iou_matrix, nms};
use ndarray::Array3;
use rand::RngExt;
use serde_json::json;

use crate::inputs::Inputs;
use crate::inputs::boxes::{Boxes, CLASSES};
use crate::job::{Job, Row, spot_values};

const INPUT: ImageSize = ImageSize::square(416);
const NMS_IOU: f32 = 0.45;
/// YOLOv3's, finest level first.
const ANCHORS: [[[f32; 2]; 3]; 3] = [
    [[10.0, 13.0], [16.0, 30.0], [33.0, 23.0]],
    [[30.0, 61.0], [62.0, 45.0], [59.0, 119.0]],
    [[116.0, 90.0], [156.0, 198.0], [373.0, 326.0]],
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for count in [100, 2000] {
        rows.push(Row::new(format!("geometry/iou/{count}x{count}"), move |it| iou(it, count)));
    }
    for count in [1000, 10_000] {
        rows.push(Row::new(format!("geometry/nms/{count}"), move |it| suppress(it, count)));
    }
    rows.push(Row::new("geometry/nms/scattered-100000".into(), |_| {
        Ok(suppress_scattered(100_000))
    }));
    for (images, each) in [(8, 7), (64, 50)] {
        let name = format!("encoding/labels/{images}x{each}");
        rows.push(Row::new(name, move |it| labels(it, images, each)));
    }
    for side in [416, 1280] {
        rows.push(Row::new(format!("encoding/decode/{side}"), move |_| Ok(decoding(side))));
    }
    for count in [5000, 500_000] {
        rows.push(Row::new(format!("encoding/anchors/{count}"), move |_| {
            let truths = Boxes::in_picture(INPUT).truths(count);
            let sizes: Vec<_> = truths.iter().map(|truth| truth.rect.size()).collect();
            Ok(Job::function(move || Ok(fit_anchors(&sizes, 9, 0))))
        }));
    }
    rows
}

/// Clustered boxes, their scores, and a file of both for the peers.
fn candidates(inputs: &Inputs, count: usize) -> Result<(Vec<Rect>, Vec<f32>, PathBuf)> {
    let found = Boxes::in_picture(ImageSize::new(1280, 960)).clustered(count);
    let row = |&Detection { rect, score, .. }| [rect.x1, rect.y1, rect.x2, rect.y2, score];
    let path =
        inputs.json(&format!("boxes-{count}"), &found.iter().map(row).collect::<Vec<_>>())?;
    let (rects, scores) = found.iter().map(|it| (it.rect, it.score)).unzip();
    Ok((rects, scores, path))
}

fn iou(inputs: &Inputs, count: usize) -> Result<Job> {
    let (rects, _, path) = candidates(inputs, count)?;
    let answer = spot_values(&iou_matrix(&rects, &rects));
    let job = Job::function(move || Ok(iou_matrix(&rects, &rects)));
    Ok(job.against("boxes.iou_peers", json!({ "path": path }), answer, 1e-5))
}

fn suppress(inputs: &Inputs, count: usize) -> Result<Job> {
    let (rects, scores, path) = candidates(inputs, count)?;
    let run = move || Ok(nms(&rects, &scores, NMS_IOU, Overlap::default()));
    let mut kept: Vec<f64> = run()?.into_iter().map(|index| index as f64).collect();
    kept.sort_by(f64::total_cmp);
    let arguments = json!({ "path": path, "threshold": NMS_IOU });
    Ok(Job::function(run).against("boxes.nms_peers", arguments, kept, 0.0))
}

/// Small boxes all over a large picture. So many survive that suppression uses its spatial index.
fn suppress_scattered(count: usize) -> Job {
    let mut rng = Boxes::in_picture(INPUT).rng;
    let mut candidate = |_| {
        let center = [rng.random_range(0.0..5000.0), rng.random_range(0.0..5000.0)];
        let size = Size::new(rng.random_range(20.0..60.0), rng.random_range(20.0..60.0));
        (Rect::from_center(center, size), rng.random::<f32>())
    };
    let (rects, scores): (Vec<_>, Vec<_>) = (0..count).map(&mut candidate).unzip();
    Job::function(move || Ok(nms(&rects, &scores, NMS_IOU, Overlap::default())))
}

fn levels(input: ImageSize) -> Vec<Level> {
    let level = |(stride, anchors): (u32, [[f32; 2]; 3])| {
        Level::v3(input, stride, anchors.map(Size::from), CLASSES)
    };
    [8, 16, 32].into_iter().zip(ANCHORS).map(level).collect()
}

/// Dense YOLOv3 targets for `images` images of `each` boxes.
fn labels(inputs: &Inputs, images: usize, each: usize) -> Result<Job> {
    let mut boxes = Boxes::in_picture(INPUT);
    let truths: Vec<_> = (0..images).map(|_| boxes.truths(each)).collect();
    let row = |&Truth { rect, class_id }| [rect.x1, rect.y1, rect.x2, rect.y2, class_id as f32];
    let rows: Vec<Vec<_>> = truths.iter().map(|image| image.iter().map(row).collect()).collect();
    let path = inputs.json(&format!("labels-{images}"), &rows)?;

    let levels = levels(INPUT);
    let run = move || Ok(Labels::encode_levels(&levels, &truths, Assignment::BestAnchor)?);
    let sums = |it: &Labels| {
        [
            weighted_sum(&it.objectness, 0.0),
            weighted_sum(&it.location, 0.0),
            weighted_sum(&it.classification, 0.0),
            weighted_sum(&it.scale, 1.0),
        ]
    };
    let answer = run()?.iter().flat_map(sums).collect();
    let anchors = ANCHORS.as_flattened();
    let side = INPUT.width;
    let arguments = json!({ "path": path, "anchors": anchors, "side": side, "classes": CLASSES });
    Ok(Job::function(run).against("boxes.label_peers", arguments, answer, 1e-5))
}

/// Sums what differs from `blank`, weighted by position so that a misplaced value shows.
fn weighted_sum<'a>(values: impl IntoIterator<Item = &'a f32>, blank: f32) -> f64 {
    let weighted = |(at, value): (usize, &f32)| f64::from(value - blank) * (1 + at % 7) as f64;
    values.into_iter().enumerate().map(weighted).sum()
}

/// Raw outputs like a trained model's, in which one value in a hundred is likely.
fn decoding(side: u32) -> Job {
    let input = ImageSize::square(side);
    let mut rng = Boxes::in_picture(INPUT).rng;
    let mut logit = || if rng.random_bool(0.01) { 1.0 } else { rng.random_range(-12.0..-4.0) };
    let with_output = |Level { head, grid }| {
        let raw = Array3::from_shape_simple_fn(head.output_shape(grid), &mut logit);
        (head, raw)
    };
    let heads: Vec<_> = levels(input).into_iter().map(with_output).collect();
    Job::function(move || {
        let mut found = Vec::new();
        for (head, raw) in &heads {
            decode(head, input, raw.view(), 0.25, &mut found)?;
        }
        Ok(found)
    })
}
