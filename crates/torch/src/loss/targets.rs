//! A batch's sparse targets, as tensors.

use gridsight_encoding::{Level, Slot, assign};
use gridsight_geometry::{Rect, Truth};
use gridsight_recipe::LossSettings;
use tch::Tensor;
use tch::kind::Element;

use super::slots::Slots;
use crate::error::{Error, Result};
use crate::replay::Inputs;
use crate::transfer::{dims, filled};

/// The weight of YOLOv2's pull toward the anchors: Darknet's 0.01, on half the squared error.
const ANCHOR_PULL: f32 = 0.005;
/// A truth with this many slots has a weight of 1 at each, whatever the balance.
const USUAL_SLOTS: f32 = 4.0;

/// What a batch should predict. Made by [`Loss::targets`](super::Loss::targets).
pub struct Targets {
    /// `[positives]`: each one's slot, counting on through the batch.
    pub(super) slots: Tensor,
    /// `[positives, 4]`: the location that it should predict.
    pub(super) locations: Tensor,
    /// `[positives, 4]`: its truth's centre and size in pixels.
    pub(super) boxes: Tensor,
    /// `[positives, classes]`: 1 for each class that it should predict.
    pub(super) classes: Tensor,
    /// `[positives]`: the weight of its box term.
    pub(super) box_weights: Tensor,
    /// `[positives]`: the weight of its other terms.
    pub(super) weights: Tensor,
    /// `[positives]`: 1, or 0 for padding.
    pub(super) is_real: Tensor,
    /// `[batch, slots]`: 0 for a slot in an ignored region, else 1.
    pub(super) counted: Tensor,
    /// `[batch, truths, 4]`: centres and sizes, for the ignore rule. Padding has no size.
    pub(super) truths: Tensor,
    /// `[1]`: the weight of the pull toward the anchors.
    pub(super) anchor_pull: Tensor,
}

impl Inputs for Targets {
    fn tensors(&self) -> Vec<&Tensor> {
        let Self {
            slots,
            locations,
            boxes,
            classes,
            box_weights,
            weights,
            is_real,
            counted,
            truths,
            anchor_pull,
        } = self;
        vec![
            slots,
            locations,
            boxes,
            classes,
            box_weights,
            weights,
            is_real,
            counted,
            truths,
            anchor_pull,
        ]
    }

    fn map(&self, change: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(Self {
            slots: change(&self.slots)?,
            locations: change(&self.locations)?,
            boxes: change(&self.boxes)?,
            classes: change(&self.classes)?,
            box_weights: change(&self.box_weights)?,
            weights: change(&self.weights)?,
            is_real: change(&self.is_real)?,
            counted: change(&self.counted)?,
            truths: change(&self.truths)?,
            anchor_pull: change(&self.anchor_pull)?,
        })
    }
}

/// How many positives, and truths in a picture, targets have room for.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Capacity {
    /// Whether each is a power of two that never shrinks. A CUDA graph needs shapes that hold.
    is_steady: bool,
    positives: usize,
    truths: usize,
}

impl Capacity {
    pub(super) fn new(is_steady: bool) -> Self {
        Self { is_steady, ..Self::default() }
    }

    fn fit(&mut self, positives: usize, truths: usize) {
        let is_steady = self.is_steady;
        let fit = |held: usize, needed: usize| {
            if is_steady { held.max(needed.next_power_of_two()) } else { needed.max(1) }
        };
        self.positives = fit(self.positives, positives);
        self.truths = fit(self.truths, truths);
    }
}

/// The positives' part of [`Targets`], before padding.
#[derive(Default)]
struct Positives {
    slots: Vec<i64>,
    locations: Vec<f32>,
    boxes: Vec<f32>,
    classes: Vec<f32>,
    box_weights: Vec<f32>,
    weights: Vec<f32>,
}

