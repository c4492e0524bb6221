//! The relatives of IoU, and IoU between lists of boxes.

use std::f32::consts::PI;
use std::thread;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use serde::{Deserialize, Serialize};

use crate::Rect;
use crate::packed::{LANES, Packed, without_nan};

/// The fewest pairs that repay a thread. Most of a large matrix's time goes to page faults.
const PAIRS_PER_THREAD: usize = 1 << 21;

/// The measure that suppression compares with its threshold.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// Plain intersection over union.
    #[default]
    Iou,
    /// IoU − (d²/c²)^`exponent`, where d is the distance between the centres and c the diagonal
    /// of the enclosing box. Darknet's `greedynms` is this with an exponent of 0.6.
    DistanceIou {
        /// The power of the distance penalty.
        exponent: f32,
    },
}

impl Overlap {
    /// This measure of two boxes. It is never above their IoU.
    #[inline]
    pub fn between(self, a: Rect, b: Rect) -> f32 {
        match self {
            Self::Iou => a.iou(b),
            Self::DistanceIou { exponent } => a.iou(b) - a.separation(b).powf(exponent),
        }
    }

    /// For boxes whose IoU is above `threshold`, whether this measure is too.
    #[inline]
    pub(crate) fn stays_above(self, threshold: f32, a: Rect, b: Rect) -> bool {
        self == Self::Iou || self.between(a, b) > threshold
    }
}

impl Rect {
    /// Generalised IoU, from −1 to 1: IoU less the share of the enclosing box that neither covers.
    pub fn giou(self, other: Self) -> f32 {
        let union = self.area() + other.area() - self.intersection(other).area();
        let enclosing = self.enclosing(other).area();
        self.iou(other) - ratio(enclosing - union, enclosing)
    }

    /// Distance IoU, from −1 to 1: IoU − d²/c², where d is the distance between the centres and c
    /// the diagonal of the enclosing box.
    pub fn diou(self, other: Self) -> f32 {
        self.iou(other) - self.separation(other)
    }

    /// Complete IoU: [`Self::diou`] − αv, where v = (4/π²)(atan(w/h) − atan(w′/h′))² measures the
    /// difference in shape, and α = v / (1 − IoU + v).
    pub fn ciou(self, other: Self) -> f32 {
        let angle = |rect: Self| rect.width().atan2(rect.height());
        let v = (2.0 / PI * (angle(self) - angle(other))).powi(2);
        self.diou(other) - ratio(v * v, 1.0 - self.iou(other) + v)
    }

    /// d²/c².
    #[inline]
    fn separation(self, other: Self) -> f32 {
        let [x, y] = self.center();
        let [other_x, other_y] = other.center();
        let enclosing = self.enclosing(other).size();
        let distance = (x - other_x).powi(2) + (y - other_y).powi(2);
        ratio(distance, enclosing.width.powi(2) + enclosing.height.powi(2))
    }
}

/// A penalty's quotient, which is 0 where it is undefined.
#[inline]
fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { (part / whole).max(0.0) } else { 0.0 }
}

/// The IoU of every pair, row by row: `rows[i].iou(cols[j])` is at `i * cols.len() + j`.
///
/// A matrix of many millions of pairs is shared among threads.
pub fn iou_matrix(rows: &[Rect], cols: &[Rect]) -> Vec<f32> {
    let mut matrix = vec![0.0; rows.len() * cols.len()];
    let cols = Packed::new(cols);
    let fill = |rows: &[Rect], part: &mut [f32]| {
        dispatch!(Level::new(), simd => fill_rows(simd, rows, &cols, part));
    };
    match matrix.len() / PAIRS_PER_THREAD {
        0 | 1 => fill(rows, &mut matrix),
        wanted => thread::scope(|scope| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let each = rows.len().div_ceil(wanted.min(cores));
            let mut parts = rows.chunks(each).zip(matrix.chunks_mut(each * cols.len()));
            let own = parts.next();
            for (rows, part) in parts {
                scope.spawn(|| fill(rows, part));
            }
            if let Some((rows, part)) = own {
                fill(rows, part);
            }
        }),
    }
    matrix
}

#[inline(always)]
fn fill_rows<S: Simd>(simd: S, rows: &[Rect], cols: &Packed, matrix: &mut [f32]) {
    for (&row, ious) in rows.iter().zip(matrix.chunks_exact_mut(cols.len().max(1))) {
        let row = without_nan(row);
        let (whole, rest) = ious.as_chunks_mut::<LANES>();
        for (ious, block) in whole.iter_mut().zip(cols.blocks()) {
            block.iou(simd, row).store_array(ious);
        }
        if let Some(block) = cols.blocks().get(whole.len()) {
            rest.copy_from_slice(&block.iou(simd, row).as_slice()[..rest.len()]);
        }
    }
}

/// For each of `rects`, its highest IoU with any of `others`; 0 if there are none.
pub fn best_iou(rects: &[Rect], others: &[Rect]) -> Vec<f32> {
    let packed = Packed::new(rects);
    let others: Vec<Rect> = others.iter().copied().filter(|rect| !rect.is_empty()).collect();
    let mut best = dispatch!(Level::new(), simd => best_of_blocks(simd, &packed, &others));
    best.truncate(rects.len());
    best
}

#[inline(always)]
fn best_of_blocks<S: Simd>(simd: S, rects: &Packed, others: &[Rect]) -> Vec<f32> {
    let mut all = Vec::with_capacity(rects.blocks().len() * LANES);
    for block in rects.blocks() {
        let mut best = f32x16::splat(simd, 0.0);
        for &other in others {
            best = best.max(block.iou(simd, other));
        }
        all.extend_from_slice(best.as_slice());
    }
    all
}
