//! The settings of a training run.

use std::path::PathBuf;

use gridsight_encoding::Assignment;
use gridsight_geometry::ImageSize;
use gridsight_loader::Augmentation;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::layering::LossChanges;
use crate::loss::LossSettings;
use crate::optimizer::OptimizerSettings;
use crate::schedule::Schedule;

/// The most pictures in one update. Above it, a number is surely a mistake.
const LARGEST_BATCH: f64 = 65_536.0;

/// How to train. Whatever is `None` is chosen from the data and the device, which gives a
/// [`Plan`](crate::Plan).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// [`Self::AUTO`], the name of a pretrained model or a built-in architecture, or the path of an
    /// architecture `.toml`, or of a `.safetensors`, `.onnx` or Darknet `.cfg` model to fine-tune.
    pub model: String,
    /// First weights from a local file: a timm backbone's `.safetensors`, a gridsight model, or a
    /// cfg's Darknet weights, whole or partial.
    pub weights: Option<PathBuf>,
    /// Whether to start from the model's pretrained or saved weights rather than random ones.
    pub pretrained: bool,
    /// Decides the first weights, the anchors, the order of pictures and their augmentation.
    pub seed: u32,
    /// Passes over the training pictures.
    pub epochs: Option<usize>,
    /// Seconds for the whole run, validation included. With `epochs`, whichever ends sooner.
    pub seconds: Option<f64>,
    /// The network's input.
    #[serde(default, with = "size_as_text")]
    pub size: Option<ImageSize>,
    /// Pictures in each batch, over all ranks.
    pub batch: Option<usize>,
    /// Batches whose mean gradient makes one update.
    pub accumulate: usize,
    /// Whether anchors are fitted to the data, rather than kept from the model.
    pub fit_anchors: Option<bool>,
    /// The pretrained backbone does not learn down to this stride. 0 freezes nothing.
    pub freeze_stride: Option<u32>,
    /// Whether batch norm keeps its stored statistics, which suits fine-tuning and very small
    /// batches.
    pub freeze_statistics: Option<bool>,
    /// How far rare classes count more: objects are weighted by their class's frequency to minus
    /// this power. 0 weighs every object alike, and 1 every class.
    pub class_balance: f32,
    /// Whether left and right matter, so that no picture is mirrored. `None` is true if a class's
    /// name has a side in it, unless `augmentation.flip_horizontal` is changed, or given in TOML.
    pub keep_sides: Option<bool>,
    /// How the learning rate and the rest change over the run.
    pub schedule: Schedule,
    /// How weights follow their gradients.
    pub optimizer: OptimizerSettings,
    /// How the pictures vary.
    pub augmentation: Augmentation,
    /// What is minimised. `None` is the loss that the model was trained with, or else the one
    /// that suits its head.
    pub loss: Option<LossSettings>,
    /// Keys to change in that loss, once the model is known.
    #[serde(skip)]
    pub loss_changes: LossChanges,
}

impl Recipe {
    /// The default `model`: that of `weights` if they are given, else [`Self::PRETRAINED`] if it
    /// is wanted and can be had, else [`Self::ARCHITECTURE`].
    pub const AUTO: &str = "auto";
    /// The detector that a run starts from by default.
    pub const PRETRAINED: &str = "yolox-nano";
    /// The network that is trained without that detector.
    pub const ARCHITECTURE: &str = "mobilenetv4-small-anchor-free";

