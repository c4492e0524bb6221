//! COCO's greedy matching, for many thresholds and size ranges at once.
//!
//! Each pairing of a threshold with a size range is a *lane*: one bit of an integer. Overlaps are
//! then computed once, and a prediction is matched in all lanes by a few logical operations.

use gridsight_geometry::Xywh;

use crate::nearby::Nearby;
use crate::overlap::overlap;

/// A set of lanes.
pub(crate) type Lanes = u64;

/// What became of one prediction. In all other lanes it matched nothing.
#[derive(Default)]
pub(crate) struct Claim {
    /// The lanes in which it took a truth that counts.
    pub hit: Lanes,
    /// The lanes in which it took an ignored truth.
    pub ignored: Lanes,
    /// A truth that it hit: with one lane, the only one.
    pub truth: Option<usize>,
}

/// The state of one class's truths in one image, as its predictions claim them best first.
#[derive(Default)]
pub(crate) struct Matcher {
    /// For each truth, the lanes in which it does not count.
    ignored: Vec<Lanes>,
    /// For each truth, the lanes in which a prediction has it.
    taken: Vec<Lanes>,
    /// The overlap and index of each truth that the current prediction could take.
    candidates: Vec<(f64, usize)>,
}

impl Matcher {
    /// Begins on new truths, given the lanes in which each is ignored.
    pub(crate) fn start(&mut self, ignored: impl Iterator<Item = Lanes>) {
        self.ignored.clear();
        self.ignored.extend(ignored);
        self.taken.clear();
        self.taken.resize(self.ignored.len(), 0);
    }

    /// Matches the next prediction. `reach` gives the lanes whose threshold an overlap meets, and
    /// `lowest` is the least of those thresholds.
    #[inline]
    pub(crate) fn claim(
        &mut self,
        found: &Xywh,
        nearby: &Nearby,
        lowest: f64,
        reach: impl Fn(f64) -> Lanes,
    ) -> Claim {
        self.candidates.clear();
        nearby.each(found, |index, truth| {
            let overlap = overlap(found, truth);
            if overlap >= lowest {
                self.candidates.push((overlap, index));
            }
        });
        let mut claim = Claim::default();
        if self.candidates.is_empty() {
            return claim;
        }
        // The closest truth first, and the later of two that tie.
        self.candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));

        for &(overlap, index) in &self.candidates {
            let won = reach(overlap) & !(self.ignored[index] | self.taken[index] | claim.hit);
            self.taken[index] |= won;
            claim.hit |= won;
            if won != 0 {
                claim.truth = Some(index);
            }
        }
        // An ignored truth is only a last resort, however close it is.
        for &(overlap, index) in &self.candidates {
            let closed = self.taken[index] | claim.hit | claim.ignored;
            let won = reach(overlap) & self.ignored[index] & !closed;
            claim.ignored |= won;
            if !nearby.truths[index].crowd {
                self.taken[index] |= won;
            }
        }
        claim
    }
}
