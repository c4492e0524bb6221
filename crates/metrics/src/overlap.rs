//! The overlap that scoring compares with its thresholds.

use gridsight_geometry::{Annotation, Xywh};

/// IoU, or for a crowd the share of `found` that lies inside it; 0 if either box is empty.
///
/// The operations are pycocotools', in its order, so that an overlap which lands on a threshold
/// rounds to the same side.
#[inline]
pub(crate) fn overlap(found: &Xywh, truth: &Annotation) -> f64 {
    let bounds = &truth.bounds;
    let width = shared_length([found.x, found.width], [bounds.x, bounds.width]);
    let height = shared_length([found.y, found.height], [bounds.y, bounds.height]);
    let shared = width * height;
    let area = found.width * found.height;
    let whole = if truth.crowd { area } else { area + bounds.width * bounds.height - shared };
    // Also turns the NaN of an empty or non-finite box into 0.
    (shared / whole).max(0.0)
}

/// [`overlap`] as VOC measures it, where a box holds the pixels at both of its corners.
#[inline]
pub(crate) fn inclusive_overlap(found: &Xywh, truth: &Annotation) -> f64 {
    let grow =
        |bounds: Xywh| Xywh { width: bounds.width + 1.0, height: bounds.height + 1.0, ..bounds };
    overlap(&grow(*found), &Annotation { bounds: grow(truth.bounds), ..*truth })
}

#[inline]
fn shared_length([a, a_length]: [f64; 2], [b, b_length]: [f64; 2]) -> f64 {
    // Plain comparisons are quicker than `min` and `max`, which look out for NaN.
    let start = if a > b { a } else { b };
    let a_end = a + a_length;
    let b_end = b + b_length;
    let end = if a_end > b_end { b_end } else { a_end };
    if end > start { end - start } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_is_measured_against_the_prediction_alone() {
        let truth = Annotation::new(0, [0.0, 0.0, 10.0, 10.0]);
        let found = [5.0, 0.0, 10.0, 10.0].into();
        assert_eq!(overlap(&found, &truth), 1.0 / 3.0);
        assert_eq!(overlap(&found, &Annotation { crowd: true, ..truth }), 0.5);
    }

    #[test]
    fn broken_boxes_overlap_nothing() {
        let truth = Annotation::new(0, [0.0, 0.0, 10.0, 10.0]);
        for found in [[1.0, 1.0, 0.0, 0.0], [9.0, 9.0, -8.0, -8.0], [f64::NAN, 0.0, 10.0, 10.0]] {
            assert_eq!(overlap(&found.into(), &truth), 0.0);
            assert_eq!(overlap(&found.into(), &Annotation { crowd: true, ..truth }), 0.0);
        }
    }
}
