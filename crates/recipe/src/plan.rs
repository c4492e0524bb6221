//! A recipe with every choice made.

use gridsight_geometry::ImageSize;
use gridsight_loader::{Augmentation, Source};
use gridsight_model::{Graph, Spec};

use crate::context::{Context, FirstWeights};
use crate::error::Error;
use crate::freezing::Freezing;
use crate::layering::LossChanges;
use crate::loss::LossSettings;
use crate::optimizer::Algorithm;
use crate::recipe::Recipe;
use crate::schedule::{Length, MosaicStart, Timetable};
use crate::sides::names_a_side;

/// The most that a rare class's objects outweigh the commonest's, lest a stray label rule a batch.
const MAX_CLASS_WEIGHT: f64 = 8.0;
/// What validating a picture costs, as a share of training on one.
const VALIDATION_COST: f64 = 0.3;
/// Besides its pictures, a validation costs about this many batches.
const VALIDATION_OVERHEAD: f64 = 1.0;
/// The share of a run that validation may take.
const VALIDATION_SHARE: f64 = 0.04;
/// A pretrained backbone is frozen down to this stride, which saves its costliest layers.
const BACKBONE_FREEZE_STRIDE: u32 = 4;
/// The factor on the rate for a pretrained backbone, which its untrained neck would otherwise spoil.
const PRETRAINED_BACKBONE_RATE: f64 = 0.3;
/// And that for the prediction layers of a detector on a new task, which have the most to learn.
const NEW_TASK_HEAD_RATE: f64 = 5.0;
/// The share of the usual rate at which a detector learns a new task.
const TRANSFER_SHARE: f64 = 1.0 / 3.0;
/// For one that knows the task, the share is its number of updates over this, since a run must have
/// time to settle again from wherever its rate takes it.
const UPDATES_TO_SETTLE: f64 = 3000.0;
/// The least and the greatest such share.
const FINE_TUNING_SHARE: (f64, f64) = (0.01, 0.3);

/// How a run trains. Unlike a [`Recipe`], it leaves nothing open.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The recipe that asks for exactly this plan, to save or to show.
    pub recipe: Recipe,
    /// When the run ends.
    pub length: Length,
    /// Pictures in each batch, over all ranks.
    pub batch: usize,
    /// The learning rate and all else that changes over the run.
    pub timetable: Timetable,
    /// For each of the graph's nodes, a factor on that rate.
    pub rate_factors: Vec<f64>,
    /// How the pictures vary, at most.
    pub augmentation: Augmentation,
    /// What does not learn.
    pub freezing: Freezing,
    /// What is minimised.
    pub loss: LossSettings,
    /// What each class's objects weigh in the loss. The mean object weighs 1.
    pub class_weights: Vec<f32>,
    /// An estimate of what one validation costs, in batches.
    pub validation_cost: f64,
}

impl Plan {
    /// Makes the choices that `recipe` leaves open, for the network that
    /// [`Recipe::choose_network`] gave. A plan's own recipe gives the same plan again, whatever
    /// the hardware and the first weights.
    pub fn new(recipe: &Recipe, spec: &Spec, context: &Context<'_>) -> Result<Self, Error> {
        recipe.validate()?;
        let pictures = context.train.len().max(1);
        let length = match (recipe.epochs, recipe.seconds) {
            (Some(epochs), Some(seconds)) => Length::Either(epochs, seconds),
            (Some(epochs), None) => Length::Epochs(epochs),
            (None, Some(seconds)) => Length::Seconds(seconds),
            (None, None) => Length::Epochs(usual_epochs(pictures)),
        };
        let batch = recipe.batch.unwrap_or_else(|| usual_batch(context));
        let validation_cost = VALIDATION_OVERHEAD
            + VALIDATION_COST * context.validation_pictures as f64 / batch as f64;
        let epochs_per_validation =
            validation_cost / VALIDATION_SHARE / pictures.div_ceil(batch) as f64;

        let schedule = recipe.schedule;
        let learning_rate = usual_rate(recipe, length, batch, spec.input, context);
        let backbone_rate = match context.first_weights {
            FirstWeights::Backbone => PRETRAINED_BACKBONE_RATE,
            FirstWeights::Random | FirstWeights::Detector { .. } => 1.0,
        };
        let head_rate = match context.first_weights {
            FirstWeights::Detector { knows_the_task: false, .. } => NEW_TASK_HEAD_RATE,
            _ => 1.0,
        };
        let timetable = Timetable {
            learning_rate: schedule.learning_rate.unwrap_or(learning_rate),
            backbone_rate: schedule.backbone_rate.unwrap_or(backbone_rate),
            head_rate: schedule.head_rate.unwrap_or(head_rate),
            warmup: schedule.warmup,
            final_rate: schedule.final_rate,
            average: schedule.average,
            mosaic_start: schedule
                .quiet_epochs
                .map_or(MosaicStart::Early, MosaicStart::AfterEpochs),
            quiet_ending: schedule.quiet_ending,
            validate_every: schedule
                .validate_every
                .unwrap_or(epochs_per_validation.ceil() as usize),
            patience: schedule.patience,
        };

        let freeze_stride = recipe.freeze_stride.unwrap_or(match context.first_weights {
            FirstWeights::Backbone | FirstWeights::Detector { knows_the_task: false, .. } => {
                BACKBONE_FREEZE_STRIDE
            }
            FirstWeights::Random | FirstWeights::Detector { knows_the_task: true, .. } => 0,
        });
        // A few batches' statistics would replace those that the weights were learned with.
        let statistics = recipe.freeze_statistics.unwrap_or(context.first_weights.know_the_task());
        let freezing = Freezing { statistics, ..Freezing::to_stride(spec, freeze_stride)? };

        let earlier_loss = match context.first_weights {
            FirstWeights::Detector { loss, .. } => loss,
            FirstWeights::Random | FirstWeights::Backbone => None,
        };
        let usual_loss = LossSettings::for_head(&spec.graph.outputs()[0].head);
        // YOLOv2's pull toward the anchors is for an untrained head.
        let earlier_loss = earlier_loss.map(|loss| LossSettings { anchor_pull_images: 0, ..loss });
        let loss =
            recipe.loss_changes.applied_to(recipe.loss.or(earlier_loss).unwrap_or(usual_loss));

        let mut augmentation = recipe.augmentation;
        let is_usual_flip = augmentation.flip_horizontal == Augmentation::default().flip_horizontal;
        let has_sides = context.train.classes().iter().any(|class| names_a_side(class));
        let keep_sides = recipe.keep_sides.unwrap_or(has_sides && is_usual_flip);
        if keep_sides {
            augmentation.flip_horizontal = 0.0;
        }

        Ok(Self {
            recipe: Recipe {
                epochs: length.epochs(),
                size: Some(spec.input),
                batch: Some(batch),
                freeze_stride: Some(freeze_stride),
                freeze_statistics: Some(statistics),
                schedule: timetable.into(),
                keep_sides: Some(keep_sides),
                loss: Some(loss),
                loss_changes: LossChanges::default(),
                ..recipe.clone()
            },
            length,
            batch,
            timetable,
            rate_factors: rate_factors(&spec.graph, &timetable),
            augmentation,
            freezing,
            loss,
            class_weights: class_weights(&class_counts(context.train), recipe.class_balance),
            validation_cost,
        })
    }
}

