//! Scoring a model on the validation pictures, shared between the ranks.

use std::sync::Arc;
use std::time::Instant;

use gridsight_cpu::CpuBackend;
use gridsight_detect::{Backend, Detector, Precision, Settings};
use gridsight_evaluate::Scorer;
use gridsight_geometry::{Detection, Rect};
use gridsight_loader::Source;
use gridsight_metrics::CocoScores;
use gridsight_model::Model;
use gridsight_torch::tch::Device;
use gridsight_torch::{Group, TorchBackend};

use crate::error::Result;
use crate::fitted::FittedPictures;
use crate::unreadable::{are_too_many, wait_for_pictures};

/// The pictures that each rank takes at a time. A run can stop between two such rounds.
const ROUND: usize = 32;
/// The numbers that carry a detection between ranks: class, score and corners.
const FIELDS: usize = 6;

/// Hears of a validation's progress.
pub(crate) trait Observer {
    /// Picture `index` has these detections.
    fn found(&mut self, index: usize, detections: &[Detection]);
    /// `scored` of `total` pictures are done. Returns whether to stop.
    fn asks_to_stop(&mut self, scored: usize, total: usize) -> bool;
}

pub(crate) struct Validator<'a> {
    source: Arc<dyn Source>,
    device: Device,
    precision: Precision,
    group: &'a Group,
    pub(crate) pictures: FittedPictures,
}

impl<'a> Validator<'a> {
    pub(crate) fn new(
        source: Arc<dyn Source>,
        device: Device,
        precision: Precision,
        group: &'a Group,
        cache_bytes: usize,
    ) -> Self {
        let pictures = FittedPictures::new(source.clone(), cache_bytes);
        Self { source, device, precision, group, pictures }
    }

    /// The number of pictures.
    pub(crate) fn len(&self) -> usize {
        self.source.len()
    }

    /// The scores on the pictures that lie `gap` apart, which are the same on every rank. `None` if
    /// any rank's `observer` asked to stop.
    pub(crate) fn score(
        &mut self,
        model: &Model,
        gap: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<CocoScores>> {
        let indices: Vec<_> = (0..self.source.len()).step_by(gap + 1).collect();
        let mut scorer = Scorer::new(&self.detector(model)?, self.source.classes())?;
        let mut scored = 0;
        let mut missed = 0;
        for round in indices.chunks(ROUND * self.group.ranks()) {
            if scored > 0 && self.any_rank(observer.asks_to_stop(scored, indices.len()))? {
                return Ok(None);
            }
            let found = self.detect_patiently(scorer.detector(), round, missed, indices.len())?;
            for (&index, found) in round.iter().zip(found) {
                missed += usize::from(found.is_none());
                let found = found.unwrap_or_default();
                scorer.add(self.source.annotations(index), &found);
                observer.found(index, &found);
            }
            scored += round.len();
        }
        for labels in self.source.lost_annotations().iter().step_by(gap + 1) {
            scorer.add(labels, &[]);
        }
        Ok(Some(scorer.into_evaluator().coco()))
    }

    /// The seconds that scoring every picture would take, judged from a few. `None` if there are
    /// too few for that to save any time.
    pub(crate) fn estimate_seconds(&mut self, model: &Model) -> Result<Option<f64>> {
        let round = ROUND * self.group.ranks();
        if self.source.len() < 8 * round {
            return Ok(None);
        }
        let detector = self.detector(model)?;
        let indices: Vec<_> = (0..2 * round).collect();
        // The first round pays for the backend's warm-up.
        self.detect(&detector, &indices[..round])?;
        let started = Instant::now();
        self.detect(&detector, &indices[round..])?;
        let mut seconds = [started.elapsed().as_secs_f64() / self.group.ranks() as f64];
        self.group.sum_numbers(&mut seconds)?;
        Ok(Some(seconds[0] * self.source.len() as f64 / round as f64))
    }

    /// Runs `model` on what `gridsight eval` would, so that the two agree on its score.
    fn detector(&self, model: &Model) -> Result<Detector> {
        let precision = self.precision;
        let backend: Box<dyn Backend> = if self.device.is_cuda() {
            Box::new(TorchBackend::new(model, self.device, precision)?.without_cuda_graph())
        } else {
            // One thread for each picture, since pictures run side by side.
            let options =
                gridsight_cpu::Options { precision, threads: Some(1), ..Default::default() };
            Box::new(CpuBackend::new(model, &options)?)
        };
        Ok(Detector::new(model.spec(), backend).with_settings(Settings::for_scoring())?)
    }

    /// As [`Self::detect`], but waits and then fails if too many of the `total` pictures are
    /// unreadable, counting the `missed` ones of earlier rounds.
    fn detect_patiently(
        &mut self,
        detector: &Detector,
        round: &[usize],
        missed: usize,
        total: usize,
    ) -> Result<Vec<Option<Vec<Detection>>>> {
        let count = |found: &[Option<_>]| missed + found.iter().filter(|it| it.is_none()).count();
        let mut found = self.detect(detector, round)?;
        if are_too_many(count(&found), total) {
            wait_for_pictures("validation", total, &self.pictures.failures.clone(), || {
                found = self.detect(detector, round)?;
                Ok(count(&found))
            })?;
        }
        Ok(found)
    }

    /// The detections in each picture of `round`, or `None` for one that cannot be read. Each rank
    /// does its share, and gets all.
    fn detect(
        &mut self,
        detector: &Detector,
        round: &[usize],
    ) -> Result<Vec<Option<Vec<Detection>>>> {
        let own: Vec<_> =
            round.iter().copied().skip(self.group.rank()).step_by(self.group.ranks()).collect();
        let mut found = vec![None; round.len()];
        for (index, detections) in self.pictures.detect(detector, &own)? {
            found[round.partition_point(|&other| other < index)] = Some(detections);
        }
        gather(found, self.group)
    }

    fn any_rank(&self, own: bool) -> Result<bool> {
        let mut count = [f64::from(own)];
        self.group.sum_numbers(&mut count)?;
        Ok(count[0] > 0.0)
    }
}

/// Gives every rank every picture's detections, as a sum in which the other ranks add zeros.
fn gather(
    found: Vec<Option<Vec<Detection>>>,
    group: &Group,
) -> Result<Vec<Option<Vec<Detection>>>> {
    if group.ranks() == 1 {
        return Ok(found);
    }
    // For each picture: whether it was read, and how many detections it has.
    let summary =
        |found: &Option<Vec<_>>| found.as_ref().map_or([0.0; 2], |it| [1.0, it.len() as f64]);
    let mut summaries: Vec<_> = found.iter().map(summary).collect();
    group.sum_numbers(summaries.as_flattened_mut())?;

    let mut rows: Vec<[f64; FIELDS]> = Vec::new();
    for (detections, &[_, count]) in found.iter().zip(&summaries) {
        let end = rows.len() + count as usize;
        rows.extend(detections.iter().flatten().map(|&Detection { class_id, score, rect }| {
            [class_id as f32, score, rect.x1, rect.y1, rect.x2, rect.y2].map(f64::from)
        }));
        rows.resize(end, [0.0; FIELDS]);
    }
    group.sum_numbers(rows.as_flattened_mut())?;

    let mut all = rows.into_iter().map(|row| {
        let [class_id, score, corners @ ..] = row.map(|number| number as f32);
        Detection { class_id: class_id as usize, score, rect: Rect::from(corners) }
    });
    let take = |[was_read, count]: [f64; 2]| {
        (was_read > 0.0).then(|| all.by_ref().take(count as usize).collect())
    };
    Ok(summaries.into_iter().map(take).collect())
}
