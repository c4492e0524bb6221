//! The boxes that suppression has kept so far, arranged to find those near a new one.

use fearless_simd::prelude::*;

use crate::packed::Packed;
use crate::{Overlap, Rect};

/// Up to this many boxes, scanning them all is faster than looking any up.
const FEW: usize = 256;
/// A box that touches more cells than this is not filed under each of them.
const MOST_CELLS: i64 = 16;

/// A growing set of boxes, of which none suppresses a later one.
#[derive(Debug, Default)]
pub(crate) struct Kept {
    all: Packed,
    cells: Option<Cells>,
}

impl Kept {
    /// Adds `rect` unless its overlap with a kept box is above `threshold`, which must not be
    /// negative. Returns whether it survived.
    #[inline(always)]
    pub(crate) fn admit<S: Simd>(
        &mut self,
        simd: S,
        rect: Rect,
        threshold: f32,
        overlap: Overlap,
    ) -> bool {
        if rect.is_empty() || threshold >= 1.0 {
            return true;
        }
        let nearby = self.cells.as_ref().and_then(|cells| Some((cells, cells.span(rect)?)));
        if let Some((cells, [left, top, right, bottom])) = nearby {
            for row in top..bottom {
                for col in left..right {
                    let bucket = &cells.buckets[cells.bucket(row, col)];
                    if suppresses(simd, bucket, rect, threshold, overlap) {
                        return false;
                    }
                }
            }
        }
        let rest = nearby.map_or(&self.all, |(cells, _)| &cells.oversized);
        if suppresses(simd, rest, rect, threshold, overlap) {
            return false;
        }
        self.push(rect);
        true
    }

    fn push(&mut self, rect: Rect) {
        self.all.push(rect);
        match &mut self.cells {
            Some(cells) if self.all.len() < cells.capacity() => cells.insert(rect),
            _ if self.all.len() >= FEW => self.cells = Some(Cells::new(&self.all)),
            _ => {}
        }
    }
}

#[inline(always)]
fn suppresses<S: Simd>(
    simd: S,
    kept: &Packed,
    rect: Rect,
    threshold: f32,
    overlap: Overlap,
) -> bool {
    for block in kept.blocks() {
        // No measure is above the IoU, so only the lanes that pass on IoU need a closer look.
        let mut lanes = block.iou(simd, rect).simd_gt(threshold).to_bitmask();
        while lanes != 0 {
            let other = block.get(lanes.trailing_zeros() as usize);
            if overlap == Overlap::Iou || overlap.between(other, rect) > threshold {
                return true;
            }
            lanes &= lanes - 1;
        }
    }
    false
}

/// Boxes filed under each cell that they touch of an endless grid, whose cells are hashed into
/// buckets. Boxes that overlap share a cell, however far apart the others lie.
#[derive(Debug)]
struct Cells {
    /// Cells to a pixel, along x and y.
    density: [f32; 2],
    /// A power of two of them.
    buckets: Vec<Packed>,
    oversized: Packed,
}

impl Cells {
    /// Files `rects` in cells a few times as large as nearly all of them, with room for more.
    fn new(rects: &Packed) -> Self {
        let density = |side: fn(Rect) -> f32| {
            let mut sides: Vec<f32> = rects.iter().map(side).collect();
            let large = sides.len() * 31 / 32;
            0.5 / *sides.select_nth_unstable_by(large, f32::total_cmp).1
        };
        let mut cells = Self {
            density: [density(|rect| rect.size().width), density(|rect| rect.size().height)],
            buckets: vec![Packed::default(); rects.len().next_power_of_two() / 4],
            oversized: Packed::default(),
        };
        rects.iter().for_each(|rect| cells.insert(rect));
        cells
    }

    /// The number of boxes at which the buckets are too full.
    fn capacity(&self) -> usize {
        self.buckets.len() * 16
    }

    /// The cells that `rect` touches, as half-open `[left, top, right, bottom]`, unless too many.
    #[inline(always)]
    fn span(&self, rect: Rect) -> Option<[i64; 4]> {
        let cell = |at: f32, axis: usize| i64::from((at * self.density[axis]) as i32);
        let (left, right) = (cell(rect.x1, 0), cell(rect.x2, 0) + 1);
        let (top, bottom) = (cell(rect.y1, 1), cell(rect.y2, 1) + 1);
        let count = (right - left).saturating_mul(bottom - top);
        (count <= MOST_CELLS && rect.area().is_finite()).then_some([left, top, right, bottom])
    }

    #[inline(always)]
    fn bucket(&self, row: i64, col: i64) -> usize {
        // Fibonacci hashing: the product's top bits spread neighbouring cells evenly.
        let hash = ((row << 32).wrapping_add(col) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (hash >> (u64::BITS - self.buckets.len().ilog2())) as usize
    }

    fn insert(&mut self, rect: Rect) {
        let Some([left, top, right, bottom]) = self.span(rect) else {
            return self.oversized.push(rect);
        };
        for row in top..bottom {
            for col in left..right {
                let bucket = self.bucket(row, col);
                self.buckets[bucket].push(rect);
            }
        }
    }
}
