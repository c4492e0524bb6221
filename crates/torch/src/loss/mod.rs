//! One loss for every YOLO version, on sparse targets.
//!
//! Only what says "no object" is computed for every slot. The rest is for positives alone.

mod aligned;
mod anchor_free;
mod anchored;
mod boxes;
mod family;
mod slots;
mod targets;
mod terms;

use gridsight_encoding::Level;
use gridsight_geometry::{Rect, Truth};
use gridsight_recipe::LossSettings;
use tch::{Device, Reduction, Tensor};

use self::family::Family;
use self::slots::Slots;
use self::targets::Capacity;
pub use self::targets::Targets;
pub use self::terms::Terms;
use crate::error::Result;
use crate::replay::Inputs;

/// Truths compared with every slot at a time, which bounds the memory that this takes.
const TRUTHS_AT_A_TIME: i64 = 64;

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
    ///
    /// A head without objectness has no `object`, and its `no_object` is over negatives' classes.
    pub fn term_names(&self) -> &'static [&'static str] {
        if self.slots.head().has_objectness() {
            &["box", "object", "no_object", "class"]
        } else {
            &["box", "no_object", "class"]
        }
    }

    /// Prepares a batch's `truths`, a list for each picture in input pixels. Empty boxes are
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
    /// or in f64 for outputs of that type, and nothing is read back from a GPU.
    pub fn terms(&self, outputs: &[Tensor], targets: &Targets) -> Result<Terms> {
        let batch = targets.counted.size()[0];
        let all = self.slots.gather(outputs, batch)?;
        let sums = match self.slots.family {
            Family::Anchored | Family::Cellwise => self.anchored_sums(&all, targets)?,
            Family::AnchorFree => self.anchor_free_sums(&all, targets)?,
        };
        let mean = |sum: Tensor, weight: f64| sum.f_mul_scalar(weight / batch as f64);
        let mut values = vec![mean(sums.boxes, 1.0)?];
        if let Some(object) = sums.object {
            values.push(mean(object, self.settings.object_weight)?);
        }
        values.push(mean(sums.no_object, self.settings.no_object_weight)?);
        values.push(mean(sums.classes, self.class_weight())?);
        Ok(Terms::new(self.term_names(), values))
    }

    fn class_weight(&self) -> f64 {
        if !self.settings.scale_with_classes {
            return self.settings.class_weight;
        }
        self.settings.class_weight * (self.slots.head().classes as f64 / 10.0).clamp(1.0, 8.0)
    }
}

/// Each term, summed over a batch. Only `boxes` has its weight yet, since its parts' weights differ.
struct Sums {
    boxes: Tensor,
    object: Option<Tensor>,
    no_object: Tensor,
    classes: Tensor,
}

/// `[batch × slots]`: 0 at each of `slots` that `is_real`, and 1 elsewhere.
fn not_positive(targets: &Targets, slots: &Tensor, is_real: &Tensor) -> Result<Tensor> {
    let ones = targets.counted.f_view(-1)?.f_to_kind(is_real.kind())?.f_ones_like()?;
    Ok(ones.f_index_add(0, slots, &is_real.f_neg()?)?)
}

fn row_sums(values: &Tensor) -> Result<Tensor> {
    Ok(values.f_sum_dim_intlist(-1, false, None)?)
}

fn cross_entropy(logits: &Tensor, goal: &Tensor) -> Result<Tensor> {
    Ok(logits.f_binary_cross_entropy_with_logits::<&Tensor>(goal, None, None, Reduction::None)?)
}
