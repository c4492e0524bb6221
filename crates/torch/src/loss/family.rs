//! Which heads the loss can train, and with which settings.

use gridsight_encoding::{Assignment, BoxCoding, ClassActivation, Head, Layout, Level};
use gridsight_recipe::{BoxLoss, LossSettings, Penalty};

use crate::error::{Error, Result};

/// The layouts that the loss can train, each with the box codings that go with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    /// YOLOv2 and later: logits, and boxes as multiples of anchors.
    Anchored,
    /// YOLOX, PicoDet, and YOLOv8 and later: logits, and one box for each cell.
    AnchorFree,
    /// YOLOv1: outputs that are used as they are, and boxes that compete for their cell's truth.
    Cellwise,
}

impl Family {
    /// The family that all of `levels` belong to.
    pub(super) fn of(levels: &[Level]) -> Result<Self> {
        let first = &levels.first().ok_or(Error::UnfitLoss("there is no head"))?.head;
        for Level { head, grid } in levels {
            if Self::of_head(head)? == Self::Cellwise && levels.len() > 1 {
                return Err(Error::UnfitLoss("a YOLOv1 head must be the only one"));
            }
            if head.classes != first.classes || head.class_activation != first.class_activation {
                let reason = "the heads differ in their classes or their class activation";
                return Err(Error::UnfitLoss(reason));
            }
            let is_anchor_free =
                [head, first].map(|it| matches!(it.layout, Layout::AnchorFree { .. }));
            let are_alike = is_anchor_free == [true; 2]
                && head.coding == first.coding
                && head.has_objectness() == first.has_objectness();
            if is_anchor_free.contains(&true) && !are_alike {
                return Err(Error::UnfitLoss("an anchor-free head must be like all the others"));
            }
            if grid.rows * grid.cols * head.boxes_per_cell() == 0 {
                return Err(Error::UnfitLoss("a head predicts no boxes"));
            }
        }
        Self::of_head(first)
    }

    fn of_head(head: &Head) -> Result<Self> {
        match (&head.layout, head.coding) {
            (
                Layout::Anchored { .. },
                BoxCoding::Exponential { .. } | BoxCoding::Squared { .. },
            ) => Ok(Self::Anchored),
            (Layout::Cellwise { .. }, BoxCoding::Direct { .. }) => Ok(Self::Cellwise),
            (Layout::AnchorFree { .. }, BoxCoding::Offsets | BoxCoding::Distances { .. }) => {
                Ok(Self::AnchorFree)
            }
            (Layout::Anchored { .. } | Layout::AnchorFree { .. } | Layout::Cellwise { .. }, _) => {
                Err(Error::UnfitLoss("a head's box coding does not go with its layout"))
            }
        }
    }

    /// Fails if `settings` ask for something that `head`, of this family, does not have.
    pub(super) fn check_fit(self, head: &Head, settings: &LossSettings) -> Result<()> {
        let is_task_aligned = matches!(settings.assignment, Assignment::TaskAligned { .. });
        match self {
            Self::AnchorFree => return check_anchor_free(head, settings),
            Self::Anchored if is_task_aligned => {
                return Err(Error::UnfitLoss("task-aligned assignment is for anchor-free heads"));
            }
            Self::Anchored | Self::Cellwise => {}
        }
        let needs_logits =
            settings.boxes == BoxLoss::CrossEntropy || settings.objectness == Penalty::CrossEntropy;
        let needs_anchors = settings.anchor_pull_images > 0;
        if self == Self::Cellwise && (needs_logits || needs_anchors) {
            let reason = "a YOLOv1 head has neither logits nor anchors; use the v1 recipe";
            return Err(Error::UnfitLoss(reason));
        }
        if head.class_activation == ClassActivation::Identity
            && settings.classes == Penalty::CrossEntropy
        {
            let reason = "its class outputs are not logits, so they need the squared loss";
            return Err(Error::UnfitLoss(reason));
        }
        Ok(())
    }
}

fn check_anchor_free(head: &Head, settings: &LossSettings) -> Result<()> {
    let usual = LossSettings::ANCHOR_FREE;
    let reason = if !matches!(settings.assignment, Assignment::TaskAligned { top_k: 1.. }) {
        "an anchor-free head needs task-aligned assignment, with a top_k of at least 1"
    } else if (settings.boxes, settings.objectness, settings.classes)
        != (usual.boxes, usual.objectness, usual.classes)
    {
        "an anchor-free head needs CIoU for its boxes, and cross-entropy for its scores"
    } else if settings.ignore_iou < 1.0
        || settings.anchor_pull_images > 0
        || settings.favour_small_boxes
    {
        "ignore_iou, anchor_pull_images and favour_small_boxes are for heads with anchors"
    } else if head.class_activation != ClassActivation::Sigmoid {
        "an anchor-free head needs a sigmoid for each class"
    } else {
        return Ok(());
    };
    Err(Error::UnfitLoss(reason))
}
