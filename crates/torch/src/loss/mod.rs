//! One loss for every YOLO version, on sparse targets.
//!
//! Only objectness is computed for every slot. Boxes and classes are computed for positives alone.

mod boxes;
mod slots;
mod targets;

use gridsight_encoding::{BoxCoding, ClassActivation, Layout, Level};
use gridsight_geometry::{Rect, Truth};
use gridsight_recipe::{BoxLoss, LossSettings, Penalty};
use tch::{Device, Kind, Reduction, Tensor};

use self::boxes::Boxes;
use self::slots::Slots;
use self::targets::Capacity;
pub use self::targets::Targets;
use crate::error::{Error, Result};

/// Truths compared with every slot at a time, which bounds the ignore rule's memory.
const TRUTHS_AT_A_TIME: i64 = 64;

/// A loss's four weighted terms, as scalars with gradients.
#[derive(Debug)]
pub struct Terms {
    /// Positives' boxes.
    pub boxes: Tensor,
    /// Positives' objectness.
    pub object: Tensor,
    /// Negatives' objectness.
    pub no_object: Tensor,
    /// Positives' classes.
    pub classes: Tensor,
}

impl Terms {
    /// The terms' names, in order.
    pub const NAMES: [&str; 4] = ["box", "object", "no_object", "class"];

    /// The terms in order, as `[4]`.
    pub fn stacked(&self) -> Result<Tensor> {
        Ok(Tensor::f_stack(&[&self.boxes, &self.object, &self.no_object, &self.classes], 0)?)
    }

    /// Their sum: the scalar to minimise.
    pub fn total(&self) -> Result<Tensor> {
        Ok(self.stacked()?.f_sum(None)?)
    }
}

/// The loss of a network with the given heads. It works with any tch network.
pub struct Loss {
    slots: Slots,
    settings: LossSettings,
    class_weights: Vec<f32>,
    capacity: Capacity,
    device: Device,
}

impl Loss {
    /// A loss for outputs on `device`, one for each of `levels`.
    pub fn new(levels: Vec<Level>, settings: LossSettings, device: Device) -> Result<Self> {
        check_fit(&levels, &settings).map_err(Error::UnfitLoss)?;
        let capacity = Capacity::new(device.is_cuda());
        Ok(Self {
            slots: Slots::new(levels, device)?,
            settings,
            class_weights: Vec::new(),
            capacity,
            device,
        })
    }

    /// Multiplies each positive's terms by its class's entry in `weights`, or by 1 if it has none.
    pub fn with_class_weights(self, weights: Vec<f32>) -> Self {
        Self { class_weights: weights, ..self }
    }

    /// Assigns a batch's `truths`, a list for each picture in input pixels. Empty boxes are
    /// skipped. Negatives whose cell's centre lies in one of a picture's `ignored` regions add
    /// nothing; that slice may be empty. `images_seen` matters only to YOLOv2's warm-up.
    pub fn targets(
        &mut self,
        truths: &[Vec<Truth>],
        ignored: &[Vec<Rect>],
        images_seen: u64,
    ) -> Result<Targets> {
        let host = self.host_targets(truths, ignored, images_seen)?.into_tensors();
        let moved = host.iter().map(|tensor| Ok(tensor.f_to_device(self.device)?));
        Ok(Targets::from_tensors(&moved.collect::<Result<Vec<_>>>()?))
    }

    pub(crate) fn host_targets(
        &mut self,
        truths: &[Vec<Truth>],
        ignored: &[Vec<Rect>],
        images_seen: u64,
    ) -> Result<Targets> {
        Targets::new(
            &self.slots,
            &self.settings,
            &self.class_weights,
            &mut self.capacity,
            (truths, ignored),
            images_seen,
        )
    }

