//! The terms of anchor-free heads, whose positives follow from their own live predictions.

use gridsight_encoding::{Assignment, BoxCoding, TaskAligned};
use tch::{Kind, Tensor};

use super::aligned::{self, Matches};
use super::boxes::Boxes;
use super::slots::Outputs;
use super::targets::USUAL_SLOTS;
use super::{Loss, Sums, Targets, cross_entropy, not_positive, row_sums};
use crate::error::{Error, Result};

/// Distribution focal loss's weight, as a share of the box weight.
const DISTRIBUTION_SHARE: f64 = 0.2;

impl Loss {
    /// Each positive's scores are trained toward its box's IoU, so that better boxes rank higher.
    pub(super) fn anchor_free_sums(&self, all: &Outputs, targets: &Targets) -> Result<Sums> {
        let settings = &self.settings;
        let kind = all.kind;
        let truths = &targets.truths;
        let Assignment::TaskAligned { top_k } = settings.assignment else {
            return Err(Error::UnfitLoss("an anchor-free head needs task-aligned assignment"));
        };
        let rule = TaskAligned::new(&self.slots.levels, top_k);
        let Matches { slots, is_real } = aligned::assign(rule, &self.slots, all, truths)?;

        // From here on there is a row for each truth, and a column for each cell that it claims.
        let is_real = is_real.f_to_kind(kind)?;
        let held = row_sums(&is_real)?.f_clamp_min(1)?.f_div_scalar(f64::from(USUAL_SLOTS))?;
        let balance = held.f_pow_tensor_scalar(-f64::from(settings.truth_balance))?;
        let truth_weight = truths.weights.f_view(-1)?.f_to_kind(kind)?.f_mul(&balance)?;
        let weight = is_real.f_mul(&truth_weight.f_unsqueeze(1)?)?;
        let total = |errors: Tensor| errors.f_mul(&weight)?.f_sum(None);

        let positives = all.select(&slots)?;
        let raw_boxes = positives.boxes()?;
        let truth = Boxes::new(&truths.boxes.f_view([-1, 1, 4])?.f_to_kind(kind)?)?;
        let predicted = self.slots.decode(&raw_boxes, Some(&slots))?;
        let iou = predicted.iou(&truth)?;
        let mut box_errors = predicted.ciou_errors(&truth, &iou)?;
        if let BoxCoding::Distances { bins: bins @ 2.. } = self.slots.head().coding {
            let distances = self.slots.distances_to(&truth, &slots)?;
            let errors = distribution_errors(&raw_boxes, &distances, bins as i64)?;
            box_errors = box_errors.f_add(&errors.f_mul_scalar(DISTRIBUTION_SHARE)?)?;
        }
        let quality = iou.f_detach()?;
        let boxes = total(box_errors)?.f_mul_scalar(settings.box_weight)?;

        let has_objectness = self.slots.head().has_objectness();
        let certain = quality.f_ones_like()?;
        let (object_goal, class_goal) = if has_objectness && settings.iou_as_objectness {
            (&quality, &certain)
        } else {
            (&certain, &quality)
        };
        let labels = truths.classes.f_flatten(0, 1)?.f_unsqueeze(1)?.f_to_kind(kind)?;
        let class_goals = labels.f_mul(&class_goal.f_unsqueeze(2)?)?;
        let classes = total(row_sums(&cross_entropy(&positives.classes()?, &class_goals)?)?)?;

        // Softplus is the cross-entropy with a goal of 0.
        let mut object = None;
        let negative_errors = if has_objectness {
            object = Some(total(cross_entropy(&positives.objectness()?, object_goal)?)?);
            all.objectness()?.f_softplus()?
        } else {
            row_sums(&all.classes()?.f_softplus()?)?
        };
        let is_negative = not_positive(targets, &slots.f_view(-1)?, &is_real.f_view(-1)?)?
            .f_mul(&targets.counted.f_view(-1)?)?;
        Ok(Sums { boxes, object, no_object: negative_errors.f_dot(&is_negative)?, classes })
    }
}

/// Distribution focal loss (arXiv 2006.04388), as a mean over a box's four edges: cross-entropy
/// with the two bins around each true distance, the nearer of which counts more.
///
/// `raw` is `[…, 4 × bins]`, and `distances` `[…, 4]`.
fn distribution_errors(raw: &Tensor, distances: &Tensor, bins: i64) -> Result<Tensor> {
    let log_probabilities = raw.f_unflatten(-1, [4, bins])?.f_log_softmax(-1, None)?;
    let distances = distances.f_clamp(0, bins - 1)?.f_unsqueeze(-1)?;
    let below = distances.f_floor()?.f_clamp_max(bins - 2)?;
    let at = |bin: &Tensor| log_probabilities.f_gather(-1, &bin.f_to_kind(Kind::Int64)?, false);
    let between =
        at(&below)?.f_lerp_tensor(&at(&below.f_add_scalar(1)?)?, &distances.f_sub(&below)?)?;
    Ok(between.f_mean_dim(&[-2, -1][..], false, None)?.f_neg()?)
}
