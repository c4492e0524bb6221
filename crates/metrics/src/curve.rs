//! Precision against recall, as the score threshold falls.

use serde::Serialize;

use crate::prediction::Rank;
use crate::rule::Verdict;
use crate::{Evaluator, Rule};

/// The precision-recall curve of one class, or of several pooled.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Curve {
    truths: usize,
    /// Each prediction's rank and whether it is a hit, best first.
    ranked: Vec<(Rank, bool)>,
}

/// What keeping the predictions of at least some score gives.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct OperatingPoint {
    /// The lowest score kept.
    pub score: f64,
    /// The share of kept predictions that are right; 0 if none is kept.
    pub precision: f64,
    /// The share of truths that are found; 0 if there is none.
    pub recall: f64,
    /// The harmonic mean of the two.
    pub f1: f64,
}

impl Evaluator {
    /// The curve of each class id.
    pub fn curves(&self, rule: Rule) -> Vec<Curve> {
        let mut truths = vec![0; self.classes()];
        for truth in self.truths() {
            truths[truth.class_id] += usize::from(rule.counts(truth));
        }
        self.rank(
            |scratch, group, ranked| {
                rule.judge(scratch, group, |found, verdict| match verdict {
                    Verdict::Hit { .. } => ranked.push((Rank::of(found.score), true)),
                    Verdict::FalseAlarm => ranked.push((Rank::of(found.score), false)),
                    Verdict::Ignored => {}
                });
            },
            |class_id, ranked| Curve { truths: truths[class_id], ranked },
        )
    }
}

impl Curve {
    /// All of `curves` as one, in which every object weighs the same.
    pub fn pooled<'a>(curves: impl IntoIterator<Item = &'a Curve>) -> Self {
        let mut pooled = Self::default();
        for curve in curves {
            pooled.truths += curve.truths;
            pooled.ranked.extend(&curve.ranked);
        }
        pooled.ranked.sort_unstable_by_key(|&(rank, _)| rank);
        pooled
    }

    /// The number of objects to be found.
    pub fn truths(&self) -> usize {
        self.truths
    }

    /// One point for each distinct score, from the highest down.
    pub fn points(&self) -> impl Iterator<Item = OperatingPoint> {
        let mut hits = 0;
        let mut kept = 0;
        self.ranked.chunk_by(|a, b| a.0 == b.0).map(move |tied| {
            hits += count_hits(tied);
            kept += tied.len();
            self.point(tied[0].0.score(), hits, kept)
        })
    }

    /// The point that keeps scores of `min_score` and above.
    pub fn at(&self, min_score: f64) -> OperatingPoint {
        let kept = self.ranked.partition_point(|&(rank, _)| rank <= Rank::of(min_score));
        self.point(min_score, count_hits(&self.ranked[..kept]), kept)
    }

    /// The point with the best F1, and of equals the highest score; `None` if nothing is right.
    pub fn best_f1(&self) -> Option<OperatingPoint> {
        let useful = self.points().filter(|point| point.f1 > 0.0);
        useful.reduce(|best, point| if point.f1 > best.f1 { point } else { best })
    }

    /// The best precision at or past each of `LEVELS` recalls, evenly spaced from 0 to 1.
    /// It is 0 at recalls that are never reached.
    pub fn interpolated<const LEVELS: usize>(&self) -> [f64; LEVELS] {
        interpolate(&self.precision_at_hits(), self.truths)
    }

    /// The whole area under the interpolated curve; NaN with no truths.
    pub(crate) fn area(&self) -> f64 {
        let mut best = 0.0;
        let mut sum = 0.0;
        for precision in self.precision_at_hits().into_iter().rev() {
            best = precision.max(best);
            sum += best;
        }
        sum / self.truths as f64
    }

    fn precision_at_hits(&self) -> Vec<f64> {
        let places = self.ranked.iter().zip(1_usize..).filter(|((_, hit), _)| *hit);
        places.zip(1_usize..).map(|((_, kept), hits)| hits as f64 / kept as f64).collect()
    }

    fn point(&self, score: f64, hits: usize, kept: usize) -> OperatingPoint {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        OperatingPoint {
            score,
            precision: share(hits, kept),
            recall: share(hits, self.truths),
            f1: share(2 * hits, kept + self.truths),
        }
    }
}

fn count_hits(ranked: &[(Rank, bool)]) -> usize {
    ranked.iter().filter(|(_, hit)| *hit).count()
}

/// The best precision at or past each recall level, from the precision at each hit in turn.
pub(crate) fn interpolate<const LEVELS: usize>(at_hits: &[f64], truths: usize) -> [f64; LEVELS] {
    // pycocotools and VOC's scorers multiply by the step.
    // Dividing would round some levels the other way.
    let step = 1.0 / (LEVELS.max(2) - 1) as f64;
    let mut levels = [0.0; LEVELS];
    let mut best = 0.0;
    let mut hits = at_hits.len();
    for (level, precision) in levels.iter_mut().enumerate().rev() {
        while hits > 0 && hits as f64 / truths as f64 >= level as f64 * step {
            best = at_hits[hits - 1].max(best);
            hits -= 1;
        }
        *precision = best;
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve() -> Curve {
        let ranks = [0.9, 0.8, 0.7, 0.4, 0.4, 0.1].map(Rank::of);
        let hits = [true, false, true, true, false, false];
        Curve { truths: 4, ranked: ranks.into_iter().zip(hits).collect() }
    }

    #[test]
    fn a_threshold_never_splits_tied_scores() {
        let best = curve().best_f1().unwrap();
        assert_eq!(
            best,
            OperatingPoint { score: 0.4, precision: 0.6, recall: 0.75, f1: 6.0 / 9.0 }
        );
        assert_eq!(curve().at(0.4), best);
        assert_eq!(curve().at(0.95).f1, 0.0);
        assert_eq!(curve().points().count(), 5);
        assert_eq!(Curve::default().best_f1(), None);
    }

    #[test]
    fn precision_is_lifted_to_the_best_further_on() {
        assert_eq!(curve().interpolated(), [1.0, 1.0, 0.75, 0.75, 0.0]);
        assert_eq!(curve().area(), (1.0 + 0.75 + 0.75) / 4.0);
    }

    #[test]
    fn pooling_counts_every_object_once() {
        let other = Curve { truths: 1, ranked: vec![(Rank::of(0.85), true)] };
        let point = Curve::pooled(&[curve(), other]).at(0.85);
        assert_eq!((point.precision, point.recall), (1.0, 0.4));
    }
}