    /// The terms for raw `outputs`, each `[batch, channels, rows, cols]`. They are computed in f32,
    /// or in f64 for outputs of that type, and nothing is read back from the device.
    pub fn terms(&self, outputs: &[Tensor], targets: &Targets) -> Result<Terms> {
        let (settings, batch) = (&self.settings, targets.counted.size()[0]);
        let all = self.slots.gather(outputs, batch)?;
        let kind = if all.kind() == Kind::Double { Kind::Double } else { Kind::Float };
        let all = all.f_flatten(0, 1)?;
        let rows = targets.rows.f_to_kind(kind)?;
        let (location, truth) = (rows.f_narrow(1, 0, 4)?, Boxes::new(&rows.f_narrow(1, 4, 4)?)?);
        let (box_weight, weight, is_real) =
            (rows.f_select(1, 8)?, rows.f_select(1, 9)?, rows.f_select(1, 10)?);

        let which = match self.slots.is_cellwise() {
            true => self.responsible(
                &all.f_detach()?.f_to_kind(kind)?,
                &targets.slots,
                &truth,
                &location,
            )?,
            false => targets.slots.shallow_clone(),
        };
        let positives = all.f_index_select(0, &which)?.f_to_kind(kind)?;
        let raw_box = positives.f_narrow(1, 0, 4)?;
        let predicted = self.slots.decode(&raw_box, Some(&which))?;
        let iou = predicted.iou(&truth)?;
        let mut boxes = match settings.boxes {
            BoxLoss::Squared => {
                row_sums(&self.slots.locations(&raw_box)?.f_sub(&location)?.f_square()?)?
            }
            BoxLoss::CrossEntropy => {
                let center =
                    cross_entropy(&raw_box.f_narrow(1, 0, 2)?, &location.f_narrow(1, 0, 2)?)?;
                let size = raw_box.f_sub(&location)?.f_narrow(1, 2, 2)?.f_square()?;
                row_sums(&center.f_add(&size.f_mul_scalar(0.5)?)?)?
            }
            BoxLoss::Ciou => predicted.ciou_penalty(&truth, &iou)?.f_sub(&iou)?.f_add_scalar(1)?,
        }
        .f_dot(&box_weight)?
        .f_mul_scalar(settings.box_weight)?;

        let goal = if settings.iou_as_objectness { iou.f_detach()? } else { iou.f_ones_like()? };
        let object = self.objectness(&positives.f_select(1, 4)?, &goal)?.f_dot(&weight)?;
        let classes =
            self.classes(&positives.f_slice(1, 5, None, 1)?, &rows.f_slice(1, 11, None, 1)?)?;

        let logits = all.f_select(1, 4)?.f_to_kind(kind)?;
        let is_other = logits.f_ones_like()?.f_index_add(0, &which, &is_real.f_neg()?)?;
        let mut is_negative = is_other.f_mul(&targets.counted.f_view(-1)?)?;
        let every_box = || all.f_narrow(1, 0, 4)?.f_to_kind(kind);
        if settings.ignore_iou < 1.0 {
            let raw = every_box()?.f_detach()?.f_reshape([batch, -1, 4])?;
            is_negative = is_negative.f_mul(&self.is_far(&raw, &targets.truths)?.f_view(-1)?)?;
        }
        let no_object = self.objectness(&logits, &logits.f_zeros_like()?)?.f_dot(&is_negative)?;
        if settings.anchor_pull_images > 0 {
            // All-zero outputs give the anchor in the middle of its cell.
            let (raw, slots) = (every_box()?, &self.slots);
            let offsets = slots.locations(&raw)?.f_sub(&slots.locations(&raw.f_zeros_like()?)?)?;
            let pull = row_sums(&offsets.f_square()?)?.f_dot(&is_other)?;
            boxes = boxes.f_add(&pull.f_mul(&targets.pull.f_squeeze()?)?)?;
        }

        let class_count =
            if settings.scale_with_classes { self.slots.levels[0].head.classes } else { 1 };
        let class_weight = settings.class_weight * (class_count as f64 / 10.0).clamp(1.0, 8.0);
        let mean = |sum: Tensor, weight: f64| sum.f_mul_scalar(weight / batch as f64);
        Ok(Terms {
            boxes: mean(boxes, 1.0)?,
            object: mean(object, settings.object_weight)?,
            no_object: mean(no_object, settings.no_object_weight)?,
            classes: mean(classes.f_dot(&weight)?, class_weight)?,
        })
    }

