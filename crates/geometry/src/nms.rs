//! Greedy non-maximum suppression.

use std::collections::BTreeMap;

use fearless_simd::{Level, Simd, dispatch};

use crate::packed::Packed;
use crate::{Detection, Overlap, Rect, nms_indexed};

/// Up to this many survivors, comparing a box with them all is quicker than indexing the boxes.
const MOST_SWEPT: usize = 2048;

/// The indices of the boxes that survive, by falling score and on ties in the order given.
///
/// A box is dropped if its `overlap` with a better box that survived is strictly above
/// `threshold`. Boxes that do not intersect never suppress each other, so empty boxes survive.
/// A box whose score is NaN or missing is dropped. Time grows as n log n in the number of boxes,
/// as long as each overlaps only so many others.
pub fn nms(rects: &[Rect], scores: &[f32], threshold: f32, overlap: Overlap) -> Vec<usize> {
    let rule = Suppression { threshold, overlap, across_classes: true, max_detections: usize::MAX };
    rule.survivors(scores.iter().copied().take(rects.len()), |index| (0, rects[index]))
}

/// Non-maximum suppression of detections, by the rules of [`nms`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Suppression {
    /// The overlap above which the worse of two boxes is dropped. At 1 none is.
    pub threshold: f32,
    /// How overlap is measured.
    pub overlap: Overlap,
    /// Whether a box also suppresses boxes of other classes.
    pub across_classes: bool,
    /// The most detections to keep.
    pub max_detections: usize,
}

impl Default for Suppression {
    /// Within each class, at a plain IoU of 0.45, keeping at most 300.
    fn default() -> Self {
        Self { threshold: 0.45, overlap: Overlap::Iou, across_classes: false, max_detections: 300 }
    }
}

impl Suppression {
    /// Leaves only the survivors in `detections`, best first.
    pub fn apply(&self, detections: &mut Vec<Detection>) {
        let scores = detections.iter().map(|detection| detection.score);
        let survivors = self.survivors(scores, |index| {
            let Detection { class_id, rect, .. } = detections[index];
            (if self.across_classes { 0 } else { class_id }, rect)
        });
        let survivors: Vec<_> = survivors.into_iter().map(|index| detections[index]).collect();
        detections.clear();
        detections.extend(survivors);
    }

    /// `candidate` gives an index's box, and the group within which it competes.
    fn survivors(
        &self,
        scores: impl Iterator<Item = f32>,
        candidate: impl Fn(usize) -> (usize, Rect),
    ) -> Vec<usize> {
        let mut ranks = Vec::with_capacity(scores.size_hint().0);
        ranks.extend(scores.zip(0..=u32::MAX).filter(|(score, _)| !score.is_nan()).map(rank));
        let threshold = self.threshold.clamp(0.0, 1.0);
        let capped =
            Self { threshold, max_detections: self.max_detections.min(MOST_SWEPT), ..*self };
        let best = dispatch!(Level::new(), simd => capped.sweep(simd, &mut ranks, &candidate));
        if best.len() < MOST_SWEPT || self.max_detections == MOST_SWEPT {
            return best;
        }
        // More survive than a sweep handles quickly, so start again with an index.
        let mut groups = BTreeMap::<usize, Vec<_>>::new();
        for rank in ranks.drain(..) {
            let (group, rect) = candidate(index_of(rank));
            groups.entry(group).or_default().push((rect, rank));
        }
        for boxes in groups.into_values() {
            ranks.extend(nms_indexed::survivors(boxes, threshold, self.overlap));
        }
        ranks.sort_unstable();
        ranks.into_iter().take(self.max_detections).map(index_of).collect()
    }

    /// Compares each box with all the survivors of its group, from the best down to the limit.
    #[inline(always)]
    fn sweep<S: Simd>(
        &self,
        simd: S,
        mut ranks: &mut [u64],
        candidate: impl Fn(usize) -> (usize, Rect),
    ) -> Vec<usize> {
        let mut groups = BTreeMap::<usize, Packed>::new();
        let mut survivors = Vec::new();
        // The limit is usually reached among the best few, so the rest are sorted only if needed.
        let mut to_sort = self.max_detections;
        while !ranks.is_empty() && survivors.len() < self.max_detections {
            to_sort = to_sort.saturating_mul(4).min(ranks.len());
            if to_sort < ranks.len() {
                ranks.select_nth_unstable(to_sort);
            }
            let (best, rest) = ranks.split_at_mut(to_sort);
            best.sort_unstable();
            for &rank in &*best {
                let index = index_of(rank);
                let (group, rect) = candidate(index);
                let kept = groups.entry(group).or_default();
                if admit(simd, kept, rect, self.threshold, self.overlap) {
                    survivors.push(index);
                    if survivors.len() == self.max_detections {
                        break;
                    }
                }
            }
            ranks = rest;
        }
        survivors
    }
}

/// Adds `rect` to the `kept` unless one of them suppresses it, and says whether it survived.
#[inline(always)]
fn admit<S: Simd>(
    simd: S,
    kept: &mut Packed,
    rect: Rect,
    threshold: f32,
    overlap: Overlap,
) -> bool {
    if rect.is_empty() || threshold >= 1.0 {
        return true;
    }
    for block in kept.blocks() {
        let mut lanes = block.above(simd, rect, threshold);
        if lanes.any(|lane| overlap.stays_above(threshold, block.get(lane), rect)) {
            return false;
        }
    }
    kept.push(rect);
    true
}

/// An integer that sorts by falling score and then by index, which is its low half.
fn rank((score, index): (f32, u32)) -> u64 {
    // Adding zero turns −0 into 0. A negative float's bits already rise as it falls.
    let bits = (score + 0.0).to_bits();
    let falling = if score < 0.0 { bits } else { bits ^ (u32::MAX >> 1) };
    u64::from(falling) << 32 | u64::from(index)
}

fn index_of(rank: u64) -> usize {
    rank as u32 as usize
}
