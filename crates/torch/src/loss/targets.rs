//! A batch's sparse targets, as tensors.

use gridsight_encoding::{Level, Slot, assign};
use gridsight_geometry::{Rect, Truth};
use gridsight_recipe::LossSettings;
use tch::Tensor;

use super::slots::Slots;
use crate::error::{Error, Result};
use crate::transfer::dims;

/// The weight of YOLOv2's pull toward the anchors: Darknet's 0.01, on half the squared error.
const ANCHOR_PULL: f32 = 0.005;
/// A truth with this many slots has a weight of 1 at each, whatever the balance.
const USUAL_SLOTS: f32 = 4.0;

/// What a batch should predict. Made by [`Loss::targets`](super::Loss::targets).
pub struct Targets {
    /// `[positives]`: each one's slot, counting on through the batch.
    pub(super) slots: Tensor,
    /// `[positives, 11 + classes]`: location, box, the box term's weight, the other terms' weight,
    /// 1 unless it is padding, and classes.
    pub(super) rows: Tensor,
    /// `[batch, slots]`: 0 for a slot in an ignored region, else 1.
    pub(super) counted: Tensor,
    /// `[batch, truths, 4]`, for the ignore rule. Padding has no size.
    pub(super) truths: Tensor,
    /// `[1]`: the weight of the pull toward the anchors.
    pub(super) pull: Tensor,
}

/// How many rows targets have. A CUDA graph needs shapes that seldom change, so there they are
/// padded to a power of two that never shrinks.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Capacity {
    pub(super) lasting: bool,
    positives: usize,
    truths: usize,
}

impl Capacity {
    pub(super) fn new(lasting: bool) -> Self {
        Self { lasting, ..Self::default() }
    }

    fn fit(&mut self, positives: usize, truths: usize) {
        let fit = |held: usize, needed: usize| match self.lasting {
            true => held.max(needed.next_power_of_two()),
            false => needed.max(1),
        };
        (self.positives, self.truths) = (fit(self.positives, positives), fit(self.truths, truths));
    }
}

impl Targets {
    /// On the host.
    pub(super) fn new(
        slots: &Slots,
        settings: &LossSettings,
        class_weights: &[f32],
        capacity: &mut Capacity,
        (truths, ignored): (&[Vec<Truth>], &[Vec<Rect>]),
        images_seen: u64,
    ) -> Result<Self> {
        let (batch, classes) = (truths.len(), slots.levels[0].head.classes);
        if let Some(truth) = truths.iter().flatten().find(|truth| truth.class_id >= classes) {
            return Err(Error::UnknownClass { class_id: truth.class_id, classes });
        }
        let (mut indices, mut rows) = (Vec::new(), Vec::new());
        for (image, truths) in truths.iter().enumerate() {
            let positives = assign(&slots.levels, truths, settings.assignment).positives;
            let mut held = vec![0.0; truths.len()];
            positives.iter().for_each(|positive| held[positive.truth] += 1.0);
            for positive in positives {
                let weight = (USUAL_SLOTS / held[positive.truth]).powf(settings.truth_balance)
                    * class_weights.get(positive.classes[0]).unwrap_or(&1.0);
                let by_size = if settings.favour_small_boxes { positive.weight } else { 1.0 };
                indices.push(
                    (image * slots.count() + slots.index(positive.level, positive.slot)) as i64,
                );
                rows.extend(positive.location);
                rows.extend(center_and_size(truths[positive.truth].rect));
                rows.extend([weight * by_size, weight, 1.0]);
                rows.extend((0..classes).map(|class| f32::from(positive.classes.contains(&class))));
            }
        }
        let rivals = if settings.ignore_iou < 1.0 { truths } else { &[] };
        capacity.fit(indices.len(), rivals.iter().map(Vec::len).max().unwrap_or(0));
        indices.resize(capacity.positives, 0);
        rows.resize(capacity.positives * (11 + classes), 0.0);

        let mut boxes = vec![[0.0; 4]; batch * capacity.truths];
        for (truths, boxes) in rivals.iter().zip(boxes.chunks_mut(capacity.truths)) {
            let usable = truths.iter().filter(|truth| !truth.rect.is_empty());
            usable.zip(boxes).for_each(|(truth, row)| *row = center_and_size(truth.rect));
        }
        let mut counted = vec![1.0; batch * slots.count()];
        for (regions, counted) in ignored.iter().zip(counted.chunks_mut(slots.count())) {
            regions.iter().for_each(|&region| discount(slots, region, counted));
        }

        let shaped = |values: &[f32], shape: &[usize]| {
            Tensor::f_from_slice(values)?.f_view(&dims(shape)[..])
        };
        Ok(Self {
            slots: Tensor::f_from_slice(&indices)?,
            rows: shaped(&rows, &[capacity.positives, 11 + classes])?,
            counted: shaped(&counted, &[batch, slots.count()])?,
            truths: shaped(boxes.as_flattened(), &[batch, capacity.truths, 4])?,
            pull: shaped(
                &[ANCHOR_PULL * f32::from(images_seen < settings.anchor_pull_images)],
                &[1],
            )?,
        })
    }

    pub(crate) fn into_tensors(self) -> [Tensor; 5] {
        [self.slots, self.rows, self.counted, self.truths, self.pull]
    }

    /// The inverse of [`Self::into_tensors`].
    pub(crate) fn from_tensors(tensors: &[Tensor]) -> Self {
        let [slots, rows, counted, truths, pull] =
            std::array::from_fn(|at| tensors[at].shallow_clone());
        Self { slots, rows, counted, truths, pull }
    }
}

fn center_and_size(rect: Rect) -> [f32; 4] {
    let ([x, y], size) = (rect.center(), rect.size());
    [x, y, size.width, size.height]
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
