//! COCO's twelve figures, as pycocotools computes them for boxes.

use std::array;

use gridsight_geometry::Annotation;
use serde::{Deserialize, Serialize};

use crate::curve::interpolate;
use crate::evaluator::Group;
use crate::figure::mean;
use crate::greedy::{Lanes, Matcher};
use crate::nearby::Nearby;
use crate::prediction::Rank;
use crate::{Evaluator, Figure};

/// NumPy's `linspace(0.5, 0.95, 10)`, whose ninth value falls just short of 0.9.
const THRESHOLDS: [f64; 10] =
    [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.8999999999999999, 0.95];
/// All, small, medium and large objects, in square pixels, inclusive at both ends.
const RANGES: [[f64; 2]; 4] = [[0.0, 1e10], [0.0, 1024.0], [1024.0, 9216.0], [9216.0, 1e10]];
/// The predictions that count in one image for one class.
const MAX_PREDICTIONS: usize = 100;

/// Lane `range * STEPS + threshold` matches at that threshold in that size range.
const STEPS: usize = THRESHOLDS.len();
const LANES: usize = RANGES.len() * STEPS;
/// The lanes of the first size range, at every threshold.
const FIRST_RANGE: Lanes = (1 << STEPS) - 1;
/// The lanes of the first threshold, in every size range.
const FIRST_THRESHOLD: Lanes = ((1 << LANES) - 1) / FIRST_RANGE;

/// COCO's figures, from 0 to 1: means over the classes that have a truth of the size concerned.
/// A figure is `None` where there is no such truth, for which pycocotools prints −1.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct CocoScores {
    /// Average precision over the IoU thresholds 0.5, 0.55, … 0.95.
    pub ap: Option<f64>,
    /// Average precision at IoU 0.5.
    pub ap50: Option<f64>,
    /// Average precision at IoU 0.75.
    pub ap75: Option<f64>,
    /// `ap` on objects of up to 32² pixels.
    pub ap_small: Option<f64>,
    /// `ap` on objects of 32² to 96² pixels.
    pub ap_medium: Option<f64>,
    /// `ap` on objects of 96² pixels and more.
    pub ap_large: Option<f64>,
    /// Recall over the ten thresholds, with one prediction for each image and class.
    pub ar1: Option<f64>,
    /// The same with ten predictions.
    pub ar10: Option<f64>,
    /// The same with a hundred predictions.
    pub ar100: Option<f64>,
    /// `ar100` on small objects.
    pub ar_small: Option<f64>,
    /// `ar100` on medium objects.
    pub ar_medium: Option<f64>,
    /// `ar100` on large objects.
    pub ar_large: Option<f64>,
    /// One entry for each class id.
    pub per_class: Vec<ClassScores>,
}

/// One class's COCO figures over objects of all sizes; `None` if it has no truth.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct ClassScores {
    /// Its truths, crowds apart.
    pub truths: usize,
    /// Average precision over the ten IoU thresholds.
    pub ap: Option<f64>,
    /// Average precision at IoU 0.5.
    pub ap50: Option<f64>,
    /// Average precision at IoU 0.75.
    pub ap75: Option<f64>,
}

impl CocoScores {
    /// The twelve figures under their usual names, in pycocotools' order.
    pub fn figures(&self) -> [Figure; 12] {
        [
            ("AP", self.ap),
            ("AP50", self.ap50),
            ("AP75", self.ap75),
            ("APs", self.ap_small),
            ("APm", self.ap_medium),
            ("APl", self.ap_large),
            ("AR1", self.ar1),
            ("AR10", self.ar10),
            ("AR100", self.ar100),
            ("ARs", self.ar_small),
            ("ARm", self.ar_medium),
            ("ARl", self.ar_large),
        ]
        .map(|(name, value)| Figure { name, value })
    }
}

impl ClassScores {
    /// `AP`, `AP50` and `AP75` under those names.
    pub fn figures(&self) -> [Figure; 3] {
        [("AP", self.ap), ("AP50", self.ap50), ("AP75", self.ap75)]
            .map(|(name, value)| Figure { name, value })
    }
}

