//! Timing the training step by itself.

use std::time::{Duration, Instant};

use gridsight_geometry::{ImageSize, Rect, Size, Truth};
use gridsight_model::Model;
use gridsight_torch::{Compute, Group, Learner};
use ndarray::Array4;

use crate::Recipe;
use crate::error::Result;
use crate::plan::learner_settings;
use crate::start::architecture;

/// Enough for a GPU to pick its kernels and record its graph.
const WARM_UP_STEPS: [usize; 2] = [1, 5];
/// About as many as a COCO picture has.
const OBJECTS: usize = 8;

/// The network that `model` names, as a recipe would, with random weights and its own classes.
pub fn untrained(model: &str, size: Option<ImageSize>) -> Result<Model> {
    let architecture = architecture(model)?;
    let classes = architecture.usual_spec().classes.clone();
    Ok(Model::seeded(architecture.spec(classes, size.unwrap_or(architecture.input()), None)?, 0)?)
}

/// How many pictures a second `model` trains on: forward, loss, backward, update and average,
/// with the default recipe and nothing frozen, on one batch that is already in memory. It times
/// whole steps for about `duration`.
pub fn images_per_second(
    model: &Model,
    compute: Compute,
    batch: usize,
    duration: Duration,
) -> Result<f64> {
    let recipe = Recipe { batch: Some(batch), ..Recipe::default() };
    recipe.validate()?;
    let mut learner = Learner::new(model, &learner_settings(&recipe, model, compute, batch)?)?;
    let (input, Size { width, height }) = (model.input(), model.input().into());
    let shape = (batch, input.height as usize, input.width as usize, 3);
    let images = Array4::from_shape_fn(shape, |(n, y, x, c)| (n * 31 + y * x / 7 + c * 85) as u8);
    let truths = (0..OBJECTS).map(|index| {
        let share = (index + 1) as f32 / (OBJECTS + 1) as f32;
        let size = Size::new(width * share / 2.0, height * share / 3.0);
        let rect = Rect::from_center([width * share, height * (1.0 - share)], size).clip(input);
        Truth { class_id: index % model.classes().len(), rect }
    });
    let truths = vec![truths.collect(); batch];

    let mut run = |is_enough: &dyn Fn(usize, Duration) -> bool| {
        let (started, mut steps) = (Instant::now(), 0);
        while !is_enough(steps, started.elapsed()) {
            learner.forward_backward(images.view(), &truths, &[], 0)?;
            learner.update(&Group::alone(), 1e-4, 0.99)?;
            steps += 1;
        }
        learner.synchronize()?;
        Ok((steps * batch) as f64 / started.elapsed().as_secs_f64())
    };
    let warm_up = WARM_UP_STEPS[usize::from(compute.device.is_cuda())];
    run(&|steps, _| steps >= warm_up)
        .and_then(|_| run(&|steps, elapsed| steps >= 2 && elapsed >= duration))
}
