//! The default recipe, and the classic ones.

use gridsight_loader::Augmentation;

use crate::layering::LossChanges;
use crate::loss::LossSettings;
use crate::optimizer::{Algorithm, OptimizerSettings};
use crate::recipe::Recipe;
use crate::schedule::Schedule;

/// What the classic heads go on.
const BACKBONE: &str = "mobilenetv3-small";

impl Default for Recipe {
    fn default() -> Self {
        Self {
            model: Self::AUTO.into(),
            weights: None,
            pretrained: true,
            seed: 0,
            epochs: None,
            seconds: None,
            size: None,
            batch: None,
            accumulate: 1,
            fit_anchors: None,
            freeze_stride: None,
            freeze_statistics: None,
            class_balance: 0.5,
            keep_sides: None,
            schedule: Schedule {
                learning_rate: None,
                backbone_rate: None,
                head_rate: None,
                warmup: 0.05,
                final_rate: 0.02,
                average: 0.15,
                quiet_epochs: None,
                quiet_ending: 0.2,
                validate_every: None,
                patience: 0,
            },
            optimizer: OptimizerSettings {
                algorithm: Algorithm::AdamW,
                momentum: 0.9,
                weight_decay: 0.3,
                max_gradient_norm: 0.0,
            },
            augmentation: Augmentation {
                mosaic: 0.5,
                scale: [0.67, 1.5],
                min_visible: 0.6,
                ..Augmentation::default()
            },
            loss: None,
            loss_changes: LossChanges::default(),
        }
    }
}

impl Recipe {
    /// The names that [`Self::preset`] knows.
    pub const PRESETS: [&str; 6] = ["default", "v1", "v1-hizhangp", "v2", "v3", "v4"];

    /// The default recipe, or a classic one: that version's head on MobileNetV3, with
    /// its loss and assignment, and with mosaic only for v4.
    pub fn preset(name: &str) -> Option<Self> {
        let (head, loss) = match name {
            "default" => return Some(Self::default()),
            "v1" => ("v1", LossSettings::V1),
            "v1-hizhangp" => ("v1", LossSettings::V1_HIZHANGP),
            "v2" => ("v2", LossSettings::V2),
            "v3" => ("v3", LossSettings::V3),
            "v4" => ("v4", LossSettings::V4),
            _ => return None,
        };
        let augmentation = Augmentation {
            mosaic: if head == "v4" { 0.5 } else { 0.0 },
            ..Augmentation::default()
        };
        let model = format!("{BACKBONE}-{head}");
        Some(Self { model, loss: Some(loss), class_balance: 0.0, augmentation, ..Self::default() })
    }
}