    /// This recipe, with each open choice as `chosen` has it.
    pub fn completed_by(&self, chosen: &Self) -> Self {
        let schedule = Schedule {
            learning_rate: self.schedule.learning_rate.or(chosen.schedule.learning_rate),
            backbone_rate: self.schedule.backbone_rate.or(chosen.schedule.backbone_rate),
            head_rate: self.schedule.head_rate.or(chosen.schedule.head_rate),
            validate_every: self.schedule.validate_every.or(chosen.schedule.validate_every),
            quiet_epochs: self.schedule.quiet_epochs.or(chosen.schedule.quiet_epochs),
            ..self.schedule
        };
        let limits = if self.epochs.is_none() && self.seconds.is_none() { chosen } else { self };
        Self {
            model: if self.model == Self::AUTO { &chosen.model } else { &self.model }.clone(),
            epochs: limits.epochs,
            seconds: limits.seconds,
            size: self.size.or(chosen.size),
            batch: self.batch.or(chosen.batch),
            fit_anchors: self.fit_anchors.or(chosen.fit_anchors),
            freeze_stride: self.freeze_stride.or(chosen.freeze_stride),
            freeze_statistics: self.freeze_statistics.or(chosen.freeze_statistics),
            keep_sides: self.keep_sides.or(chosen.keep_sides),
            loss: self.loss.or(chosen.loss),
            schedule,
            ..self.clone()
        }
    }

    /// Names the first number that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        let Self { schedule, optimizer, .. } = self;
        let count = |count: Option<usize>| count.map(|count| count as f64);
        let loss = self.loss_changes.applied_to(self.loss.unwrap_or(LossSettings::DEFAULT));
        let top_k = match loss.assignment {
            Assignment::TaskAligned { top_k } => Some(top_k),
            _ => None,
        };
        let limits = [
            ("epochs", count(self.epochs), 1.0, 1e6),
            ("seconds", self.seconds, 0.001, 1e9),
            ("batch", count(self.batch), 1.0, LARGEST_BATCH),
            ("accumulate", Some(self.accumulate as f64), 1.0, LARGEST_BATCH),
            ("class_balance", Some(self.class_balance.into()), 0.0, 1.0),
            ("loss.truth_balance", Some(loss.truth_balance.into()), 0.0, 1.0),
            ("schedule.learning_rate", schedule.learning_rate, 0.0, f32::MAX.into()),
            ("schedule.backbone_rate", schedule.backbone_rate, 0.0, 1e3),
            ("schedule.head_rate", schedule.head_rate, 0.0, 1e3),
            ("schedule.warmup", Some(schedule.warmup), 0.0, 1.0),
            ("schedule.final_rate", Some(schedule.final_rate), 0.0, 1.0),
            ("schedule.average", Some(schedule.average), 0.0, 1.0),
            ("schedule.quiet_ending", Some(schedule.quiet_ending), 0.0, 1.0),
            ("schedule.validate_every", count(schedule.validate_every), 1.0, 1e6),
            ("optimizer.momentum", Some(optimizer.momentum), 0.0, 0.9999),
            ("optimizer.weight_decay", Some(optimizer.weight_decay), 0.0, 10.0),
            ("optimizer.max_gradient_norm", Some(optimizer.max_gradient_norm), 0.0, 1e9),
            ("loss.ignore_iou", Some(loss.ignore_iou.into()), 0.0, 1.0),
            ("loss.assignment.top_k", count(top_k), 1.0, 1e3),
            ("loss.box_weight", Some(loss.box_weight), 0.0, 1e6),
            ("loss.object_weight", Some(loss.object_weight), 0.0, 1e6),
            ("loss.no_object_weight", Some(loss.no_object_weight), 0.0, 1e6),
            ("loss.class_weight", Some(loss.class_weight), 0.0, 1e6),
        ];
        for (key, value, low, high) in limits {
            if let Some(value) = value.filter(|value| !(low..=high).contains(value)) {
                return Err(Error::OutOfRange { key, value, low, high });
            }
        }
        Ok(self.augmentation.validate()?)
    }
}

/// A size as `"640x480"`, or as `416` for a square.
mod size_as_text {
    use gridsight_geometry::ImageSize;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use toml::Value;

    pub(super) fn serialize<S: Serializer>(
        size: &Option<ImageSize>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        size.map(|size| size.to_string()).serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<ImageSize>, D::Error> {
        let text = match Value::deserialize(from)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map(Some).map_err(D::Error::custom)
    }
}
