//! A metric's figures in one shape, for tables and reports.

use std::fmt;

use crate::{Curve, Evaluator, Figure, OperatingPoint, Rule, VocScores, VocVersion};

/// A way of scoring.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// COCO's twelve figures.
    Coco,
    /// VOC's mean average precision.
    Voc {
        /// Which year's averaging.
        version: VocVersion,
        /// The IoU that a match must reach.
        iou: f64,
    },
}

impl Metric {
    /// The matching behind its curves and its best threshold. COCO's is at IoU 0.5.
    pub fn rule(self) -> Rule {
        match self {
            Self::Coco => Rule::Coco { iou: 0.5 },
            Self::Voc { iou, .. } => Rule::Voc { iou },
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Coco => f.write_str("COCO"),
            Self::Voc { version: VocVersion::Voc07, iou } => write!(f, "VOC07 at IoU {iou}"),
            Self::Voc { version: VocVersion::Voc12, iou } => write!(f, "VOC12 at IoU {iou}"),
        }
    }
}

/// Everything that a table of results shows.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How it was scored.
    pub metric: Metric,
    /// COCO's twelve figures, or VOC's `mAP`.
    pub figures: Vec<Figure>,
    /// The one threshold for all classes with the best F1; `None` if nothing is right.
    pub best_f1: Option<OperatingPoint>,
    /// One entry for each class id.
    pub per_class: Vec<ClassSummary>,
    /// Sentences about anything that would make the figures mislead.
    pub notes: Vec<String>,
}

/// One class's results.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ClassSummary {
    /// `AP`, for COCO `AP50` and `AP75`, then `precision` and `recall` at the best F1's threshold.
    pub figures: Vec<Figure>,
    /// Its curve, which also knows the number of its truths.
    pub curve: Curve,
}

impl Summary {
    /// The score at which predictions are judged: the best F1's, or else the lowest there can be.
    pub fn threshold(&self) -> f64 {
        self.best_f1.map_or(f64::NEG_INFINITY, |best| best.score)
    }
}

impl Evaluator {
    /// The figures of `metric`, overall and by class, with the best threshold.
    pub fn summary(&self, metric: Metric) -> Summary {
        let curves = self.curves(metric.rule());
        let (best_f1, (figures, by_class)) =
            rayon::join(|| Curve::pooled(&curves).best_f1(), || self.figures(metric, &curves));
        let notes = if metric == Metric::Coco { self.coco_notes() } else { Vec::new() };
        let mut summary = Summary { metric, figures, best_f1, per_class: Vec::new(), notes };
        for (mut figures, curve) in by_class.into_iter().zip(curves) {
            let point = (curve.truths() > 0).then(|| curve.at(summary.threshold()));
            figures.push(Figure { name: "precision", value: point.map(|point| point.precision) });
            figures.push(Figure { name: "recall", value: point.map(|point| point.recall) });
            summary.per_class.push(ClassSummary { figures, curve });
        }
        summary
    }

    /// The metric's own figures, overall and for each class.
    fn figures(&self, metric: Metric, curves: &[Curve]) -> (Vec<Figure>, Vec<Vec<Figure>>) {
        match metric {
            Metric::Coco => {
                let scores = self.coco();
                let by_class = scores.per_class.iter().map(|class| class.figures().into());
                (scores.figures().into(), by_class.collect())
            }
            Metric::Voc { version, .. } => {
                let VocScores { map, per_class } = VocScores::from_curves(version, curves);
                let by_class =
                    per_class.into_iter().map(|value| vec![Figure { name: "AP", value }]);
                (vec![Figure { name: "mAP", value: map }], by_class.collect())
            }
        }
    }
}
