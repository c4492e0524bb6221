//! How COCO and VOC pair predictions with truths, at one IoU threshold.

use gridsight_geometry::{Annotation, Xywh};

use crate::Prediction;
use crate::evaluator::Group;
use crate::greedy::{Lanes, Matcher};
use crate::nearby::Nearby;
use crate::overlap::{inclusive_overlap, overlap};

/// How predictions, best first, are paired with the truths of their class.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Rule {
    /// Each takes the closest truth that is still free. There is no cap on their number.
    Coco {
        /// The least IoU that matches.
        iou: f64,
    },
    /// Each goes to the closest truth, and is wrong if that one is taken. Difficult objects are
    /// neither hit nor missed, and every width and height gains one pixel.
    Voc {
        /// The least IoU that matches. Boxes that do not intersect never do.
        iou: f64,
    },
}

/// What became of one prediction.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Hit { truth: usize },
    FalseAlarm,
    Ignored,
}

/// Memory that judging reuses from one group to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    matcher: Matcher,
    taken: Vec<bool>,
}

impl Rule {
    /// The IoU threshold.
    pub fn iou(self) -> f64 {
        let (Self::Coco { iou } | Self::Voc { iou }) = self;
        iou
    }

    /// What it compares with that threshold.
    pub(crate) fn overlap(self, found: &Prediction, truth: &Annotation) -> f64 {
        match self {
            Self::Coco { .. } => overlap(&found.bounds, truth),
            Self::Voc { .. } => inclusive_overlap(&found.bounds, truth),
        }
    }

    /// Whether `truth` has to be found.
    pub(crate) fn counts(self, truth: &Annotation) -> bool {
        match self {
            Self::Coco { .. } => !truth.crowd,
            Self::Voc { .. } => !truth.crowd && !truth.difficult,
        }
    }

    /// Gives each prediction of `group` its verdict, in order.
    pub(crate) fn judge(
        self,
        Scratch { matcher, taken }: &mut Scratch,
        Group { truths, predictions, .. }: Group<'_>,
        mut report: impl FnMut(&Prediction, Verdict),
    ) {
        let nearby = Nearby::new(truths, predictions.len(), self.iou());
        match self {
            Self::Coco { iou } => {
                matcher.start(truths.iter().map(|truth| Lanes::from(truth.crowd)));
                for found in predictions {
                    let claim = matcher.claim(&found.bounds, &nearby, iou, |_| 1);
                    let verdict = match claim.truth {
                        Some(truth) => Verdict::Hit { truth },
                        None if claim.ignored == 0 => Verdict::FalseAlarm,
                        None => Verdict::Ignored,
                    };
                    report(found, verdict);
                }
            }
            Self::Voc { iou } => {
                taken.clear();
                taken.resize(truths.len(), false);
                for found in predictions {
                    report(found, voc_verdict(&found.bounds, &nearby, iou, taken));
                }
            }
        }
    }
}

/// Judges the next prediction by VOC's rule, and marks the truth that it hits as taken. Of two that
/// are equally close, it goes to the first.
fn voc_verdict(found: &Xywh, nearby: &Nearby, iou: f64, taken: &mut [bool]) -> Verdict {
    let mut closest = None;
    let mut closest_overlap = 0.0;
    let mut in_crowd = false;
    nearby.each(found, |index, truth| {
        let overlap = inclusive_overlap(found, truth);
        if overlap < iou || overlap == 0.0 {
            return;
        }
        if truth.crowd {
            in_crowd = true;
        } else if overlap > closest_overlap || (overlap == closest_overlap && Some(index) < closest)
        {
            closest = Some(index);
            closest_overlap = overlap;
        }
    });
    match closest {
        Some(truth) if nearby.truths[truth].difficult => Verdict::Ignored,
        Some(truth) if !taken[truth] => {
            taken[truth] = true;
            Verdict::Hit { truth }
        }
        // VOC has no crowds. Where a dataset has them, they excuse what they do in COCO.
        _ if in_crowd => Verdict::Ignored,
        _ => Verdict::FalseAlarm,
    }
}
