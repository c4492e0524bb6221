//! One loss for every YOLO version, on sparse targets.
//!
//! Only objectness is computed for every slot. Boxes and classes are computed for positives alone.

mod boxes;
mod family;
mod slots;
mod targets;
mod terms;

use gridsight_encoding::{ClassActivation, Level};
use gridsight_geometry::{Rect, Truth};
use gridsight_recipe::{BoxLoss, LossSettings, Penalty};
use tch::{Device, Kind, Reduction, Tensor};

use self::boxes::Boxes;
use self::family::Family;
use self::slots::{Outputs, Slots};
use self::targets::Capacity;
pub use self::targets::Targets;
pub use self::terms::Terms;
use crate::error::Result;
use crate::replay::Inputs;

/// Truths compared with every slot at a time, which bounds the ignore rule's memory.
const TRUTHS_AT_A_TIME: i64 = 64;

const TERM_NAMES: [&str; 4] = ["box", "object", "no_object", "class"];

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
        let family = Family::of(&levels)?;
        family.check_fit(&levels[0].head, &settings)?;
        Ok(Self {
            slots: Slots::new(levels, family, device)?,
            settings,
            class_weights: Vec::new(),
            capacity: Capacity::new(device.is_cuda()),
            device,
        })
    }

    /// Multiplies each positive's terms by its class's entry in `weights`, or by 1 if it has none.
    pub fn with_class_weights(self, weights: Vec<f32>) -> Self {
        Self { class_weights: weights, ..self }
    }

    /// The names of its [`Terms`], in order: `box` and `object` for positives' boxes and
    /// objectness, `no_object` for negatives' objectness, and `class` for positives' classes.
    pub fn term_names(&self) -> &'static [&'static str] {
        match self.slots.family {
            Family::Anchored | Family::Cellwise => &TERM_NAMES,
        }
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
        let host = self.host_targets(truths, ignored, images_seen)?;
        host.map(&|tensor| Ok(tensor.f_to_device(self.device)?))
    }

    pub(crate) fn host_targets(
        &mut self,
        truths: &[Vec<Truth>],
        ignored: &[Vec<Rect>],
        images_seen: u64,
    ) -> Result<Targets> {
        let Self { slots, settings, class_weights, capacity, .. } = self;
        Targets::new(slots, settings, class_weights, capacity, truths, ignored, images_seen)
    }

    /// The terms for raw `outputs`, each `[batch, channels, rows, cols]`. They are computed in f32,
    /// or in f64 for outputs of that type, and nothing is read back from the device.
    pub fn terms(&self, outputs: &[Tensor], targets: &Targets) -> Result<Terms> {
        let settings = &self.settings;
        let batch = targets.counted.size()[0];
        let all = self.slots.gather(outputs, batch)?;
        let kind = all.kind;
        let truth = Boxes::new(&targets.boxes.f_to_kind(kind)?)?;
        let location = targets.locations.f_to_kind(kind)?;
        let weight = targets.weights.f_to_kind(kind)?;

        let positive_slots = match self.slots.family {
            Family::Anchored => targets.slots.shallow_clone(),
            Family::Cellwise => self.responsible(&all, &targets.slots, &truth, &location)?,
        };
        let positives = all.select(&positive_slots)?;
        let raw_boxes = positives.boxes()?;
        let predicted = self.slots.decode(&raw_boxes, Some(&positive_slots))?;
        let iou = predicted.iou(&truth)?;
        let box_errors = match settings.boxes {
            BoxLoss::Squared => squared_distance(&self.slots.locations(&raw_boxes)?, &location)?,
            BoxLoss::CrossEntropy => yolov3_box_errors(&raw_boxes, &location)?,
            BoxLoss::Ciou => predicted.ciou_penalty(&truth, &iou)?.f_sub(&iou)?.f_add_scalar(1)?,
        };
        let box_weights = targets.box_weights.f_to_kind(kind)?;
        let mut boxes = box_errors.f_dot(&box_weights)?.f_mul_scalar(settings.box_weight)?;

        let goal = if settings.iou_as_objectness { iou.f_detach()? } else { iou.f_ones_like()? };
        let object = self.objectness_errors(&positives.objectness()?, &goal)?.f_dot(&weight)?;
        let class_goals = targets.classes.f_to_kind(kind)?;
        let classes = self.class_errors(&positives.classes()?, &class_goals)?.f_dot(&weight)?;

        let objectness = all.objectness()?;
        let is_real = targets.is_real.f_to_kind(kind)?;
        let not_positive =
            objectness.f_ones_like()?.f_index_add(0, &positive_slots, &is_real.f_neg()?)?;
        let mut is_negative = not_positive.f_mul(&targets.counted.f_view(-1)?)?;
        if settings.ignore_iou < 1.0 {
            let raw = all.boxes()?.f_detach()?.f_reshape([batch, -1, 4])?;
            is_negative = is_negative.f_mul(&self.is_far(&raw, &targets.truths)?.f_view(-1)?)?;
        }
        let no_object = self
            .objectness_errors(&objectness, &objectness.f_zeros_like()?)?
            .f_dot(&is_negative)?;
        if settings.anchor_pull_images > 0 {
            let pull = self.distance_from_anchors(&all.boxes()?)?.f_dot(&not_positive)?;
            boxes = boxes.f_add(&pull.f_mul(&targets.anchor_pull.f_squeeze()?)?)?;
        }

        let mean = |sum: Tensor, weight: f64| sum.f_mul_scalar(weight / batch as f64);
        let values = vec![
            mean(boxes, 1.0)?,
            mean(object, settings.object_weight)?,
            mean(no_object, settings.no_object_weight)?,
            mean(classes, self.class_weight())?,
        ];
        Ok(Terms::new(self.term_names(), values))
    }

    fn class_weight(&self) -> f64 {
        if !self.settings.scale_with_classes {
            return self.settings.class_weight;
        }
        self.settings.class_weight * (self.slots.head().classes as f64 / 10.0).clamp(1.0, 8.0)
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
            (Penalty::Squared, Family::Anchored) => raw.f_sigmoid()?.f_sub(goal)?.f_square()?,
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

fn row_sums(values: &Tensor) -> Result<Tensor> {
    Ok(values.f_sum_dim_intlist(-1, false, None)?)
}

fn cross_entropy(logits: &Tensor, goal: &Tensor) -> Result<Tensor> {
    Ok(logits.f_binary_cross_entropy_with_logits::<&Tensor>(goal, None, None, Reduction::None)?)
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