    /// For each cell whose first slot is in `first`, the slot whose box has the highest IoU with
    /// the truth; if none touches it, the one whose location is nearest.
    fn responsible(
        &self,
        all: &Tensor,
        first: &Tensor,
        truth: &Boxes,
        location: &Tensor,
    ) -> Result<Tensor> {
        let boxes = self.slots.levels[0].head.boxes_per_cell() as i64;
        let candidates =
            first.f_unsqueeze(1)?.f_add(&Tensor::f_arange(boxes, (Kind::Int64, self.device))?)?;
        let raw = all.f_narrow(1, 0, 4)?.f_index(&[Some(&candidates)])?;
        let iou = self.slots.decode(&raw, Some(&candidates))?.iou(&truth.unsqueeze(1)?)?;
        let distance = row_sums(&raw.f_sub(&location.f_unsqueeze(1)?)?.f_square()?)?;
        Ok(first
            .f_add(&iou.f_where_self(&iou.f_gt(0)?, &distance.f_neg()?)?.f_argmax(1, false)?)?)
    }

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

    fn objectness(&self, raw: &Tensor, goal: &Tensor) -> Result<Tensor> {
        Ok(match self.settings.objectness {
            Penalty::CrossEntropy => cross_entropy(raw, goal)?,
            Penalty::Squared if self.slots.is_cellwise() => raw.f_sub(goal)?.f_square()?,
            Penalty::Squared => raw.f_sigmoid()?.f_sub(goal)?.f_square()?,
        })
    }

    fn classes(&self, raw: &Tensor, goal: &Tensor) -> Result<Tensor> {
        let squared = |probability: &Tensor| probability.f_sub(goal)?.f_square();
        row_sums(&match (self.settings.classes, self.slots.levels[0].head.class_activation) {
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

fn row_sums(values: &Tensor) -> Result<Tensor> {
    Ok(values.f_sum_dim_intlist(-1, false, None)?)
}

fn cross_entropy(logits: &Tensor, goal: &Tensor) -> Result<Tensor> {
    Ok(logits.f_binary_cross_entropy_with_logits::<&Tensor>(goal, None, None, Reduction::None)?)
}

fn check_fit(levels: &[Level], settings: &LossSettings) -> std::result::Result<(), &'static str> {
    let Level { head: first, .. } = levels.first().ok_or("there is no head")?;
    let cellwise = matches!(first.layout, Layout::Cellwise { .. });
    for Level { head, grid } in levels {
        if (head.classes, head.class_activation) != (first.classes, first.class_activation) {
            return Err("the heads differ in their classes or their class activation");
        }
        if grid.rows * grid.cols * head.boxes_per_cell() == 0 {
            return Err("a head predicts no boxes");
        }
        let is_v1 = [
            matches!(head.layout, Layout::Cellwise { .. }),
            matches!(head.coding, BoxCoding::Direct { .. }),
        ];
        if is_v1 != [cellwise; 2] || (cellwise && levels.len() > 1) {
            return Err("a YOLOv1 head must be the only one, with YOLOv1's box coding");
        }
    }
    let needs_logits =
        settings.boxes == BoxLoss::CrossEntropy || settings.objectness == Penalty::CrossEntropy;
    if cellwise && (needs_logits || settings.anchor_pull_images > 0) {
        return Err("a YOLOv1 head has neither logits nor anchors; use the v1 recipe");
    }
    if first.class_activation == ClassActivation::Identity
        && settings.classes == Penalty::CrossEntropy
    {
        return Err("its class outputs are not logits, so they need the squared loss");
    }
    Ok(())
}
