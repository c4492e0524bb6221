//! The spatial index: which of many boxes lie near another.

use fearless_simd::Simd;

use crate::Rect;
use crate::tree::{Tree, arrange};

/// Boxes, each with a value, arranged so that a search looks only at those nearby.
///
/// Building takes n log n time, and a search log n plus the boxes found. Nothing can be added
/// later, so index every candidate first, and keep track of which ones are in use.
///
/// ```
/// use gridsight_geometry::{Rect, RectIndex};
///
/// let rooms = [(Rect::new(0.0, 0.0, 4.0, 4.0), "hall"), (Rect::new(4.0, 0.0, 9.0, 4.0), "shop")];
/// let index = RectIndex::new(rooms);
/// let found: Vec<_> = index.intersecting(Rect::new(4.0, 1.0, 5.0, 2.0)).collect();
/// assert_eq!(found, [&"shop"]);
/// ```
#[derive(Debug)]
pub struct RectIndex<T> {
    /// Neighbours lie together.
    pub(crate) entries: Vec<(Rect, T)>,
    /// Each tree, with the place in `entries` at which its boxes start.
    trees: Vec<(usize, Tree)>,
}

impl<T> RectIndex<T> {
    /// Indexes `boxes`. Empty ones are left out, since they intersect nothing.
    pub fn new(boxes: impl IntoIterator<Item = (Rect, T)>) -> Self {
        // Among small boxes, a large one would stretch the bounds of every node above it. So there
        // is a tree for each factor of 16 in size.
        let mut by_magnitude: [Vec<_>; 8] = Default::default();
        for (rect, value) in boxes.into_iter().filter(|(rect, _)| !rect.is_empty()) {
            let longer_side = rect.width().max(rect.height()) as u32;
            by_magnitude[longer_side.max(1).ilog2() as usize / 4].push((rect, value));
        }
        let mut index = Self { entries: Vec::new(), trees: Vec::new() };
        for mut boxes in by_magnitude.into_iter().filter(|boxes| !boxes.is_empty()) {
            arrange(&mut boxes);
            let tree = Tree::new(boxes.iter().map(|&(rect, _)| rect).collect());
            index.trees.push((index.entries.len(), tree));
            index.entries.append(&mut boxes);
        }
        index
    }

    /// The values of the boxes that share some area with `rect`; touching edges do not count. They
    /// come lazily, in an order that is arbitrary but the same on every run.
    pub fn intersecting(&self, rect: Rect) -> impl Iterator<Item = &T> {
        self.trees.iter().flat_map(move |(start, tree)| {
            tree.intersecting(rect).map(move |place| &self.entries[start + place].1)
        })
    }

    /// Appends to `places` the place in `entries` of each box whose IoU with `rect` is above
    /// `threshold`. `rect` must not be empty, nor `threshold` negative.
    #[inline(always)]
    pub(crate) fn find_above<S: Simd>(
        &mut self,
        simd: S,
        rect: Rect,
        threshold: f32,
        places: &mut Vec<usize>,
    ) {
        for (start, tree) in &mut self.trees {
            tree.find_above(simd, rect, threshold, |place| places.push(*start + place));
        }
    }
}
