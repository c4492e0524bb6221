//! The default recipe, and the classic ones.

use gridsight_encoding::{Assignment, ClassActivation, Head, Layout};
use gridsight_loader::Augmentation;
use gridsight_torch::{Algorithm, BoxLoss, LossSettings, OptimizerSettings, Penalty};

use super::{Recipe, Schedule};

const MODEL: &str = "mobilenetv3-small";

/// The default for heads with anchors.
pub(super) const LOSS: LossSettings = LossSettings {
    boxes: BoxLoss::Ciou,
    favour_small_boxes: false,
    objectness: Penalty::CrossEntropy,
    iou_as_objectness: true,
    ignore_iou: 1.0,
    classes: Penalty::CrossEntropy,
    box_weight: 8.0,
    object_weight: 1.0,
    no_object_weight: 1.0,
    class_weight: 1.0,
    scale_with_classes: true,
    anchor_pull_images: 0,
    truth_balance: 1.0,
    assignment: Assignment::NEIGHBOURS,
};

impl Default for Recipe {
    fn default() -> Self {
        Self {
            model: MODEL.into(),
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
            freeze_statistics: false,
            class_balance: 0.5,
            schedule: Schedule {
                learning_rate: None,
                warmup: 0.05,
                final_rate: 0.02,
                average: 0.15,
                quiet_epochs: 25,
                quiet_ending: 0.2,
                upside_down: 0.5,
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
        }
    }
}

impl Recipe {
    /// The names that [`Self::preset`] knows.
    pub const PRESETS: [&str; 6] = ["default", "v1", "v1-hizhangp", "v2", "v3", "v4"];

    /// The default recipe, or a classic one: that version's head on the default backbone, with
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
        let model = format!("{MODEL}-{head}");
        let schedule = Schedule { upside_down: 0.0, ..Self::default().schedule };
        Some(Self {
            model,
            loss: Some(loss),
            class_balance: 0.0,
            schedule,
            augmentation,
            ..Self::default()
        })
    }

    /// The loss that this recipe gives a model with `head`.
    pub fn loss_for(&self, head: &Head) -> LossSettings {
        self.loss.unwrap_or(match (&head.layout, head.class_activation) {
            (Layout::Cellwise { .. }, _) => LossSettings::V1,
            (_, ClassActivation::Identity) => LossSettings { classes: Penalty::Squared, ..LOSS },
            _ => LOSS,
        })
    }
}
