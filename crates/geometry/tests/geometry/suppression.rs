//! Non-maximum suppression.

use gridsight_geometry::{Detection, Overlap, Rect, Suppression, nms};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{rects, seeded};

/// The textbook algorithm.
fn plain(detections: &[Detection], rule: Suppression) -> Vec<Detection> {
    let mut sorted = detections.to_vec();
    sorted.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut kept: Vec<Detection> = Vec::new();
    for next in sorted {
        let mut rivals =
            kept.iter().filter(|old| rule.across_classes || old.class_id == next.class_id);
        if !rivals.any(|old| rule.overlap.between(old.rect, next.rect) > rule.threshold) {
            kept.push(next);
        }
    }
    kept.truncate(rule.max_detections);
    kept
}

fn detections(reach: f32, count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Detection>> {
    // Few distinct scores, so that ties are common.
    let one = (0_usize..2, -5_i8..20, rects(reach));
    vec(
        one.prop_map(|(class_id, score, rect)| Detection { class_id, score: score.into(), rect }),
        count,
    )
}

fn rules(limits: &'static [usize]) -> impl Strategy<Value = Suppression> {
    let overlaps = select(&[Overlap::Iou, Overlap::DistanceIou { exponent: 0.6 }]);
    (select(&[0.0, 0.1, 0.45, 0.7, 1.0]), overlaps, any::<bool>(), select(limits)).prop_map(
        |(threshold, overlap, across_classes, max_detections)| Suppression {
            threshold,
            overlap,
            across_classes,
            max_detections,
        },
    )
}

/// Compares as text, since a box may hold NaN.
fn agrees(mut detections: Vec<Detection>, rule: Suppression) -> bool {
    let expected = plain(&detections, rule);
    rule.apply(&mut detections);
    format!("{detections:?}") == format!("{expected:?}")
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn few_boxes_equal_the_plain_version(all in detections(25.0, 0..80), rule in rules(&[0, 1, 5, 300])) {
        prop_assert!(agrees(all, rule));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(12) })]

    #[test]
    fn many_boxes_equal_the_plain_version(all in (200.0_f32..1200.0).prop_flat_map(|reach| detections(reach, 3000..3500)), rule in rules(&[400, 2060, usize::MAX])) {
        prop_assert!(agrees(all, rule));
    }
}

#[test]
fn only_overlap_strictly_above_the_threshold_suppresses() {
    let halves = [Rect::new(0.0, 0.0, 4.0, 1.0), Rect::new(0.0, 0.0, 2.0, 1.0)];
    assert_eq!(nms(&halves, &[0.1, 0.2], 0.5, Overlap::Iou), [1, 0]);
    assert_eq!(nms(&halves, &[0.1, 0.2], 0.499, Overlap::Iou), [1]);
}

#[test]
fn a_suppressed_box_suppresses_nothing() {
    let chain = [0.0, 3.0, 6.0].map(|x| Rect::new(x, 0.0, x + 10.0, 10.0));
    assert_eq!(nms(&chain, &[0.9, 0.8, 0.7], 0.5, Overlap::Iou), [0, 2]);
}

#[test]
fn boxes_without_a_score_are_dropped() {
    let same = [Rect::new(0.0, 0.0, 1.0, 1.0); 3];
    assert_eq!(nms(&same, &[f32::NAN, 0.5], 1.0, Overlap::Iou), [1]);
    assert_eq!(nms(&same[..1], &[0.1, 0.5], 1.0, Overlap::Iou), [0]);
}
