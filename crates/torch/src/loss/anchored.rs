//! The terms of YOLOv1 to v4, whose positives follow from the truths and the anchors.

use gridsight_encoding::ClassActivation;
use gridsight_recipe::{BoxLoss, Penalty};
use tch::{Kind, Tensor};

use super::boxes::Boxes;
use super::family::Family;
use super::slots::Outputs;
use super::{Loss, Sums, TRUTHS_AT_A_TIME, Targets, cross_entropy, not_positive, row_sums};
use crate::error::Result;

impl Loss {
    pub(super) fn anchored_sums(&self, all: &Outputs, targets: &Targets) -> Result<Sums> {
        let settings = &self.settings;
        let kind = all.kind;
        let goals = &targets.positives;
        let truth = Boxes::new(&goals.boxes.f_to_kind(kind)?)?;
        let location = goals.locations.f_to_kind(kind)?;
        let weight = goals.weights.f_to_kind(kind)?;

        let positive_slots = match self.slots.family {
            Family::Cellwise => self.responsible(all, &goals.slots, &truth, &location)?,
            Family::Anchored | Family::AnchorFree => goals.slots.shallow_clone(),
        };
        let positives = all.select(&positive_slots)?;
        let raw_boxes = positives.boxes()?;
        let predicted = self.slots.decode(&raw_boxes, Some(&positive_slots))?;
        let iou = predicted.iou(&truth)?;
        let box_errors = match settings.boxes {
            BoxLoss::Squared => squared_distance(&self.slots.locations(&raw_boxes)?, &location)?,
            BoxLoss::CrossEntropy => yolov3_box_errors(&raw_boxes, &location)?,
            BoxLoss::Ciou => predicted.ciou_errors(&truth, &iou)?,
        };
        let box_weights = goals.box_weights.f_to_kind(kind)?;
        let mut boxes = box_errors.f_dot(&box_weights)?.f_mul_scalar(settings.box_weight)?;

        let goal = if settings.iou_as_objectness { iou.f_detach()? } else { iou.f_ones_like()? };
        let object = self.objectness_errors(&positives.objectness()?, &goal)?.f_dot(&weight)?;
        let class_goals = goals.classes.f_to_kind(kind)?;
        let classes = self.class_errors(&positives.classes()?, &class_goals)?.f_dot(&weight)?;

        let not_positive = not_positive(targets, &positive_slots, &goals.is_real.f_to_kind(kind)?)?;
        let mut is_negative = not_positive.f_mul(&targets.counted.f_view(-1)?)?;
        if settings.ignore_iou < 1.0 {
            let batch = targets.counted.size()[0];
            let raw = all.boxes()?.f_detach()?.f_reshape([batch, -1, 4])?;
            let is_far = self.is_far(&raw, &targets.truths.boxes)?;
            is_negative = is_negative.f_mul(&is_far.f_view(-1)?)?;
        }
        let objectness = all.objectness()?;
        let no_object = self
            .objectness_errors(&objectness, &objectness.f_zeros_like()?)?
            .f_dot(&is_negative)?;
        if settings.anchor_pull_images > 0 {
            let pull = self.distance_from_anchors(&all.boxes()?)?.f_dot(&not_positive)?;
            boxes = boxes.f_add(&pull.f_mul(&targets.anchor_pull.f_squeeze()?)?)?;
        }
        Ok(Sums { boxes, object: Some(object), no_object, classes })
    }

    /// [`Predictions::responsible`](gridsight_encoding::Predictions::responsible) on tensors, for
    /// each cell whose first slot is in `first`.
    fn responsible(
        &self,
        all: &Outputs,
        first: &Tensor,
        truth: &Boxes,
        location: &Tensor,
    ) -> Result<Tensor> {
        let boxes = self.slots.head().boxes_per_cell() as i64;
        let candidates =
            first.f_unsqueeze(1)?.f_add(&Tensor::f_arange(boxes, (Kind::Int64, self.device))?)?;
        let raw = all.boxes()?.f_detach()?.f_index(&[Some(&candidates)])?;
        let iou = self.slots.decode(&raw, Some(&candidates))?.iou(&truth.unsqueeze(1)?)?;
        let distance = squared_distance(&raw, &location.f_unsqueeze(1)?)?;
        // Any overlap beats every distance, which counts as negative.
        let merit = iou.f_where_self(&iou.f_gt(0)?, &distance.f_neg()?)?;
        Ok(first.f_add(&merit.f_argmax(1, false)?)?)
    }

    /// The squared distance of each raw box from its anchor in the middle of its cell.
    fn distance_from_anchors(&self, raw: &Tensor) -> Result<Tensor> {
        let anchors = self.slots.locations(&raw.f_zeros_like()?)?;
        squared_distance(&self.slots.locations(raw)?, &anchors)
    }

    /// The opposite of [`Predictions::ignored`](gridsight_encoding::Predictions::ignored), as
    /// `[batch, slots]`: whether no truth's IoU with the predicted box is above the threshold.
    fn is_far(&self, raw: &Tensor, truths: &Tensor) -> Result<Tensor> {
        let predicted = self.slots.decode(raw, None)?.unsqueeze(1)?;
        let mut best = raw.f_select(2, 0)?.f_zeros_like()?;
        for truths in truths.f_to_kind(raw.kind())?.f_split(TRUTHS_AT_A_TIME, 1)? {
            let ious = predicted.iou(&Boxes::new(&truths)?.unsqueeze(2)?)?;
            best = best.f_maximum(&ious.f_amax(1, false)?)?;
        }
        Ok(best.f_le(f64::from(self.settings.ignore_iou))?)
    }

    fn objectness_errors(&self, raw: &Tensor, goal: &Tensor) -> Result<Tensor> {
        Ok(match (self.settings.objectness, self.slots.family) {
            (Penalty::CrossEntropy, _) => cross_entropy(raw, goal)?,
            (Penalty::Squared, Family::Cellwise) => raw.f_sub(goal)?.f_square()?,
            (Penalty::Squared, Family::Anchored | Family::AnchorFree) => {
                raw.f_sigmoid()?.f_sub(goal)?.f_square()?
            }
        })
    }

    fn class_errors(&self, raw: &Tensor, goal: &Tensor) -> Result<Tensor> {
        let squared = |probability: &Tensor| probability.f_sub(goal)?.f_square();
        row_sums(&match (self.settings.classes, self.slots.head().class_activation) {
            (Penalty::CrossEntropy, ClassActivation::Softmax) => {
                raw.f_log_softmax(1, None)?.f_mul(goal)?.f_neg()?
            }
            (Penalty::CrossEntropy, _) => cross_entropy(raw, goal)?,
            (Penalty::Squared, ClassActivation::Softmax) => squared(&raw.f_softmax(1, None)?)?,
            (Penalty::Squared, ClassActivation::Sigmoid) => squared(&raw.f_sigmoid()?)?,
            (Penalty::Squared, ClassActivation::Identity) => squared(raw)?,
        })
    }
}

fn squared_distance(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    row_sums(&a.f_sub(b)?.f_square()?)
}

/// Cross-entropy on tx and ty, and half the squared error on tw and th.
fn yolov3_box_errors(raw: &Tensor, location: &Tensor) -> Result<Tensor> {
    let center = cross_entropy(&raw.f_narrow(1, 0, 2)?, &location.f_narrow(1, 0, 2)?)?;
    let size = raw.f_sub(location)?.f_narrow(1, 2, 2)?.f_square()?;
    row_sums(&center.f_add(&size.f_mul_scalar(0.5)?)?)
}