impl Evaluator {
    /// COCO's figures. Crowds are regions to ignore, and difficult objects count like any other.
    pub fn coco(&self) -> CocoScores {
        let mut truths = vec![[0; RANGES.len()]; self.classes()];
        for truth in self.truths() {
            let counted = !ignored_lanes(truth);
            for (range, count) in truths[truth.class_id].iter_mut().enumerate() {
                *count += (counted >> (range * STEPS) & 1) as usize;
            }
        }
        let classes = self.rank(judge, |class_id, ranked| accumulate(&ranked, truths[class_id]));

        let over = |range: usize, figure: fn(&RangeScores) -> f64| {
            mean(classes.iter().filter_map(|class| class[range].as_ref().map(figure)))
        };
        let per_class = classes.iter().zip(&truths).map(|([all, ..], truths)| ClassScores {
            truths: truths[0],
            ap: all.map(|scores| scores.ap),
            ap50: all.map(|scores| scores.ap50),
            ap75: all.map(|scores| scores.ap75),
        });
        CocoScores {
            ap: over(0, |scores| scores.ap),
            ap50: over(0, |scores| scores.ap50),
            ap75: over(0, |scores| scores.ap75),
            ap_small: over(1, |scores| scores.ap),
            ap_medium: over(2, |scores| scores.ap),
            ap_large: over(3, |scores| scores.ap),
            ar1: over(0, |scores| scores.ar1),
            ar10: over(0, |scores| scores.ar10),
            ar100: over(0, |scores| scores.ar100),
            ar_small: over(1, |scores| scores.ar100),
            ar_medium: over(2, |scores| scores.ar100),
            ar_large: over(3, |scores| scores.ar100),
            per_class: per_class.collect(),
        }
    }

    /// Says if COCO's limit on predictions keeps even perfect results from scoring 1.
    pub(crate) fn coco_notes(&self) -> Vec<String> {
        let is_over_limit = |group: Group<'_>| {
            group.truths.iter().filter(|truth| !truth.crowd).count() > MAX_PREDICTIONS
        };
        let crowded = (0..self.images()).filter(|&image| self.groups(image).any(is_over_limit));
        let pictures = match crowded.count() {
            0 => return Vec::new(),
            1 => "1 picture has".into(),
            count => format!("{count} pictures have"),
        };
        vec![format!(
            "{pictures} over {MAX_PREDICTIONS} objects of one class. COCO's rules count only the \
             best {MAX_PREDICTIONS} boxes of a class in a picture, so even perfect results score \
             below 1. VOC's rules have no such limit"
        )]
    }
}

/// The lanes whose size range holds `area`.
fn lanes_holding(area: f64) -> Lanes {
    let holds = RANGES.map(|[low, high]| Lanes::from((area >= low) & (area <= high)));
    (0..RANGES.len()).map(|range| (holds[range] * FIRST_RANGE) << (range * STEPS)).sum()
}

/// The lanes whose threshold `overlap` meets.
fn lanes_reached(overlap: f64) -> Lanes {
    let met = THRESHOLDS.iter().filter(|&&threshold| overlap >= threshold).count();
    ((1 << met) - 1) * FIRST_THRESHOLD
}

fn ignored_lanes(truth: &Annotation) -> Lanes {
    if truth.crowd { Lanes::MAX } else { !lanes_holding(truth.area) }
}

/// One prediction in every lane. Where it is neither a hit nor a false alarm, it is ignored.
#[derive(Clone, Copy)]
struct Verdict {
    hit: Lanes,
    false_alarm: Lanes,
    /// How many predictions of its image and class rank above it.
    place: u8,
}

fn judge(matcher: &mut Matcher, group: Group<'_>, verdicts: &mut Vec<(Rank, Verdict)>) {
    matcher.start(group.truths.iter().map(ignored_lanes));
    let nearby = Nearby::new(group.truths, MAX_PREDICTIONS, THRESHOLDS[0]);
    let counted = group.predictions.iter().take(MAX_PREDICTIONS).zip(0..);
    verdicts.extend(counted.map(|(found, place)| {
        let claim = matcher.claim(&found.bounds, &nearby, THRESHOLDS[0], lanes_reached);
        let in_range = lanes_holding(found.bounds.width * found.bounds.height);
        let false_alarm = in_range & !(claim.hit | claim.ignored);
        (Rank::of(found.score), Verdict { hit: claim.hit, false_alarm, place })
    }));
}

/// One class's figures in one size range.
#[derive(Clone, Copy)]
struct RangeScores {
    ap: f64,
    ap50: f64,
    ap75: f64,
    ar1: f64,
    ar10: f64,
    ar100: f64,
}

/// Scores one class in each size range that has a truth.
fn accumulate(
    ranked: &[(Rank, Verdict)],
    truths: [usize; RANGES.len()],
) -> [Option<RangeScores>; RANGES.len()] {
    array::from_fn(|range| (truths[range] > 0).then(|| score_range(ranked, range, truths[range])))
}

