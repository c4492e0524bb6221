//! Finding the truths that a box may overlap, without trying all of a crowded picture's.

use gridsight_geometry::{Annotation, Xywh};
use static_aabb2d_index::{StaticAABB2DIndex, StaticAABB2DIndexBuilder};

/// With no more truths than this, or no more searches, a tree does not repay its building.
const FEW: usize = 128;

/// One picture's truths, ready to be searched.
pub(crate) struct Nearby<'a> {
    pub truths: &'a [Annotation],
    tree: Option<StaticAABB2DIndex<f64>>,
}

impl<'a> Nearby<'a> {
    /// For about `searches` searches, by a caller that ignores overlaps below `least`.
    #[inline]
    pub(crate) fn new(truths: &'a [Annotation], searches: usize, least: f64) -> Self {
        let is_worthwhile = truths.len().min(searches) > FEW && least > 0.0;
        Self { truths, tree: is_worthwhile.then(|| tree(truths)).flatten() }
    }

    /// Visits at least the truths that overlap `found`, each with its index, in any order.
    #[inline]
    pub(crate) fn each(&self, found: &Xywh, mut visit: impl FnMut(usize, &Annotation)) {
        let Some(tree) = &self.tree else {
            return self.truths.iter().enumerate().for_each(|(index, truth)| visit(index, truth));
        };
        let [x1, y1, x2, y2] = reach(found);
        tree.visit_query(x1, y1, x2, y2, &mut |index: usize| visit(index, &self.truths[index]));
    }
}

/// `None` if a box is not finite.
fn tree(truths: &[Annotation]) -> Option<StaticAABB2DIndex<f64>> {
    let mut tree = StaticAABB2DIndexBuilder::new(truths.len());
    for Annotation { bounds, .. } in truths {
        if !(bounds.x + bounds.y + bounds.width + bounds.height).is_finite() {
            return None;
        }
        let [x1, y1, x2, y2] = reach(bounds);
        tree.add(x1, y1, x2, y2);
    }
    tree.build().ok()
}

/// A box's corners, with room for the pixel that VOC adds.
fn reach(&Xywh { x, y, width, height }: &Xywh) -> [f64; 4] {
    [x, y, x + (width + 1.0).max(0.0), y + (height + 1.0).max(0.0)]
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::overlap::inclusive_overlap;

    #[test]
    fn the_tree_visits_few_truths_and_misses_none_that_overlap() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut any = || [0..60, 0..60, -2..8, -2..8].map(|it| f64::from(random.random_range(it)));
        let truths: Vec<_> = (0..300).map(|_| Annotation::new(0, any())).collect();
        let nearby = Nearby::new(&truths, 300, 0.5);
        for _ in 0..300 {
            let (found, mut visited) = (any().into(), Vec::new());
            nearby.each(&found, |index, _| visited.push(index));
            let mut overlapping =
                (0..300).filter(|&at| inclusive_overlap(&found, &truths[at]) > 0.0);
            assert!(visited.len() < 30 && overlapping.all(|at| visited.contains(&at)), "{found:?}");
        }
    }
}