fn rate_factors(graph: &Graph, timetable: &Timetable) -> Vec<f64> {
    let factor = |in_backbone| if in_backbone { timetable.backbone_rate } else { 1.0 };
    let mut factors: Vec<_> = graph.backbone().into_iter().map(factor).collect();
    for node in graph.prediction_layers() {
        factors[node] = timetable.head_rate;
    }
    factors
}

/// Ten times the pictures get about three times the steps.
fn usual_epochs(pictures: usize) -> usize {
    ((2000.0 / (pictures as f64).sqrt()) as usize).clamp(30, 500)
}

/// Larger sets have steps to spare for larger batches, which a GPU needs to be busy.
fn usual_batch(context: &Context<'_>) -> usize {
    let largest = if context.on_gpu { 64 } else { 16 };
    let batch = (context.train.len() / 128).next_power_of_two().clamp(8, largest);
    batch.next_multiple_of(context.ranks.max(1))
}

fn usual_rate(
    recipe: &Recipe,
    length: Length,
    batch: usize,
    input: ImageSize,
    context: &Context<'_>,
) -> f64 {
    let pictures_per_update = (batch * recipe.accumulate) as f64;
    let rate = match recipe.optimizer.algorithm {
        Algorithm::AdamW => 0.003 * (pictures_per_update / 8.0).sqrt().min(1.5),
        Algorithm::Sgd => 0.001,
    };
    match context.first_weights {
        FirstWeights::Random | FirstWeights::Backbone => return rate,
        FirstWeights::Detector { knows_the_task: false, .. } => return TRANSFER_SHARE * rate,
        FirstWeights::Detector { knows_the_task: true, .. } => {}
    }
    let by_epochs = length.epochs().map(|epochs| epochs as f64 * context.train.len() as f64);
    let by_time = context.pictures_in(length.seconds(), input);
    let pictures = by_epochs.into_iter().chain(by_time).reduce(f64::min).unwrap_or(0.0);
    let (least, greatest) = FINE_TUNING_SHARE;
    rate * (pictures / pictures_per_update / UPDATES_TO_SETTLE).clamp(least, greatest)
}

fn class_counts(source: &dyn Source) -> Vec<f64> {
    let mut counts = vec![0.0; source.classes().len()];
    for label in (0..source.len()).flat_map(|index| source.annotations(index)) {
        if let Some(count) = counts.get_mut(label.class_id) {
            *count += 1.0;
        }
    }
    counts
}

/// Each class's frequency to the power −`balance`, scaled so that the mean object weighs 1.
fn class_weights(counts: &[f64], balance: f32) -> Vec<f32> {
    let most = counts.iter().copied().fold(1.0, f64::max);
    let weight = |count: f64| (most / count.max(1.0)).powf(balance.into()).min(MAX_CLASS_WEIGHT);
    let total: f64 = counts.iter().map(|&count| count * weight(count)).sum();
    let mean = total / counts.iter().sum::<f64>();
    counts.iter().map(|&count| (weight(count) / mean) as f32).collect()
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
