//! Choosing what a recipe leaves open, from the data and the device.

use gridsight_loader::Source;
use gridsight_model::{Model, transfer};
use gridsight_torch::{Algorithm, Compute, Freezing, LearnerSettings};

use crate::error::{Error, Result};
use crate::event::Listener;
use crate::start::{Origin, Start};
use crate::{Event, Recipe};

/// The most that a rare class's objects outweigh the commonest's, lest a stray label rule a batch.
const MOST_LIFT: f64 = 8.0;
/// The pictures and seconds from which a run on a GPU repays cuDNN's autotuning.
const LONG_RUN: (usize, f64) = (1_000_000, 600.0);
/// What validating a picture costs, as a share of training on one.
const VALIDATION_COST: f64 = 0.3;
/// The share of a run that validation may take.
const VALIDATION_SHARE: f64 = 0.04;
/// Besides its pictures, a validation costs about this many batches.
const VALIDATION_OVERHEAD: f64 = 1.0;

/// What a run has to work with.
pub(crate) struct Circumstances<'a> {
    pub(crate) train: &'a dyn Source,
    pub(crate) validation: &'a dyn Source,
    pub(crate) compute: Compute,
    pub(crate) ranks: usize,
}

impl Circumstances<'_> {
    /// The recipe with the choices that depend on the first weights made, and the first model.
    pub(crate) fn choose(
        &self,
        recipe: &Recipe,
        start: Start,
        listener: Listener<'_>,
    ) -> Result<(Recipe, Model)> {
        let (mut recipe, classes) = (recipe.clone(), self.train.classes());
        let Start { architecture, weights, origin, .. } = start;
        let usual = architecture.usual_spec();
        // A detector that already knows these classes has learned them at its own size and anchors.
        let goes_on = matches!(origin, Origin::Detector) && usual.classes == classes;
        let mut context = gridsight_recipe::Context::new(self.train);
        context.on_gpu = self.compute.device.is_cuda();
        if goes_on {
            context.first_weights =
                gridsight_recipe::FirstWeights::Detector { shares_classes: true, loss: None };
        }
        let Recipe { size, seconds, seed, fit_anchors, .. } = recipe;
        let choices =
            gridsight_recipe::Recipe { size, seconds, seed, fit_anchors, ..Default::default() };
        let spec = choices.choose_network(&architecture, &context)?.spec;
        recipe.size = Some(spec.input);
        recipe.fit_anchors.get_or_insert(!goes_on);
        let mut note = |text: String| {
            let _ = listener(Event::Note(&text));
        };
        let (model, layers) = transfer(&weights, &spec, recipe.seed.into())?;
        note(match &origin {
            Origin::Random => "starting from random weights".into(),
            _ if layers.kept.is_empty() => return Err(Error::NothingFits(recipe.model)),
            Origin::ImageNet(name) => format!("starting from the ImageNet backbone {name}"),
            Origin::Detector => layers.to_string(),
        });
        recipe.freeze_stride.get_or_insert(if matches!(origin, Origin::ImageNet(_)) {
            4
        } else {
            0
        });
        recipe.loss = Some(recipe.loss_for(&spec.graph.outputs()[0].head));
        self.choose_schedule(&mut recipe);
        Ok((recipe, model))
    }

    fn choose_schedule(&self, recipe: &mut Recipe) {
        let pictures = self.train.len();
        // Larger sets have steps to spare for larger batches, which a GPU needs to be busy.
        let largest = if self.compute.device.is_cuda() { 64 } else { 16 };
        let batch =
            (pictures / 128).next_power_of_two().clamp(8, largest).next_multiple_of(self.ranks);
        let batch = *recipe.batch.get_or_insert(batch);
        if recipe.seconds.is_none() {
            // Ten times the pictures get about three times the steps.
            recipe
                .epochs
                .get_or_insert(((2000.0 / (pictures as f64).sqrt()) as usize).clamp(30, 500));
        }
        let scale = (batch * recipe.accumulate) as f64 / 8.0;
        recipe.schedule.learning_rate.get_or_insert(match recipe.optimizer.algorithm {
            Algorithm::AdamW => 0.003 * scale.sqrt().min(1.5),
            Algorithm::Sgd => 0.001,
        });
        let epochs =
            self.validation_cost(batch) / VALIDATION_SHARE / pictures.div_ceil(batch) as f64;
        recipe.schedule.validate_every.get_or_insert(epochs.ceil() as usize);
    }

    /// In batches.
    fn validation_cost(&self, batch: usize) -> f64 {
        VALIDATION_OVERHEAD + VALIDATION_COST * self.validation.len() as f64 / batch as f64
    }
}