fn score_range(ranked: &[(Rank, Verdict)], range: usize, truths: usize) -> RangeScores {
    // Interpolated precision only ever comes from a hit, so the curve is kept at hits alone.
    let mut precisions: [Vec<f64>; STEPS] = Default::default();
    // Most predictions are wrong at every threshold, and share one counter.
    let mut always_wrong = 0;
    let mut wrong = [0; STEPS];
    let mut hits_in_1 = 0;
    let mut hits_in_10 = 0;
    for (_, verdict) in ranked {
        let hit = verdict.hit >> (range * STEPS) & FIRST_RANGE;
        let false_alarm = verdict.false_alarm >> (range * STEPS) & FIRST_RANGE;
        let at_every_threshold = false_alarm == FIRST_RANGE;
        always_wrong += usize::from(at_every_threshold);
        if at_every_threshold | (hit | false_alarm == 0) {
            continue;
        }
        for (step, precisions) in precisions.iter_mut().enumerate() {
            wrong[step] += (false_alarm >> step & 1) as usize;
            if hit >> step & 1 == 1 {
                let hits = precisions.len() + 1;
                precisions.push(hits as f64 / (hits + always_wrong + wrong[step]) as f64);
            }
        }
        hits_in_1 += usize::from(verdict.place < 1) * hit.count_ones() as usize;
        hits_in_10 += usize::from(verdict.place < 10) * hit.count_ones() as usize;
    }

    let recall = |hits: usize| hits as f64 / (truths * STEPS) as f64;
    let ap = precisions.each_ref().map(|precisions| {
        let levels = interpolate::<101>(precisions, truths);
        levels.iter().sum::<f64>() / levels.len() as f64
    });
    RangeScores {
        ap: ap.iter().sum::<f64>() / STEPS as f64,
        ap50: ap[0],
        ap75: ap[5],
        ar1: recall(hits_in_1),
        ar10: recall(hits_in_10),
        ar100: recall(precisions.iter().map(Vec::len).sum()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Metric, Prediction, VocVersion};

    const BOX: [f64; 4] = [0.0, 0.0, 100.0, 100.0];
    const ELSEWHERE: [f64; 4] = [500.0, 0.0, 100.0, 100.0];

    fn scores(truths: &[Annotation], predictions: &[Prediction]) -> CocoScores {
        let mut evaluator = Evaluator::new(2);
        evaluator.add(truths, predictions);
        evaluator.coco()
    }

    #[test]
    fn nothing_to_find_gives_no_figure_and_nothing_found_gives_zero() {
        assert!(Evaluator::new(3).coco().figures().iter().all(|figure| figure.value.is_none()));
        let missed = scores(&[Annotation::new(0, BOX)], &[Prediction::new(1, BOX, 0.9)]);
        assert_eq!((missed.ap, missed.ar_large, missed.ap_small), (Some(0.0), Some(0.0), None));
        assert_eq!(missed.per_class[1], ClassScores::default());
    }

    #[test]
    fn tied_scores_rank_in_the_order_given() {
        let truths = [Annotation::new(0, BOX)];
        let right = Prediction::new(0, BOX, 0.5);
        let wrong = Prediction::new(0, ELSEWHERE, 0.5);
        assert_eq!(scores(&truths, &[right, wrong]).ap, Some(1.0));
        let reversed = scores(&truths, &[wrong, right]);
        assert_eq!((reversed.ap, reversed.ar1, reversed.ar10), (Some(0.5), Some(0.0), Some(1.0)));
    }

    #[test]
    fn a_crowd_absorbs_any_number_of_predictions_but_yields_to_an_object() {
        let crowd = Annotation { crowd: true, ..Annotation::new(0, [0.0, 0.0, 900.0, 900.0]) };
        let inside = Prediction::new(0, ELSEWHERE, 0.9);
        let found = [inside, inside, Prediction::new(0, BOX, 0.1)];
        assert_eq!(scores(&[crowd, Annotation::new(0, BOX)], &found).ap, Some(1.0));
    }

    #[test]
    fn the_hundred_and_first_prediction_does_not_count() {
        let mut found = vec![Prediction::new(0, ELSEWHERE, 0.9); 100];
        found.push(Prediction::new(0, BOX, 0.1));
        assert_eq!(scores(&[Annotation::new(0, BOX)], &found).ar100, Some(0.0));
        assert_eq!(scores(&[Annotation::new(0, BOX)], &found[1..]).ar100, Some(1.0));
    }

    #[test]
    fn a_note_says_when_that_limit_caps_the_score() {
        let notes = |objects, metric| {
            let mut evaluator = Evaluator::new(2);
            evaluator.add(&vec![Annotation::new(0, BOX); objects], &[]);
            evaluator.summary(metric).notes
        };
        assert!(notes(101, Metric::Coco)[0].starts_with("1 picture has over 100 objects"));
        assert!(notes(100, Metric::Coco).is_empty());
        assert!(notes(101, Metric::Voc { version: VocVersion::Voc12, iou: 0.5 }).is_empty());
    }

    #[test]
    fn an_area_on_a_boundary_is_in_both_ranges() {
        let truth = Annotation { area: 1024.0, ..Annotation::new(0, BOX) };
        let found = scores(&[truth], &[Prediction::new(0, BOX, 0.9)]);
        assert_eq!([found.ap_small, found.ap_medium, found.ap_large], [Some(1.0), Some(1.0), None]);
    }
}
