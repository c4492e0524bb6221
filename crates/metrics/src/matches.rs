//! Which predictions are right and which objects are missed, at one IoU threshold.

use gridsight_geometry::Annotation;

use crate::rule::{Scratch, Verdict};
use crate::{Evaluator, Prediction, Rule};

/// One image's successes and mistakes, each list by class and then by falling score.
/// Crowds, difficult objects and the predictions that they absorb appear in none.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Matches {
    /// Right predictions, each with its object.
    pub hits: Vec<(Prediction, Annotation)>,
    /// Predictions of nothing, of the wrong class, or of an object already found.
    pub false_alarms: Vec<Prediction>,
    /// Objects that nothing found.
    pub misses: Vec<Annotation>,
}

impl Matches {
    /// Misses plus false alarms.
    pub fn mistakes(&self) -> usize {
        self.misses.len() + self.false_alarms.len()
    }
}

impl Evaluator {
    /// Each image's matches in the order of adding, among scores of `min_score` and above.
    pub fn matches(&self, rule: Rule, min_score: f64) -> impl Iterator<Item = Matches> {
        let mut scratch = Scratch::default();
        let mut found = Vec::new();
        (0..self.images()).map(move |image| {
            let mut matches = Matches::default();
            for mut group in self.groups(image) {
                let kept = group.predictions.partition_point(|found| found.score >= min_score);
                group.predictions = &group.predictions[..kept];
                found.clear();
                found.resize(group.truths.len(), false);
                rule.judge(&mut scratch, group, |&prediction, verdict| match verdict {
                    Verdict::Hit { truth } => {
                        found[truth] = true;
                        matches.hits.push((prediction, group.truths[truth]));
                    }
                    Verdict::FalseAlarm => matches.false_alarms.push(prediction),
                    Verdict::Ignored => {}
                });
                let missed = group.truths.iter().zip(&found).filter(|(_, found)| !**found);
                matches.misses.extend(missed.map(|(truth, _)| truth).filter(|t| rule.counts(t)));
            }
            matches
        })
    }

    /// The `count` images with the most mistakes, worst first, each with its place in the order of
    /// adding. Images without a mistake are left out.
    pub fn worst(&self, rule: Rule, min_score: f64, count: usize) -> Vec<(usize, Matches)> {
        let mut worst: Vec<(usize, Matches)> = Vec::new();
        for (image, matches) in self.matches(rule, min_score).enumerate() {
            let place = worst.partition_point(|(_, other)| other.mistakes() >= matches.mistakes());
            if matches.mistakes() > 0 && place < count {
                worst.insert(place, (image, matches));
                worst.truncate(count);
            }
        }
        worst
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(x: f64) -> [f64; 4] {
        [x, 0.0, 100.0, 100.0]
    }

    #[test]
    fn only_coco_lets_a_prediction_fall_back_on_its_second_choice() {
        let truths = [Annotation::new(0, at(0.0)), Annotation::new(0, at(20.0))];
        let found = [Prediction::new(0, at(0.0), 0.9), Prediction::new(0, at(5.0), 0.8)];
        let mut evaluator = Evaluator::new(1);
        evaluator.add(&truths, &found);

        let coco = evaluator.matches(Rule::Coco { iou: 0.5 }, 0.0).next().unwrap();
        assert_eq!(coco.hits, [(found[0], truths[0]), (found[1], truths[1])]);
        let voc = evaluator.matches(Rule::Voc { iou: 0.5 }, 0.0).next().unwrap();
        assert_eq!((voc.false_alarms, voc.misses), (vec![found[1]], vec![truths[1]]));
        let strict = evaluator.matches(Rule::Coco { iou: 0.5 }, 0.9).next().unwrap();
        assert_eq!((strict.hits.len(), strict.mistakes()), (1, 1));
    }

    #[test]
    fn the_worst_images_come_first_and_flawless_ones_never() {
        let mut evaluator = Evaluator::new(1);
        for misses in [1, 0, 3, 2, 3] {
            evaluator.add(&vec![Annotation::new(0, at(0.0)); misses], &[]);
        }
        let worst = |count| -> Vec<usize> {
            let worst = evaluator.worst(Rule::Coco { iou: 0.5 }, 0.5, count);
            worst.into_iter().map(|(image, _)| image).collect()
        };
        assert_eq!(worst(3), [2, 4, 3]);
        assert_eq!(worst(9), [2, 4, 3, 0]);
    }
}
