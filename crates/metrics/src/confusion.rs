//! Which classes are taken for which.

use std::collections::BTreeMap;

use crate::nearby::Nearby;
use crate::prediction::Rank;
use crate::{Evaluator, Matches, Rule};

/// Counts by true and predicted class, where `None` is the background.
///
/// Only filled cells are stored, so thousands of classes cost little.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Confusion {
    cells: BTreeMap<(Option<usize>, Option<usize>), usize>,
}

impl Confusion {
    /// How many objects of class `truth` were given class `predicted`.
    pub fn count(&self, truth: Option<usize>, predicted: Option<usize>) -> usize {
        self.cells.get(&(truth, predicted)).copied().unwrap_or(0)
    }

    /// Each filled cell as its true class, predicted class and count, in that order of keys.
    pub fn cells(&self) -> impl Iterator<Item = (Option<usize>, Option<usize>, usize)> {
        self.cells.iter().map(|(&(truth, predicted), &count)| (truth, predicted, count))
    }

    fn add(&mut self, Matches { hits, mut false_alarms, misses }: Matches, rule: Rule) {
        let mut count = |truth, predicted| *self.cells.entry((truth, predicted)).or_default() += 1;
        for (found, truth) in hits {
            count(Some(truth.class_id), Some(found.class_id));
        }
        false_alarms.sort_by_key(|found| Rank::of(found.score));
        let nearby = Nearby::new(&misses, false_alarms.len(), rule.iou());
        let mut confused = vec![false; misses.len()];
        for found in false_alarms {
            let mut closest = None;
            nearby.each(&found.bounds, |index, truth| {
                let overlap = rule.overlap(&found, truth);
                let is_open = !confused[index] && truth.class_id != found.class_id;
                if is_open && overlap >= rule.iou() && Some((overlap, index)) > closest {
                    closest = Some((overlap, index));
                }
            });
            if let Some((_, index)) = closest {
                confused[index] = true;
            }
            count(closest.map(|(_, index)| misses[index].class_id), Some(found.class_id));
        }
        for (truth, _) in misses.iter().zip(confused).filter(|(_, confused)| !confused) {
            count(Some(truth.class_id), None);
        }
    }
}

impl Evaluator {
    /// The confusion among scores of `min_score` and above.
    ///
    /// The diagonal holds the hits. Then each false alarm, best first, is set against the closest
    /// missed object of another class that it overlaps enough, or else against the background.
    pub fn confusion(&self, rule: Rule, min_score: f64) -> Confusion {
        let mut confusion = Confusion::default();
        for matches in self.matches(rule, min_score) {
            confusion.add(matches, rule);
        }
        confusion
    }
}

#[cfg(test)]
mod tests {
    use gridsight_geometry::Annotation;

    use super::*;
    use crate::Prediction;

    #[test]
    fn each_object_and_each_prediction_is_counted_once() {
        let at = |x: f64| [x, 0.0, 10.0, 10.0];
        let truths = [0.0, 20.0, 40.0].map(|x| Annotation::new(0, at(x)));
        let found = [
            Prediction::new(1, at(0.0), 0.9),
            Prediction::new(0, at(0.0), 0.8),
            Prediction::new(2, at(20.0), 0.7),
            Prediction::new(1, at(20.0), 0.6),
            Prediction::new(0, at(40.0), 0.1),
        ];
        let mut evaluator = Evaluator::new(3);
        evaluator.add(&truths, &found);
        let cells: Vec<_> = evaluator.confusion(Rule::Coco { iou: 0.5 }, 0.5).cells().collect();
        let (zero, one, two) = (Some(0), Some(1), Some(2));
        assert_eq!(cells, [(None, one, 2), (zero, None, 1), (zero, zero, 1), (zero, two, 1)]);
    }
}
