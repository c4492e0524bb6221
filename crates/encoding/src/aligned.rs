//! Task-aligned assignment: the cells of an anchor-free head that learn each truth are those whose
//! live predictions already suit it best.

use std::collections::HashMap;
use std::ops::Range;

use gridsight_geometry::{Rect, Size, Truth};

use crate::{Level, Predictions, Slot};

/// The task-aligned rule (TOOD, arXiv 2108.07755), for one set of levels.
///
/// Each truth claims the `top_k` cells inside it whose predictions have the highest alignment,
/// √score · IoU⁶. A cell that several truths claim learns the one that its box overlaps most.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct TaskAligned {
    /// The most cells that learn one truth. It is 1 for a head that needs no NMS.
    pub top_k: usize,
    /// A narrower truth counts as this many pixels wide or high, so that it holds some cell's centre.
    pub min_side: f32,
}

/// One of the cells that a truth claims.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct AlignedCell {
    /// Index into the levels.
    pub level: usize,
    /// The cell. Its `anchor` is 0.
    pub slot: Slot,
    /// The box that it predicts.
    pub rect: Rect,
    /// That box's IoU with the truth.
    pub iou: f32,
    /// The natural logarithm of its alignment with the truth.
    pub log_alignment: f32,
    /// Index into the truths: the one that the cell learns, which may be another.
    pub learns: usize,
}

impl TaskAligned {
    /// The score's exponent in the alignment.
    pub const SCORE_POWER: f32 = 0.5;
    /// The IoU's exponent.
    pub const IOU_POWER: f32 = 6.0;
    /// Added to both, so that a cell with no overlap is still ranked by its score.
    pub const TINY: f32 = 1e-9;
    /// `min_side`, in cells of the finest level.
    const MIN_SIDE_IN_CELLS: f32 = 1.5;

    /// The rule for `levels`, with at most `top_k` cells to a truth.
    pub fn new(levels: &[Level], top_k: usize) -> Self {
        let strides = levels.iter().map(|level| level.head.cell(level.grid).width);
        let finest = strides.reduce(f32::min).unwrap_or_default();
        let needs_nms = levels.iter().any(|level| level.head.needs_nms());
        Self {
            top_k: if needs_nms { top_k } else { 1 },
            min_side: Self::MIN_SIDE_IN_CELLS * finest,
        }
    }

    /// The cells that each of one picture's `truths` claims, best first, given each level's output.
    ///
    /// A cell is inside a truth if its centre is strictly inside. Of equally aligned cells the
    /// first by level, row and column is taken, and of truths with equal IoUs the first wins. A
    /// truth that is empty, is not finite or has a class that the heads lack claims nothing.
    pub fn assign(&self, outputs: &[Predictions<'_>], truths: &[Truth]) -> Vec<Vec<AlignedCell>> {
        let mut boxes: Vec<_> = outputs.iter().map(DecodedBoxes::new).collect();
        let mut claims = Vec::with_capacity(truths.len());
        for (index, truth) in truths.iter().enumerate() {
            let is_known = outputs.iter().all(|output| truth.class_id < output.head().classes);
            let is_usable = is_known && !truth.rect.is_empty() && truth.rect.area().is_finite();
            claims.push(if is_usable { self.best_cells(&mut boxes, index, truth) } else { vec![] });
        }

        let mut winners = HashMap::new();
        for claim in claims.iter().flatten() {
            let winner = winners.entry((claim.level, claim.slot)).or_insert(*claim);
            if claim.iou > winner.iou {
                *winner = *claim;
            }
        }
        for claim in claims.iter_mut().flatten() {
            claim.learns = winners[&(claim.level, claim.slot)].learns;
        }
        claims
    }

    fn best_cells(
        &self,
        boxes: &mut [DecodedBoxes<'_>],
        index: usize,
        truth: &Truth,
    ) -> Vec<AlignedCell> {
        let Size { width, height } = truth.rect.size();
        let size = Size::new(width.max(self.min_side), height.max(self.min_side));
        let region = Rect::from_center(truth.rect.center(), size);
        let mut best: Vec<AlignedCell> = Vec::new();
        for (level, boxes) in boxes.iter_mut().enumerate() {
            let output = boxes.output;
            let grid = output.grid();
            let cell = output.head().cell(grid);
            for row in cells_between(region.y1, region.y2, cell.height, grid.rows) {
                for col in cells_between(region.x1, region.x2, cell.width, grid.cols) {
                    let slot = Slot { anchor: 0, row, col };
                    let rect = boxes.rect(slot);
                    let iou = rect.iou(truth.rect);
                    let by_iou = Self::IOU_POWER * (iou + Self::TINY).ln();
                    // No score is above 1, so most cells are ruled out before theirs is computed.
                    if best.len() >= self.top_k && best.iter().all(|it| it.log_alignment > by_iou) {
                        continue;
                    }
                    let score = output.score(slot, truth.class_id);
                    let log_alignment = by_iou + Self::SCORE_POWER * (score + Self::TINY).ln();
                    let rank = best.partition_point(|it| it.log_alignment >= log_alignment);
                    best.insert(
                        rank,
                        AlignedCell { level, slot, rect, iou, log_alignment, learns: index },
                    );
                    best.truncate(self.top_k);
                }
            }
        }
        best
    }
}

/// Of `count` cells that are `side` pixels apart, those whose centres lie strictly between two edges.
fn cells_between(from: f32, to: f32, side: f32, count: usize) -> Range<usize> {
    let first = ((from / side - 0.5).floor() + 1.0) as usize;
    let end = (to / side - 0.5).ceil() as usize;
    first..end.min(count)
}

/// One level's predicted boxes, each decoded when it is first asked for.
struct DecodedBoxes<'a> {
    output: Predictions<'a>,
    rects: Vec<Option<Rect>>,
}

impl<'a> DecodedBoxes<'a> {
    fn new(output: &Predictions<'a>) -> Self {
        let grid = output.grid();
        Self { output: *output, rects: vec![None; grid.rows * grid.cols] }
    }

    fn rect(&mut self, slot: Slot) -> Rect {
        let place = slot.row * self.output.grid().cols + slot.col;
        *self.rects[place].get_or_insert_with(|| self.output.rect(slot))
    }
}
