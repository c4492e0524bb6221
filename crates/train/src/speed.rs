//! Timing the training step by itself.

use std::time::{Duration, Instant};

use gridsight_geometry::{ImageSize, Rect, Size, Truth};
use gridsight_model::Model;
use gridsight_recipe::{Freezing, LossSettings, Recipe};
use gridsight_torch::{Compute, Group, Learner, LearnerSettings};
use ndarray::Array4;

use crate::error::Result;
use crate::start::architecture;

/// Enough steps for a GPU to pick its kernels and record its graph.
const GPU_WARM_UP_STEPS: usize = 5;
/// About as many as a COCO picture has.
const OBJECTS: usize = 8;

/// Times whole training steps: forward, loss, backward, update and EMA. They follow the default
/// recipe with nothing frozen, on one batch that is already in memory.
pub struct StepTimer {
    model: Model,
    compute: Compute,
    batch: usize,
}

impl StepTimer {
    /// For the network that `model` names, as a recipe would, with random weights and its own
    /// classes. `size` is by default its own too.
    pub fn new(
        model: &str,
        size: Option<ImageSize>,
        batch: usize,
        compute: Compute,
    ) -> Result<Self> {
        Recipe { batch: Some(batch), ..Recipe::default() }.validate()?;
        let architecture = architecture(model)?;
        let classes = architecture.usual_spec().classes.clone();
        let spec = architecture.spec(classes, size.unwrap_or(architecture.input()), None)?;
        Ok(Self { model: Model::seeded(spec, 0)?, compute, batch })
    }

    /// The network's input size.
    pub fn input(&self) -> ImageSize {
        self.model.input()
    }

    /// The pictures a second, over about `duration` and at least two steps.
    pub fn images_per_second(&self, duration: Duration) -> Result<f64> {
        self.time(duration).map_err(|error| error.explained(self.batch, self.input()))
    }

    fn time(&self, duration: Duration) -> Result<f64> {
        let settings = LearnerSettings {
            compute: self.compute,
            batch: self.batch,
            autotune: true,
            freezing: Freezing::to_stride(self.model.spec(), 0)?,
            loss: LossSettings::for_head(&self.model.graph().outputs()[0].head),
            class_weights: Vec::new(),
            optimizer: Recipe::default().optimizer,
        };
        let mut learner = Learner::new(&self.model, &settings)?;
        let images = self.images()?;
        let truths = vec![self.truths(); self.batch];

        let mut rate_over = |least_steps: usize, duration: Duration| -> Result<f64> {
            let started = Instant::now();
            let mut steps = 0;
            while steps < least_steps || started.elapsed() < duration {
                learner.forward_backward(images.view(), &truths, &[], 0)?;
                learner.update(&Group::alone(), 1e-4, 0.99)?;
                steps += 1;
            }
            learner.synchronize()?;
            Ok((steps * self.batch) as f64 / started.elapsed().as_secs_f64())
        };
        let warm_up_steps = if self.compute.device.is_cuda() { GPU_WARM_UP_STEPS } else { 1 };
        rate_over(warm_up_steps, Duration::ZERO)?;
        rate_over(2, duration)
    }

    /// A pattern with some detail everywhere.
    fn images(&self) -> Result<Array4<u8>> {
        let input = self.input();
        let bytes = self.batch.saturating_mul(input.pixels() * 3);
        let mut pixels = Vec::new();
        pixels.try_reserve_exact(bytes).map_err(|_| gridsight_loader::Error::OutOfMemory(bytes))?;
        let shape = (self.batch, input.height as usize, input.width as usize, 3);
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
