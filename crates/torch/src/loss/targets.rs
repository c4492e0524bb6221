//! A batch's sparse targets, as tensors.

use std::collections::HashMap;

use gridsight_encoding::{Level, Positive, Slot, assign};
use gridsight_geometry::{Rect, Truth};
use gridsight_recipe::LossSettings;
use tch::Tensor;
use tch::kind::Element;

use super::family::Family;
use super::slots::Slots;
use crate::error::{Error, Result};
use crate::replay::Inputs;
use crate::transfer::{dims, filled};

/// The weight of YOLOv2's pull toward the anchors: Darknet's 0.01, on half the squared error.
const ANCHOR_PULL: f32 = 0.005;
/// A truth with this many slots has a weight of 1 at each, whatever the balance.
pub(super) const USUAL_SLOTS: f32 = 4.0;

/// What a batch should predict. Made by [`Loss::targets`](super::Loss::targets).
pub struct Targets {
    /// Only padding for an anchor-free head, whose positives depend on its predictions.
    pub(super) positives: Positives,
    /// Only padding unless they are compared with predictions.
    pub(super) truths: Truths,
    /// `[batch, slots]`: 0 for a slot in an ignored region, else 1.
    pub(super) counted: Tensor,
    /// `[1]`: the weight of the pull toward the anchors.
    pub(super) anchor_pull: Tensor,
}

/// The slots that learn a truth, padded with zeros.
pub(super) struct Positives {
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
}

/// Each picture's truths, padded with zeros.
pub(super) struct Truths {
    /// `[batch, truths, 4]`: centres and sizes in pixels.
    pub(super) boxes: Tensor,
    /// `[batch, truths]`.
    pub(super) class_ids: Tensor,
    /// `[batch, truths, classes]`: 1 for its class, and for that of any truth with the same box.
    pub(super) classes: Tensor,
    /// `[batch, truths]`: its class's weight.
    pub(super) weights: Tensor,
}

/// Implements [`Inputs`] for a struct whose fields all do.
macro_rules! inputs {
    ($name:ident: $($field:ident),*) => {
        impl Inputs for $name {
            fn tensors(&self) -> Vec<&Tensor> {
                [$(self.$field.tensors()),*].concat()
            }

            fn map(&self, change: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
                Ok(Self { $($field: self.$field.map(change)?),* })
            }
        }
    };
}
inputs!(Targets: positives, truths, counted, anchor_pull);
inputs!(Positives: slots, locations, boxes, classes, box_weights, weights, is_real);
inputs!(Truths: boxes, class_ids, classes, weights);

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
        let assigned: Vec<_> = truths
            .iter()
            .map(|truths| assign(&slots.levels, truths, settings.assignment).positives)
            .collect();
        let are_compared = slots.family == Family::AnchorFree || settings.ignore_iou < 1.0;
        let compared = if are_compared { truths } else { &[] };
        let most_truths = compared.iter().map(Vec::len).max().unwrap_or(0);
        capacity.fit(assigned.iter().map(Vec::len).sum(), most_truths);

        let mut counted = filled(1.0, batch * slots.count())?;
        for (regions, counted) in ignored.iter().zip(counted.chunks_mut(slots.count())) {
            for &region in regions {
                discount(slots, region, counted);
            }
        }
        let pull = if images_seen < settings.anchor_pull_images { ANCHOR_PULL } else { 0.0 };
        let weight_of = |class_id: usize| class_weights.get(class_id).copied().unwrap_or(1.0);
        let rows = capacity.positives;
        Ok(Self {
            positives: Positives::new(slots, settings, &weight_of, truths, &assigned, rows)?,
            truths: Truths::new(compared, &weight_of, [batch, capacity.truths, classes])?,
            counted: padded(counted, &[batch, slots.count()])?,
            anchor_pull: padded(vec![pull], &[1])?,
        })
    }
}

impl Positives {
    fn new(
        slots: &Slots,
        settings: &LossSettings,
        weight_of: &dyn Fn(usize) -> f32,
        truths: &[Vec<Truth>],
        assigned: &[Vec<Positive>],
        rows: usize,
    ) -> Result<Self> {
        let class_count = slots.head().classes;
        let mut indices = Vec::new();
        let mut locations = Vec::new();
        let mut boxes = Vec::new();
        let mut classes = Vec::new();
        let mut box_weights = Vec::new();
        let mut weights = Vec::new();
        for (image, (truths, positives)) in truths.iter().zip(assigned).enumerate() {
            let mut slots_held = vec![0.0; truths.len()];
            for positive in positives {
                slots_held[positive.truth] += 1.0;
            }
            for positive in positives {
                let balance =
                    (USUAL_SLOTS / slots_held[positive.truth]).powf(settings.truth_balance);
                let weight = balance * weight_of(positive.classes[0]);
                let by_size = if settings.favour_small_boxes { positive.weight } else { 1.0 };
                let slot = image * slots.count() + slots.index(positive.level, positive.slot);
                indices.push(slot as i64);
                locations.extend(positive.location);
                boxes.extend(center_and_size(truths[positive.truth].rect));
                classes
                    .extend((0..class_count).map(|id| f32::from(positive.classes.contains(&id))));
                box_weights.push(weight * by_size);
                weights.push(weight);
            }
        }
        Ok(Self {
            is_real: padded(vec![1.0_f32; indices.len()], &[rows])?,
            slots: padded(indices, &[rows])?,
            locations: padded(locations, &[rows, 4])?,
            boxes: padded(boxes, &[rows, 4])?,
            classes: padded(classes, &[rows, class_count])?,
            box_weights: padded(box_weights, &[rows])?,
            weights: padded(weights, &[rows])?,
        })
    }
}

impl Truths {
    fn new(
        truths: &[Vec<Truth>],
        weight_of: &dyn Fn(usize) -> f32,
        [batch, count, class_count]: [usize; 3],
    ) -> Result<Self> {
        let mut boxes = vec![[0.0; 4]; batch * count];
        let mut class_ids = vec![0; batch * count];
        let mut classes = filled(0.0_f32, batch * count * class_count)?;
        let mut weights = vec![0.0; batch * count];
        for (image, truths) in truths.iter().enumerate() {
            let is_usable =
                |truth: &&Truth| !truth.rect.is_empty() && truth.rect.area().is_finite();
            let mut rows_by_box: HashMap<_, Vec<usize>> = HashMap::new();
            for (row, truth) in (image * count..).zip(truths.iter().filter(is_usable)) {
                boxes[row] = center_and_size(truth.rect);
                class_ids[row] = truth.class_id as i64;
                weights[row] = weight_of(truth.class_id);
                rows_by_box.entry(boxes[row].map(f32::to_bits)).or_default().push(row);
            }
            // Such truths contest the same cells, and whichever wins must stand for them all.
            for rows in rows_by_box.values() {
                for &row in rows {
                    for &twin in rows {
                        classes[row * class_count + class_ids[twin] as usize] = 1.0;
                    }
                }
            }
        }
        Ok(Self {
            boxes: padded(boxes.into_flattened(), &[batch, count, 4])?,
            class_ids: padded(class_ids, &[batch, count])?,
            classes: padded(classes, &[batch, count, class_count])?,
            weights: padded(weights, &[batch, count])?,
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
        let cell = head.cell(*grid);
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
