//! PASCAL VOC's two kinds of average precision.

use crate::figure::mean;
use crate::{Curve, Evaluator, Rule};

/// How a precision-recall curve becomes one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VocVersion {
    /// The mean precision at eleven recalls.
    Voc07,
    /// The area under the whole curve.
    Voc12,
}

impl VocVersion {
    /// The average precision of `curve`; `None` if it has no truths.
    pub fn average_precision(self, curve: &Curve) -> Option<f64> {
        (curve.truths() > 0).then(|| match self {
            Self::Voc07 => curve.interpolated::<11>().iter().sum::<f64>() / 11.0,
            Self::Voc12 => curve.area(),
        })
    }
}

/// VOC's figures, from 0 to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct VocScores {
    /// The mean over the classes that have a truth; `None` if none has.
    pub map: Option<f64>,
    /// The average precision of each class id; `None` for a class with no truth.
    pub per_class: Vec<Option<f64>>,
}

impl VocScores {
    pub(crate) fn from_curves(version: VocVersion, curves: &[Curve]) -> Self {
        let per_class: Vec<_> = curves.iter().map(|c| version.average_precision(c)).collect();
        Self { map: mean(per_class.iter().flatten().copied()), per_class }
    }
}

impl Evaluator {
    /// VOC's figures, where a match needs an IoU of at least `iou` (0.5 in the challenge).
    ///
    /// As in VOC's own scoring, corners are inclusive: every width and height gains one pixel.
    /// So give VOC's boxes as written, `[xmin, ymin, xmax - xmin, ymax - ymin]`.
    pub fn voc(&self, version: VocVersion, iou: f64) -> VocScores {
        VocScores::from_curves(version, &self.curves(Rule::Voc { iou }))
    }
}

#[cfg(test)]
mod tests {
    use gridsight_geometry::Annotation;

    use super::*;
    use crate::Prediction;

    fn at(x: f64) -> [f64; 4] {
        [x, 0.0, 10.0, 10.0]
    }

    fn map(version: VocVersion, truths: &[Annotation], found: &[Prediction]) -> f64 {
        let mut evaluator = Evaluator::new(2);
        evaluator.add(truths, found);
        evaluator.voc(version, 0.5).map.unwrap()
    }

    #[test]
    fn difficult_objects_and_crowds_are_neither_hit_nor_missed() {
        let truths = [
            Annotation { difficult: true, ..Annotation::new(0, at(0.0)) },
            Annotation { difficult: true, ..Annotation::new(0, at(20.0)) },
            Annotation { crowd: true, ..Annotation::new(0, [100.0, 0.0, 99.0, 99.0]) },
            Annotation::new(0, at(40.0)),
        ];
        let found = [0.0, 0.0, 120.0, 40.0].map(|x| Prediction::new(0, at(x), 0.5));
        assert_eq!(map(VocVersion::Voc12, &truths, &found), 1.0);
    }

    #[test]
    fn corners_are_inclusive_and_a_tie_with_the_threshold_is_a_match() {
        let truths = [Annotation::new(0, [0.0, 0.0, 9.0, 9.0])];
        let rows = |height| [Prediction::new(0, [0.0, 0.0, 9.0, height], 0.5)];
        assert_eq!(map(VocVersion::Voc12, &truths, &rows(3.9)), 0.0);
        assert_eq!(map(VocVersion::Voc12, &truths, &rows(4.0)), 1.0);
    }

    #[test]
    fn a_recall_of_three_tenths_falls_short_of_the_fourth_level() {
        let truths: Vec<_> = (0..10).map(|i| Annotation::new(0, at(f64::from(i * 20)))).collect();
        let found: Vec<_> = truths[..3].iter().map(|t| Prediction::new(0, t.bounds, 0.5)).collect();
        assert_eq!(map(VocVersion::Voc07, &truths, &found), 3.0 / 11.0);
        assert_eq!(map(VocVersion::Voc12, &truths, &found), 0.3);
    }
}
