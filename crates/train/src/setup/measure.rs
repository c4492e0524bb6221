//! What a new run measures before it starts.

use std::time::Duration;

use gridsight_model::{Model, Spec};
use gridsight_recipe::Plan;
use gridsight_torch::{Compute, restore_batch_norm};
use ndarray::Array4;
use rayon::prelude::*;

use super::{Job, learner_settings};
use crate::error::{Error, Result};
use crate::speed::StepTimer;

/// The pictures that an imported model's batch norms are measured on.
const NORM_PICTURES: usize = 32;
/// The share of a time limit after which no more steps are started to measure the speed.
const MEASURING_SHARE: f64 = 0.02;

impl Job<'_> {
    /// `model` with the batch norms that its exporter folded away, measured on training pictures.
    pub(super) fn with_batch_norm(&self, model: &Model) -> Result<Model> {
        let Spec { input, resize, .. } = *model.spec();
        let count = NORM_PICTURES.min(self.train.len()).div_ceil(self.group.ranks());
        let shape = (count, input.height as usize, input.width as usize, 3);
        let mut images = Array4::from_elem(shape, resize.padding());
        let pixels = images.as_slice_mut().expect("a new array is in standard layout");
        let train = self.train;
        let earlier = self.group.rank() * count;
        let all = self.group.ranks() * count;
        pixels.par_chunks_mut(input.pixels() * 3).enumerate().for_each(|(nth, pixels)| {
            let first = (earlier + nth) * train.len() / all;
            // The loader names any picture that cannot be read. Here the next one stands in for it.
            for index in (first..train.len()).take(NORM_PICTURES) {
                if train.fit(index, input, resize, pixels).is_ok() {
                    break;
                }
            }
        });
        restore_batch_norm(model, images.view(), self.device, self.group)
            .map_err(|error| Error::from(error).explained(count, input))
    }

    /// The pixels a second that all ranks together train on, from a small part of a time `limit`.
    pub(super) fn measure_speed(
        &self,
        model: &Model,
        plan: &Plan,
        compute: Compute,
        limit: f64,
    ) -> Result<f64> {
        let mut settings = learner_settings(plan, compute, self);
        settings.autotune = false;
        let timer = StepTimer::with_settings(model.clone(), settings);
        let patience = Duration::from_secs_f64(MEASURING_SHARE * limit);
        let mut speed = [timer.estimate_images_per_second(patience)?];
        self.group.sum_numbers(&mut speed)?;
        Ok(speed[0] * model.input().pixels() as f64)
    }
}
