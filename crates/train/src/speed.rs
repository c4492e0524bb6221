//! Timing the training step by itself.

use std::path::Path;
use std::time::{Duration, Instant};

use gridsight_geometry::{ImageSize, Rect, Size, Truth};
use gridsight_model::Model;
use gridsight_recipe::{Freezing, LossSettings, Recipe};
use gridsight_torch::{Compute, Group, Learner, LearnerSettings};
use ndarray::Array4;

use crate::error::{Error, Result};
use crate::start::architecture;

/// Enough steps for a GPU to pick its kernels and record its graph.
const GPU_WARM_UP_STEPS: usize = 5;
/// About as many as a COCO picture has.
const OBJECTS: usize = 8;

/// Times whole training steps: forward, loss, backward, update and EMA, on one batch that is
/// already in memory.
pub struct StepTimer {
    model: Model,
    settings: LearnerSettings,
}

impl StepTimer {
    /// For a built-in network or a file's, with random weights and its own classes. It follows the
    /// default recipe, with nothing frozen. `size` is by default the network's own.
    pub fn new(
        model: &str,
        size: Option<ImageSize>,
        batch: usize,
        compute: Compute,
    ) -> Result<Self> {
        Recipe { batch: Some(batch), ..Recipe::default() }.validate()?;
        let architecture = architecture(Path::new(model))?;
        let classes = architecture.usual_spec().classes.clone();
        let spec = architecture.spec(classes, size.unwrap_or(architecture.input()), None)?;
        let settings = LearnerSettings {
            compute,
            batch,
            autotune: true,
            freezing: Freezing::to_stride(&spec, 0)?,
            loss: LossSettings::for_head(&spec.graph.outputs()[0].head),
            class_weights: Vec::new(),
            optimizer: Recipe::default().optimizer,
            rate_factors: Vec::new(),
        };
        Ok(Self::with_settings(Model::seeded(spec, 0)?, settings))
    }

    /// For any model and settings.
    pub fn with_settings(model: Model, settings: LearnerSettings) -> Self {
        Self { model, settings }
    }

    /// The network's input size.
    pub fn input(&self) -> ImageSize {
        self.model.input()
    }

    /// The pictures a second, over about `duration` and at least two steps.
    pub fn images_per_second(&self, duration: Duration) -> Result<f64> {
        self.with_steps(|steps| {
            steps.rate_over(self.warm_up_steps(), Duration::ZERO)?;
            steps.rate_over(2, duration)
        })
    }

    /// The same, from the fewest steps that tell. If the first takes longer than `patience`, the
    /// network is too slow for a closer figure to matter.
    pub(crate) fn estimate_images_per_second(&self, patience: Duration) -> Result<f64> {
        self.with_steps(|steps| {
            let started = Instant::now();
            let warming_up = steps.rate_over(self.warm_up_steps(), Duration::ZERO)?;
            // A GPU's first steps say nothing of the later ones.
            if started.elapsed() > patience && !self.settings.compute.device.is_cuda() {
                return Ok(warming_up);
            }
            steps.rate_over(2, Duration::ZERO)
        })
    }

    fn warm_up_steps(&self) -> usize {
        if self.settings.compute.device.is_cuda() { GPU_WARM_UP_STEPS } else { 1 }
    }

    fn with_steps(&self, time: impl FnOnce(&mut Steps) -> Result<f64>) -> Result<f64> {
        let run = || {
            time(&mut Steps {
                learner: Learner::new(&self.model, &self.settings)?,
                images: self.images()?,
                truths: vec![self.truths(); self.settings.batch],
            })
        };
        run().map_err(|error: Error| error.explained(self.settings.batch, self.input()))
    }

    /// A pattern with some detail everywhere.
    fn images(&self) -> Result<Array4<u8>> {
        let input = self.input();
        let bytes = self.settings.batch.saturating_mul(input.pixels() * 3);
        let mut pixels = Vec::new();
        pixels.try_reserve_exact(bytes).map_err(|_| gridsight_loader::Error::OutOfMemory(bytes))?;
        let shape = (self.settings.batch, input.height as usize, input.width as usize, 3);
        let pattern = |(n, y, x, channel)| (n * 31 + y * x / 7 + channel * 85_usize) as u8;
        pixels.extend(ndarray::indices(shape).into_iter().map(pattern));
        Ok(Array4::from_shape_vec(shape, pixels).expect("one byte for each index"))
    }

    /// Boxes of growing size along a diagonal.
    fn truths(&self) -> Vec<Truth> {
        let Size { width, height } = self.input().into();
        let truth = |index: usize| {
            let share = (index + 1) as f32 / (OBJECTS + 1) as f32;
            let size = Size::new(width * share / 2.0, height * share / 3.0);
            let rect = Rect::from_center([width * share, height * (1.0 - share)], size);
            Truth { class_id: index % self.model.classes().len(), rect: rect.clip(self.input()) }
        };
        (0..OBJECTS).map(truth).collect()
    }
}

/// A learner, and the batch that it is given again and again.
struct Steps {
    learner: Learner,
    images: Array4<u8>,
    truths: Vec<Vec<Truth>>,
}

impl Steps {
    /// Pictures a second, over at least `least_steps` and at least `duration`.
    fn rate_over(&mut self, least_steps: usize, duration: Duration) -> Result<f64> {
        let started = Instant::now();
        let mut steps = 0;
        while steps < least_steps || started.elapsed() < duration {
            self.learner.forward_backward(self.images.view(), &self.truths, &[], 0)?;
            self.learner.update(&Group::alone(), 1e-4, 0.99)?;
            steps += 1;
        }
        self.learner.synchronize()?;
        Ok((steps * self.truths.len()) as f64 / started.elapsed().as_secs_f64())
    }
}