impl Positives {
    fn new(
        slots: &Slots,
        settings: &LossSettings,
        class_weights: &[f32],
        batch: &[Vec<Truth>],
    ) -> Self {
        let mut all = Self::default();
        for (image, truths) in batch.iter().enumerate() {
            let positives = assign(&slots.levels, truths, settings.assignment).positives;
            let mut slots_held = vec![0.0; truths.len()];
            for positive in &positives {
                slots_held[positive.truth] += 1.0;
            }
            for positive in positives {
                let balance =
                    (USUAL_SLOTS / slots_held[positive.truth]).powf(settings.truth_balance);
                let weight = balance * class_weights.get(positive.classes[0]).unwrap_or(&1.0);
                let by_size = if settings.favour_small_boxes { positive.weight } else { 1.0 };
                let slot = image * slots.count() + slots.index(positive.level, positive.slot);
                let is_set = |class| f32::from(positive.classes.contains(&class));
                all.slots.push(slot as i64);
                all.locations.extend(positive.location);
                all.boxes.extend(center_and_size(truths[positive.truth].rect));
                all.classes.extend((0..slots.head().classes).map(is_set));
                all.box_weights.push(weight * by_size);
                all.weights.push(weight);
            }
        }
        all
    }
}

impl Targets {
    /// On the host.
    pub(super) fn new(
        slots: &Slots,
        settings: &LossSettings,
        class_weights: &[f32],
        capacity: &mut Capacity,
        truths: &[Vec<Truth>],
        ignored: &[Vec<Rect>],
        images_seen: u64,
    ) -> Result<Self> {
        let batch = truths.len();
        let classes = slots.head().classes;
        if let Some(truth) = truths.iter().flatten().find(|truth| truth.class_id >= classes) {
            return Err(Error::UnknownClass { class_id: truth.class_id, classes });
        }
        let positives = Positives::new(slots, settings, class_weights, truths);
        let real = positives.slots.len();
        // Only the ignore rule compares slots with every truth.
        let truths = if settings.ignore_iou < 1.0 { truths } else { &[] };
        capacity.fit(real, truths.iter().map(Vec::len).max().unwrap_or(0));

        let mut boxes = vec![[0.0; 4]; batch * capacity.truths];
        for (truths, boxes) in truths.iter().zip(boxes.chunks_mut(capacity.truths)) {
            let usable = truths.iter().filter(|truth| !truth.rect.is_empty());
            for (truth, row) in usable.zip(boxes) {
                *row = center_and_size(truth.rect);
            }
        }
        let mut counted = filled(1.0, batch * slots.count())?;
        for (regions, counted) in ignored.iter().zip(counted.chunks_mut(slots.count())) {
            for &region in regions {
                discount(slots, region, counted);
            }
        }
        let pull = if images_seen < settings.anchor_pull_images { ANCHOR_PULL } else { 0.0 };

        let rows = capacity.positives;
        Ok(Self {
            slots: padded(positives.slots, &[rows])?,
            locations: padded(positives.locations, &[rows, 4])?,
            boxes: padded(positives.boxes, &[rows, 4])?,
            classes: padded(positives.classes, &[rows, classes])?,
            box_weights: padded(positives.box_weights, &[rows])?,
            weights: padded(positives.weights, &[rows])?,
            is_real: padded(vec![1.0_f32; real], &[rows])?,
            counted: padded(counted, &[batch, slots.count()])?,
            truths: padded(boxes.into_flattened(), &[batch, capacity.truths, 4])?,
            anchor_pull: padded(vec![pull], &[1])?,
        })
    }
}

/// `values` as a tensor of `shape`, filled up with zeros.
fn padded<T: Element + Default>(mut values: Vec<T>, shape: &[usize]) -> Result<Tensor> {
    values.resize(shape.iter().product(), T::default());
    Ok(Tensor::f_from_slice(&values)?.f_view(&dims(shape)[..])?)
}

fn center_and_size(rect: Rect) -> [f32; 4] {
    let [x, y] = rect.center();
    [x, y, rect.width(), rect.height()]
}

/// Zeroes the slots of each cell whose centre lies in `region`.
fn discount(slots: &Slots, region: Rect, counted: &mut [f32]) {
    for (level, Level { head, grid }) in slots.levels.iter().enumerate() {
        let cell = grid.cell();
        let first_past =
            |edge: f32, side: f32, count: usize| ((edge / side - 0.5).ceil() as usize).min(count);
        let cols = [region.x1, region.x2].map(|x| first_past(x, cell.width, grid.cols));
        let rows = [region.y1, region.y2].map(|y| first_past(y, cell.height, grid.rows));
        for row in rows[0]..rows[1] {
            let start = slots.index(level, Slot { anchor: 0, row, col: cols[0] });
            counted[start..][..cols[1].saturating_sub(cols[0]) * head.boxes_per_cell()].fill(0.0);
        }
    }
}
