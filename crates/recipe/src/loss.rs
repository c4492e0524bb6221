//! The independent choices that make up a YOLO loss, and each version's.

use gridsight_encoding::{Assignment, ClassActivation, Head, Layout};
use gridsight_model::Model;
use serde::{Deserialize, Serialize};

/// The key of a model's origin that holds its loss, as JSON.
const ORIGIN_KEY: &str = "training.loss";

/// How a positive's box is compared with its truth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BoxLoss {
    /// The sum of squares over the location's four numbers, as in YOLOv1 and v2.
    Squared,
    /// YOLOv3: cross-entropy on tx and ty, and half the squared error on tw and th.
    CrossEntropy,
    /// YOLOv4: 1 − CIoU of the decoded box.
    Ciou,
}

/// How a probability is compared with its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Penalty {
    /// The squared difference.
    Squared,
    /// Cross-entropy on logits: over all classes at once for a softmax head, else binary.
    CrossEntropy,
}

/// A loss of up to four terms, each summed over a picture and averaged over the batch.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LossSettings {
    /// Compares boxes.
    pub boxes: BoxLoss,
    /// Whether a box's loss is multiplied by 2 − w·h, so that small boxes count more.
    pub favour_small_boxes: bool,
    /// Compares objectness.
    pub objectness: Penalty,
    /// Whether a positive's objectness is trained toward its box's current IoU, rather than 1. In
    /// an anchor-free head, its class is trained toward that IoU if its objectness is not.
    pub iou_as_objectness: bool,
    /// A negative whose predicted box has an IoU strictly above this with some truth adds nothing.
    /// 1 turns the rule off.
    pub ignore_iou: f32,
    /// Compares classes.
    pub classes: Penalty,
    /// Multiplies the box term, over positives.
    pub box_weight: f64,
    /// Multiplies the objectness term of positives.
    pub object_weight: f64,
    /// Multiplies the objectness term of negatives.
    pub no_object_weight: f64,
    /// Multiplies the class term, over positives.
    pub class_weight: f64,
    /// Whether that weight is multiplied by a tenth of the number of classes, from 1 to 8. Otherwise
    /// boxes take most of the gradient while many classes are still confused.
    pub scale_with_classes: bool,
    /// YOLOv2: until this many pictures have been seen, every other box is pulled gently toward
    /// its anchor in the middle of its cell. The pull is part of the box term.
    pub anchor_pull_images: u64,
    /// How far truths count alike however many slots they have: each of a truth's n positives is
    /// weighted by (4/n) to this power. 0 weighs every positive alike.
    pub truth_balance: f32,
    /// Which slots are positive.
    pub assignment: Assignment,
}

impl LossSettings {
    /// The default for heads with anchors.
    pub const DEFAULT: Self = Self {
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

    /// The default for anchor-free heads.
    pub const ANCHOR_FREE: Self = Self {
        box_weight: 5.0,
        scale_with_classes: false,
        truth_balance: 0.0,
        assignment: Assignment::TASK_ALIGNED,
        ..Self::DEFAULT
    };

    /// The YOLOv1 paper's loss.
    pub const V1: Self = Self {
        boxes: BoxLoss::Squared,
        favour_small_boxes: false,
        objectness: Penalty::Squared,
        iou_as_objectness: true,
        ignore_iou: 1.0,
        classes: Penalty::Squared,
        box_weight: 5.0,
        object_weight: 1.0,
        no_object_weight: 0.5,
        class_weight: 1.0,
        scale_with_classes: false,
        anchor_pull_images: 0,
        truth_balance: 0.0,
        assignment: Assignment::BestAnchor,
    };

    /// YOLOv1 with the weights of hizhangp's TensorFlow version.
    pub const V1_HIZHANGP: Self = Self { no_object_weight: 1.0, class_weight: 2.0, ..Self::V1 };

    /// YOLOv2's region loss. Darknet halves each squared error, so these weights are half its own.
    pub const V2: Self = Self {
        favour_small_boxes: true,
        ignore_iou: 0.6,
        classes: Penalty::CrossEntropy,
        box_weight: 0.5,
        object_weight: 2.5,
        anchor_pull_images: 12_800,
        ..Self::V1
    };

    /// YOLOv3's loss.
    pub const V3: Self = Self {
        boxes: BoxLoss::CrossEntropy,
        favour_small_boxes: true,
        objectness: Penalty::CrossEntropy,
        iou_as_objectness: false,
        ignore_iou: 0.7,
        classes: Penalty::CrossEntropy,
        box_weight: 1.0,
        no_object_weight: 1.0,
        ..Self::V1
    };

    /// YOLOv4's loss. The box weight is not Darknet's 0.07, which scales a gradient that is not
    /// CIoU's true one.
    pub const V4: Self = Self {
        boxes: BoxLoss::Ciou,
        favour_small_boxes: false,
        box_weight: 2.0,
        assignment: Assignment::V4,
        ..Self::V3
    };

    /// The default for a model with `head`.
    pub fn for_head(head: &Head) -> Self {
        match (&head.layout, head.class_activation) {
            (Layout::Cellwise { .. }, _) => Self::V1,
            (Layout::Anchored { .. }, ClassActivation::Identity) => {
                Self { classes: Penalty::Squared, ..Self::DEFAULT }
            }
            (Layout::Anchored { .. }, _) => Self::DEFAULT,
            (Layout::AnchorFree { .. }, _) => Self::ANCHOR_FREE,
        }
    }

    /// The loss and assignment that `model` was trained with; `None` if its file does not say.
    pub fn recorded_in(model: &Model) -> Option<Self> {
        serde_json::from_str(model.origin().get(ORIGIN_KEY)?).ok()
    }

    /// The key and value in a model's origin that [`Self::recorded_in`] reads.
    pub fn origin_entry(&self) -> (String, String) {
        (ORIGIN_KEY.into(), serde_json::to_string(self).expect("every setting has a JSON form"))
    }
}
