//! Finding the truths that a box may overlap, without trying all of a crowded picture's.

use gridsight_geometry::{Annotation, Rect, RectIndex, Xywh};

/// With no more truths than this, or no more searches, an index does not repay its building.
const FEW: usize = 128;

/// One picture's truths, ready to be searched.
pub(crate) struct Nearby<'a> {
    pub truths: &'a [Annotation],
    index: Option<RectIndex<usize>>,
}

impl<'a> Nearby<'a> {
    /// For about `searches` searches, by a caller that ignores overlaps below `least`.
    #[inline]
    pub(crate) fn new(truths: &'a [Annotation], searches: usize, least: f64) -> Self {
        let is_worthwhile = truths.len().min(searches) > FEW && least > 0.0;
        Self { truths, index: if is_worthwhile { index(truths) } else { None } }
    }

    /// Visits at least the truths that overlap `found`, each with its index, in any order.
    #[inline]
    pub(crate) fn each(&self, found: &Xywh, mut visit: impl FnMut(usize, &Annotation)) {
        match &self.index {
            Some(index) => {
                index.intersecting(reach(found)).for_each(|&at| visit(at, &self.truths[at]))
            }
            None => self.truths.iter().enumerate().for_each(|(at, truth)| visit(at, truth)),
        }
    }
}

/// `None` if a box is not finite.
fn index(truths: &[Annotation]) -> Option<RectIndex<usize>> {
    let is_finite = |Xywh { x, y, width, height }| (x + y + width + height).is_finite();
    let boxes = truths.iter().map(|truth| reach(&truth.bounds));
    truths.iter().all(|truth| is_finite(truth.bounds)).then(|| RectIndex::new(boxes.zip(0..)))
}

/// A box's corners, with room for the pixel that VOC adds, and rounded outward to f32.
fn reach(&Xywh { x, y, width, height }: &Xywh) -> Rect {
    let right = x + (width + 1.0).max(0.0);
    let bottom = y + (height + 1.0).max(0.0);
    let down = |edge: f64| (edge as f32).next_down();
    let up = |edge: f64| (edge as f32).next_up();
    Rect::new(down(x), down(y), up(right), up(bottom))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::overlap::inclusive_overlap;

    #[test]
    fn the_index_visits_few_truths_and_misses_none_that_overlap() {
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