/// A recipe with nothing left open, in the terms that the loop needs.
pub(crate) struct Plan {
    pub(crate) recipe: Recipe,
    /// Over all ranks.
    pub(crate) batch: usize,
    pub(crate) learning_rate: f64,
    pub(crate) validate_every: usize,
    /// An estimate, in batches.
    pub(crate) validation_cost: f64,
    pub(crate) learner: LearnerSettings,
    ranks: usize,
}

impl Plan {
    pub(crate) fn new(
        recipe: Recipe,
        model: &Model,
        circumstances: &Circumstances<'_>,
    ) -> Result<Self> {
        let (batch, ranks) = (recipe.batch.unwrap_or(1), circumstances.ranks);
        let pictures = recipe.epochs.map(|epochs| epochs.saturating_mul(circumstances.train.len()));
        let is_long = pictures.is_none_or(|pictures| pictures >= LONG_RUN.0)
            && recipe.seconds.is_none_or(|seconds| seconds >= LONG_RUN.1);
        Ok(Self {
            batch,
            learning_rate: recipe.schedule.learning_rate.unwrap_or_default(),
            validate_every: recipe.schedule.validate_every.unwrap_or(1),
            validation_cost: circumstances.validation_cost(batch),
            learner: LearnerSettings {
                autotune: is_long,
                class_weights: class_weights(
                    &class_counts(circumstances.train),
                    recipe.class_balance,
                ),
                ..learner_settings(&recipe, model, circumstances.compute, batch.div_ceil(ranks))?
            },
            ranks,
            recipe,
        })
    }

    pub(crate) fn describe(&self, model: &Model) -> String {
        let epochs = self
            .recipe
            .epochs
            .map(|epochs| format!("{epochs} epoch{}", if epochs == 1 { "" } else { "s" }));
        let limits: Vec<_> = epochs
            .into_iter()
            .chain(self.recipe.seconds.map(|seconds| format!("{seconds} s")))
            .collect();
        let ranks =
            if self.ranks > 1 { format!(", over {} ranks", self.ranks) } else { String::new() };
        format!(
            "training {} at {} for {}, in batches of {}, on {}{ranks}",
            self.recipe.model,
            model.input(),
            limits.join(" or "),
            self.batch,
            self.learner.compute,
        )
    }
}

/// How `recipe` has one process learn `model`, from `batch` pictures at a time.
pub(crate) fn learner_settings(
    recipe: &Recipe,
    model: &Model,
    compute: Compute,
    batch: usize,
) -> Result<LearnerSettings> {
    let (graph, input) = (model.graph(), model.input());
    let finest_rows =
        input.height.checked_div(recipe.freeze_stride.unwrap_or(0)).unwrap_or(u32::MAX) as usize;
    // A pooled side branch, such as squeeze-and-excitation, has one row whatever its stage.
    let is_frozen = |(shape, in_backbone): &(gridsight_model::Shape, bool)| {
        *in_backbone && (shape.rows >= finest_rows || shape.rows * shape.cols == 1)
    };
    let nodes = graph
        .shapes(input)?
        .into_iter()
        .zip(graph.backbone())
        .skip(1)
        .take_while(is_frozen)
        .count()
        + 1;
    // In a network of one line, that line is all backbone, and its head must still learn.
    let last_with_weights = graph.parameters(input)?.last().map_or(0, |parameter| parameter.node);
    Ok(LearnerSettings {
        compute,
        batch,
        freezing: Freezing {
            nodes: nodes.min(last_with_weights),
            statistics: recipe.freeze_statistics,
        },
        loss: recipe.loss_for(&graph.outputs()[0].head),
        autotune: true,
        class_weights: Vec::new(),
        optimizer: recipe.optimizer,
    })
}

fn class_counts(source: &dyn Source) -> Vec<f64> {
    let mut counts = vec![0.0; source.classes().len()];
    for label in (0..source.len()).flat_map(|index| source.annotations(index)) {
        counts.get_mut(label.class_id).into_iter().for_each(|count| *count += 1.0);
    }
    counts
}

/// Each class's frequency to the power −`balance`, scaled so that the mean object weighs 1.
fn class_weights(counts: &[f64], balance: f32) -> Vec<f32> {
    let most = counts.iter().copied().fold(1.0, f64::max);
    let lift = |count: f64| (most / count.max(1.0)).powf(balance.into()).min(MOST_LIFT);
    let mean =
        counts.iter().map(|&count| count * lift(count)).sum::<f64>() / counts.iter().sum::<f64>();
    counts.iter().map(|&count| (lift(count) / mean) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_classes_weigh_more_up_to_a_limit_and_the_mean_object_weighs_one() {
        assert_eq!(class_weights(&[90.0, 10.0], 0.0), [1.0, 1.0]);
        assert_eq!(class_weights(&[90.0, 10.0], 0.5), [(1.0 / 1.2_f64) as f32, 2.5]);
        let capped = class_weights(&[1000.0, 1.0, 0.0], 1.0);
        assert_eq!(capped[1] / capped[0], 8.0);
    }
}
