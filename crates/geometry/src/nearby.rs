//! Suppression of very many boxes, place by place rather than from the best box down.
//!
//! A box that overlaps no better undecided box survives, and rules out those that it overlaps. So
//! the result is the greedy one in whatever order such boxes are found, and going from neighbour
//! to neighbour keeps the work in the cache.

use std::collections::BTreeMap;

use fearless_simd::{Level, Simd, dispatch};

use crate::tree::{Tree, arrange};
use crate::{Overlap, Rect};

/// The rank of a box that has survived or been ruled out.
const DECIDED: u64 = u64::MAX;

/// The ranks of the `boxes` that survive, in no order. The lower a box's rank, the better it is.
/// `threshold` must not be negative.
pub(crate) fn survivors(boxes: Vec<(Rect, u64)>, threshold: f32, overlap: Overlap) -> Vec<u64> {
    let mut survivors = Vec::new();
    // Among small boxes, a large one would stretch the bounds of every node above it.
    let mut by_magnitude = BTreeMap::<_, Vec<_>>::new();
    for (rect, rank) in boxes {
        if rect.is_empty() || threshold >= 1.0 {
            survivors.push(rank);
        } else {
            let longer_side = rect.size().width.max(rect.size().height) as u32;
            by_magnitude.entry(longer_side.max(1).ilog2() / 4).or_default().push((rect, rank));
        }
    }
    let (mut all, mut trees) = (Vec::new(), Vec::new());
    for mut boxes in by_magnitude.into_values() {
        arrange(&mut boxes);
        trees.push((all.len(), Tree::new(boxes.iter().map(|&(rect, _)| rect).collect())));
        all.append(&mut boxes);
    }
    let mut contest = Contest { boxes: all, trees, threshold, overlap };
    dispatch!(Level::new(), simd => contest.settle(simd, &mut survivors));
    survivors
}

struct Contest {
    boxes: Vec<(Rect, u64)>,
    /// Each with the place in `boxes` at which its own start.
    trees: Vec<(usize, Tree)>,
    threshold: f32,
    overlap: Overlap,
}

impl Contest {
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, survivors: &mut Vec<u64>) {
        // Each box of the chain waits for the next, which is the best that overlaps it.
        let (mut chain, mut rivals) = (Vec::new(), Vec::new());
        for first in 0..self.boxes.len() {
            chain.push(first);
            while let Some(place) = chain.pop() {
                let (rect, rank) = self.boxes[place];
                if rank == DECIDED {
                    continue;
                }
                self.find_rivals(simd, rect, &mut rivals);
                match rivals.iter().map(|&rival| (self.boxes[rival].1, rival)).min() {
                    Some((best, rival)) if best < rank => chain.extend([place, rival]),
                    _ => {
                        survivors.push(rank);
                        self.boxes[place].1 = DECIDED;
                        rivals.iter().for_each(|&rival| self.boxes[rival].1 = DECIDED);
                    }
                }
            }
        }
    }

    /// Leaves in `rivals` the places of the undecided boxes that overlap `rect` too much.
    #[inline(always)]
    fn find_rivals<S: Simd>(&mut self, simd: S, rect: Rect, rivals: &mut Vec<usize>) {
        rivals.clear();
        for (start, tree) in &mut self.trees {
            tree.find_above(simd, rect, self.threshold, |place| rivals.push(*start + place));
        }
        rivals.retain(|&rival| {
            let (other, rank) = self.boxes[rival];
            rank != DECIDED && self.overlap.stays_above(self.threshold, other, rect)
        });
    }
}
