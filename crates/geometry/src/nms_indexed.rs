//! Suppression of very many boxes, place by place rather than from the best box down.
//!
//! A box that overlaps no better undecided box survives, and rules out those that it overlaps. So
//! the result is the greedy one in whatever order such boxes are found, and going from neighbour
//! to neighbour keeps the work in the cache.

use fearless_simd::{Level, Simd, dispatch};

use crate::{Overlap, Rect, RectIndex};

/// The rank of a box that has survived or been ruled out.
const DECIDED: u64 = u64::MAX;

/// The ranks of the `boxes` that survive, in no order. The lower a box's rank, the better it is.
/// `threshold` must not be negative.
pub(crate) fn survivors(boxes: Vec<(Rect, u64)>, threshold: f32, overlap: Overlap) -> Vec<u64> {
    let always_survive = boxes.iter().filter(|(rect, _)| rect.is_empty() || threshold >= 1.0);
    let mut survivors: Vec<_> = always_survive.map(|&(_, rank)| rank).collect();
    if survivors.len() < boxes.len() {
        let index = &mut RectIndex::new(boxes);
        dispatch!(Level::new(), simd => suppress(simd, index, threshold, overlap, &mut survivors));
    }
    survivors
}

#[inline(always)]
fn suppress<S: Simd>(
    simd: S,
    index: &mut RectIndex<u64>,
    threshold: f32,
    overlap: Overlap,
    survivors: &mut Vec<u64>,
) {
    // Each box of the chain waits for the next, which is the best that overlaps it.
    let mut chain = Vec::new();
    // The places of the undecided boxes that overlap the current one too much.
    let mut rivals = Vec::new();
    for first in 0..index.entries.len() {
        chain.push(first);
        while let Some(place) = chain.pop() {
            let (rect, rank) = index.entries[place];
            if rank == DECIDED {
                continue;
            }
            rivals.clear();
            index.find_above(simd, rect, threshold, &mut rivals);
            rivals.retain(|&rival| {
                let (other, rank) = index.entries[rival];
                rank != DECIDED && overlap.stays_above(threshold, other, rect)
            });
            match rivals.iter().map(|&rival| (index.entries[rival].1, rival)).min() {
                Some((best, rival)) if best < rank => chain.extend([place, rival]),
                _ => {
                    survivors.push(rank);
                    index.entries[place].1 = DECIDED;
                    for &rival in &rivals {
                        index.entries[rival].1 = DECIDED;
                    }
                }
            }
        }
    }
}
