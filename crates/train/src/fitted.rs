//! The validation pictures at the network's input size, kept within a budget of bytes.

use std::sync::Arc;

use gridsight_detect::Detector;
use gridsight_geometry::{Detection, Placement};
use gridsight_loader::{Failures, Source};
use gridsight_model::Spec;
use ndarray::ArrayView4;
use rayon::prelude::*;

use crate::error::Result;

/// A picture at the network's input size.
struct Fitted {
    index: usize,
    placement: Placement,
    pixels: Vec<u8>,
}

pub(crate) struct FittedPictures {
    source: Arc<dyn Source>,
    /// For each picture, its pixels if the budget had room for them.
    kept: Vec<Option<Fitted>>,
    spare_bytes: usize,
    pub(crate) failures: Arc<Failures>,
}

impl FittedPictures {
    pub(crate) fn new(source: Arc<dyn Source>, cache_bytes: usize) -> Self {
        let kept = (0..source.len()).map(|_| None).collect();
        Self { source, kept, spare_bytes: cache_bytes, failures: Arc::default() }
    }

    /// The index and detections of each of the pictures at `indices` that can be read, in any
    /// order. Every call's detector must have the same input.
    pub(crate) fn detect(
        &mut self,
        detector: &Detector,
        indices: &[usize],
    ) -> Result<Vec<(usize, Vec<Detection>)>> {
        let unread = indices.par_iter().filter(|&&index| self.kept[index].is_none());
        let fresh: Vec<_> = unread.filter_map(|&index| self.fit(index, detector.spec())).collect();
        let kept = indices.iter().flat_map(|&index| &self.kept[index]);
        let pictures: Vec<_> = kept.chain(&fresh).collect();
        let found = detect_fitted(detector, &pictures)?;
        let found = pictures.iter().map(|picture| picture.index).zip(found).collect();

        for picture in fresh {
            if let Some(spare) = self.spare_bytes.checked_sub(picture.pixels.len()) {
                self.spare_bytes = spare;
                let index = picture.index;
                self.kept[index] = Some(picture);
            }
        }
        Ok(found)
    }

    fn fit(&self, index: usize, spec: &Spec) -> Option<Fitted> {
        let mut pixels = vec![0; spec.input.pixels() * 3];
        let outcome = self.source.fit(index, spec.input, spec.resize, &mut pixels);
        let placement = self.failures.watch(&*self.source, index, outcome).ok()?;
        Some(Fitted { index, placement, pixels })
    }
}

fn detect_fitted(detector: &Detector, pictures: &[&Fitted]) -> Result<Vec<Vec<Detection>>> {
    let input = detector.input();
    let run = |batch: &[&Fitted]| {
        let placements: Vec<_> = batch.iter().map(|it| it.placement).collect();
        let pixels = batch.iter().map(|it| &it.pixels[..]).collect::<Vec<_>>().concat();
        let shape = (batch.len(), input.height as usize, input.width as usize, 3);
        let images = ArrayView4::from_shape(shape, &pixels).expect("one input for each picture");
        detector.detect_fitted(images, &placements)
    };
    let batch = detector.backend().preferred_batch().max(1);
    // libtorch stays on this thread: another would start a second team of OpenMP threads.
    let batches: std::result::Result<Vec<_>, _> = if detector.backend().has_own_threads() {
        pictures.chunks(batch).map(run).collect()
    } else {
        pictures.par_chunks(batch).map(run).collect()
    };
    Ok(batches?.into_iter().flatten().map(|found| found.detections).collect())
}
