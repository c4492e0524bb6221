//! The settings of a training run.

mod layering;
mod presets;

use std::path::PathBuf;

use gridsight_geometry::ImageSize;
use gridsight_loader::Augmentation;
use gridsight_torch::{LossSettings, OptimizerSettings};
use serde::{Deserialize, Serialize};

/// The most pictures in one update. Above it, a number is surely a mistake.
const LARGEST_BATCH: f64 = 65_536.0;

/// How to train. Whatever is `None` is chosen from the data and the device, and a run saves the
/// recipe with those choices filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// A built-in architecture's name, or the path of an architecture `.toml`, a Darknet `.cfg`
    /// or a `.safetensors` model to fine-tune.
    pub model: String,
    /// First weights from a local file: a timm backbone's `.safetensors`, a gridsight model, or a
    /// cfg's Darknet weights, whole or partial.
    pub weights: Option<PathBuf>,
    /// Whether to start from the model's pretrained or saved weights rather than random ones.
    pub pretrained: bool,
    /// Decides the first weights, the order of pictures and their augmentation.
    pub seed: u32,
    /// Passes over the training pictures.
    pub epochs: Option<usize>,
    /// Seconds for the whole run, validation included. With `epochs`, whichever ends sooner.
    pub seconds: Option<f64>,
    /// The network's input.
    #[serde(default, with = "layering::size_as_text")]
    pub size: Option<ImageSize>,
    /// Pictures in each batch, over all ranks.
    pub batch: Option<usize>,
    /// Batches whose mean gradient makes one update.
    pub accumulate: usize,
    /// Whether anchors are fitted to the data, rather than kept from the model.
    pub fit_anchors: Option<bool>,
    /// The pretrained backbone does not learn down to this stride. 0 freezes nothing.
    pub freeze_stride: Option<u32>,
    /// Whether batch norm keeps its stored statistics, which helps with very small batches.
    pub freeze_statistics: bool,
    /// How far rare classes count more: objects are weighted by their class's frequency to minus
    /// this power. 0 weighs every object alike, and 1 every class.
    pub class_balance: f32,
    /// How the learning rate and the rest change over the run.
    pub schedule: Schedule,
    /// How weights follow their gradients.
    pub optimizer: OptimizerSettings,
    /// How the pictures vary.
    pub augmentation: Augmentation,
    /// What is minimised. `None` is the loss that suits the model's head.
    pub loss: Option<LossSettings>,
}

/// The course of a run. Shares are of the whole schedule, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The highest learning rate.
    pub learning_rate: Option<f64>,
    /// The share in which the rate climbs from zero. It then falls along a cosine.
    pub warmup: f64,
    /// The last rate, as a share of the highest.
    pub final_rate: f64,
    /// The saved weights are an average over about this share of the updates so far.
    pub average: f64,
    /// The first epochs, which are quiet: they have no mosaic and no `upside_down`, since those
    /// only pay once the pictures are familiar.
    pub quiet_epochs: usize,
    /// The last share of the run, which is quiet too, so that it ends on pictures as they are.
    pub quiet_ending: f64,
    /// Between the quiet parts, the least chance of a vertical flip.
    pub upside_down: f32,
    /// Epochs between validations.
    pub validate_every: Option<usize>,
    /// The run ends once this many epochs have passed without a better AP. 0 never ends it early.
    pub patience: usize,
}

/// A recipe that cannot be read or followed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum RecipeError {
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[error("{origin}: {problem}")]
    Invalid { origin: String, problem: String },
    #[error("{key} is {value}, but must be from {low} to {high}")]
    OutOfRange { key: &'static str, value: f64, low: f64, high: f64 },
}

impl Recipe {
    /// This recipe, with each open choice as `chosen` has it.
    pub(crate) fn completed_by(&self, chosen: &Self) -> Self {
        let schedule = Schedule {
            learning_rate: self.schedule.learning_rate.or(chosen.schedule.learning_rate),
            validate_every: self.schedule.validate_every.or(chosen.schedule.validate_every),
            ..self.schedule
        };
        let limits = if self.epochs.is_none() && self.seconds.is_none() { chosen } else { self };
        Self {
            epochs: limits.epochs,
            seconds: limits.seconds,
            size: self.size.or(chosen.size),
            batch: self.batch.or(chosen.batch),
            fit_anchors: self.fit_anchors.or(chosen.fit_anchors),
            freeze_stride: self.freeze_stride.or(chosen.freeze_stride),
            loss: self.loss.or(chosen.loss),
            schedule,
            ..self.clone()
        }
    }

    /// Names the first number that is out of range.
    pub fn validate(&self) -> Result<(), crate::Error> {
        let Self { schedule, optimizer, .. } = self;
        let count = |count: Option<usize>| count.map(|count| count as f64);
        let loss = self.loss.unwrap_or(presets::LOSS);
        let limits = [
            ("epochs", count(self.epochs), 1.0, 1e6),
            ("seconds", self.seconds, 0.001, 1e9),
            ("batch", count(self.batch), 1.0, LARGEST_BATCH),
            ("accumulate", Some(self.accumulate as f64), 1.0, LARGEST_BATCH),
            ("class_balance", Some(self.class_balance.into()), 0.0, 1.0),
            ("loss.truth_balance", Some(loss.truth_balance.into()), 0.0, 1.0),
            ("schedule.learning_rate", schedule.learning_rate, 0.0, f32::MAX.into()),
            ("schedule.warmup", Some(schedule.warmup), 0.0, 1.0),
            ("schedule.final_rate", Some(schedule.final_rate), 0.0, 1.0),
            ("schedule.average", Some(schedule.average), 0.0, 1.0),
            ("schedule.quiet_ending", Some(schedule.quiet_ending), 0.0, 1.0),
            ("schedule.upside_down", Some(schedule.upside_down.into()), 0.0, 1.0),
            ("schedule.validate_every", count(schedule.validate_every), 1.0, 1e6),
            ("optimizer.momentum", Some(optimizer.momentum), 0.0, 0.9999),
            ("optimizer.weight_decay", Some(optimizer.weight_decay), 0.0, 10.0),
            ("optimizer.max_gradient_norm", Some(optimizer.max_gradient_norm), 0.0, 1e9),
            ("loss.ignore_iou", Some(loss.ignore_iou.into()), 0.0, 1.0),
            ("loss.box_weight", Some(loss.box_weight), 0.0, 1e6),
            ("loss.object_weight", Some(loss.object_weight), 0.0, 1e6),
            ("loss.no_object_weight", Some(loss.no_object_weight), 0.0, 1e6),
            ("loss.class_weight", Some(loss.class_weight), 0.0, 1e6),
        ];
        for (key, value, low, high) in limits {
            if let Some(value) = value.filter(|value| !(low..=high).contains(value)) {
                return Err(RecipeError::OutOfRange { key, value, low, high }.into());
            }
        }
        Ok(self.augmentation.validate()?)
    }
}
