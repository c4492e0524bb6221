//! Scoring a model on the validation pictures, shared between the ranks.

use std::sync::Arc;

use gridsight_detect::{Detector, Precision, Settings};
use gridsight_geometry::{Detection, ImageSize, Placement, Rect, ResizeMode};
use gridsight_image::fit;
use gridsight_loader::{Source, SourceError};
use gridsight_metrics::{CocoScores, Evaluator, Prediction};
use gridsight_model::Model;
use gridsight_torch::tch::Device;
use gridsight_torch::{Group, TorchBackend};
use ndarray::ArrayView4;
use rayon::prelude::*;

use crate::error::Result;

/// The numbers that carry a detection between ranks: class, score and corners.
const FIELDS: usize = 6;

/// Pictures fitted to the input, ready to run as one batch.
#[derive(Default)]
struct Chunk {
    indices: Vec<usize>,
    placements: Vec<Placement>,
    pixels: Vec<u8>,
}

pub(crate) struct Validator {
    source: Arc<dyn Source>,
    device: Device,
    /// This rank's first chunks, as many as the budget holds.
    kept: Vec<Chunk>,
    spare_bytes: usize,
    /// The pictures that could not be read in the first pass. They count as wholly missed.
    unreadable: Vec<String>,
    passes: usize,
}

impl Validator {
    pub(crate) fn new(source: Arc<dyn Source>, device: Device, cache_bytes: usize) -> Self {
        let (kept, unreadable) = (Vec::new(), Vec::new());
        Self { source, device, kept, spare_bytes: cache_bytes, unreadable, passes: 0 }
    }

    pub(crate) fn take_unreadable(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unreadable)
    }

    /// The scores, the same on every rank, and each picture's detections.
    pub(crate) fn score(
        &mut self,
        model: &Model,
        group: &Group,
    ) -> Result<(CocoScores, Vec<Vec<Detection>>)> {
        let found = gather(self.detect(model, group)?, group)?;
        let mut evaluator = Evaluator::new(model.classes().len());
        for (index, detections) in found.iter().enumerate() {
            let predictions: Vec<_> = detections.iter().copied().map(Prediction::from).collect();
            evaluator.add(self.source.annotations(index), &predictions);
        }
        Ok((evaluator.coco(), found))
    }

    /// The detections in this rank's share of the pictures. The others' lists stay empty.
    fn detect(&mut self, model: &Model, group: &Group) -> Result<Vec<Vec<Detection>>> {
        let backend = TorchBackend::new(model, self.device, Precision::Auto)?;
        let detector =
            Detector::new(model.spec(), Box::new(backend)).with_settings(Settings::for_scoring())?;
        let (input, resize) = (model.input(), model.spec().resize);
        let own: Vec<_> = (group.rank()..self.source.len()).step_by(group.ranks()).collect();
        let mut found = vec![Vec::new(); self.source.len()];
        for (number, indices) in own.chunks(detector.backend().preferred_batch().max(4)).enumerate()
        {
            let fresh = (number >= self.kept.len()).then(|| self.load(indices, input, resize));
            let chunk = fresh.as_ref().unwrap_or_else(|| &self.kept[number]);
            let shape = (chunk.indices.len(), input.height as usize, input.width as usize, 3);
            let images =
                ArrayView4::from_shape(shape, &chunk.pixels).expect("one input for each index");
            for (&index, detections) in
                chunk.indices.iter().zip(detector.detect_fitted(images, &chunk.placements)?)
            {
                found[index] = detections.detections;
            }
            let fits =
                |chunk: &Chunk| number == self.kept.len() && chunk.pixels.len() <= self.spare_bytes;
            if let Some(chunk) = fresh.filter(fits) {
                self.spare_bytes -= chunk.pixels.len();
                self.kept.push(chunk);
            }
        }
        self.passes += 1;
        Ok(found)
    }

    fn load(&mut self, indices: &[usize], input: ImageSize, resize: ResizeMode) -> Chunk {
        let source = &self.source;
        let fitted = indices.par_iter().map(|&index| {
            let placement = Placement::new(source.size(index), input, resize);
            // To the size that the full picture gets: a reduced one's shape may be a pixel off.
            let picture = source.picture(index, placement.resized)?.resized(placement.resized);
            let mut pixels = vec![0; input.pixels() * 3];
            fit(&picture, input, resize, &mut pixels);
            Ok::<_, SourceError>((placement, pixels))
        });
        let mut chunk = Chunk::default();
        for (&index, fitted) in indices.iter().zip(fitted.collect::<Vec<_>>()) {
            match fitted {
                Ok((placement, pixels)) => {
                    chunk.indices.push(index);
                    chunk.placements.push(placement);
                    chunk.pixels.extend(pixels);
                }
                Err(cause) if self.passes == 0 => {
                    self.unreadable
                        .push(format!("{cause}; its objects count as missed in validation"));
                }
                Err(_) => {}
            }
        }
        chunk
    }
}

/// Gives every rank every picture's detections, as a sum in which the other ranks add zeros.
fn gather(found: Vec<Vec<Detection>>, group: &Group) -> Result<Vec<Vec<Detection>>> {
    if group.ranks() == 1 {
        return Ok(found);
    }
    let mut counts: Vec<_> = found.iter().map(|detections| detections.len() as f64).collect();
    group.sum_numbers(&mut counts)?;
    let mut rows: Vec<[f64; FIELDS]> = Vec::new();
    for (detections, &count) in found.iter().zip(&counts) {
        let end = rows.len() + count as usize;
        rows.extend(detections.iter().map(|&Detection { class_id, score, rect }| {
            [class_id as f32, score, rect.x1, rect.y1, rect.x2, rect.y2].map(f64::from)
        }));
        rows.resize(end, [0.0; FIELDS]);
    }
    group.sum_numbers(rows.as_flattened_mut())?;
    let mut all = rows.into_iter().map(|row| {
        let [class_id, score, corners @ ..] = row.map(|number| number as f32);
        Detection { class_id: class_id as usize, score, rect: Rect::from(corners) }
    });
    Ok(counts.iter().map(|&count| all.by_ref().take(count as usize).collect()).collect())
}
