//! Which heads the loss can train, and with which settings.

use gridsight_encoding::{BoxCoding, ClassActivation, Head, Layout, Level};
use gridsight_recipe::{BoxLoss, LossSettings, Penalty};

use crate::error::{Error, Result};

/// The layouts that the loss can train, each with the box codings that go with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    /// YOLOv2 and later: logits, and boxes as multiples of anchors.
    Anchored,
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
            (Layout::AnchorFree { .. }, _) => Err(Error::AnchorFree),
            (Layout::Anchored { .. } | Layout::Cellwise { .. }, _) => {
                Err(Error::UnfitLoss("a head's box coding does not go with its layout"))
            }
        }
    }

    /// Fails if `settings` ask for something that `head`, of this family, does not have.
    pub(super) fn check_fit(self, head: &Head, settings: &LossSettings) -> Result<()> {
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
