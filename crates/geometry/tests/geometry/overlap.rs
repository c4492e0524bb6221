//! The IoU family.

use gridsight_geometry::{Overlap, Rect, best_iou, iou_matrix};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{assert_close, rects, seeded};

#[test]
fn the_family_gives_worked_numbers() {
    // They share 2 of 10, the enclosing box is 3×4, and the centres are (0.5, 1.5) apart.
    let (a, b) = (Rect::new(0.0, 0.0, 3.0, 2.0), Rect::new(1.0, 1.0, 3.0, 4.0));
    let separation: f32 = (0.25 + 2.25) / 25.0;
    assert_close(a.iou(b), 0.2);
    assert_close(a.giou(b), 0.2 - 2.0 / 12.0);
    assert_close(a.diou(b), 0.2 - separation);
    // v = (4/π²)(atan 1.5 − atan ⅔)².
    let v = 0.063_167_5;
    assert_close(a.ciou(b), 0.1 - v * v / (0.8 + v));
    assert_close(Overlap::DistanceIou { exponent: 0.6 }.between(a, b), 0.2 - separation.powf(0.6));
}

#[test]
fn a_box_matches_itself_fully() {
    let rect = Rect::new(3.0, 4.0, 10.0, 6.0);
    assert_eq!([rect.iou(rect), rect.giou(rect), rect.diou(rect), rect.ciou(rect)], [1.0; 4]);
    let point = Rect::default();
    assert_eq!(
        [point.iou(point), point.giou(point), point.diou(point), point.ciou(point)],
        [0.0; 4]
    );
}

#[test]
fn a_matrix_that_threads_share_has_every_row_in_place() {
    let strips: Vec<_> = (1..=2051).map(|width| Rect::new(0.0, 0.0, width as f32, 1.0)).collect();
    let matrix = iou_matrix(&strips, &strips);
    let last_column = matrix.chunks(strips.len()).map(|row| row[2050]);
    assert!(last_column.eq((1..=2051).map(|width| width as f32 / 2051.0)));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn the_family_is_symmetric_and_ordered(a in rects(30.0), b in rects(30.0)) {
        prop_assert!((0.0..=1.0).contains(&a.iou(b)));
        prop_assert_eq!([a.iou(b), a.giou(b), a.ciou(b)], [b.iou(a), b.giou(a), b.ciou(a)]);
        prop_assert!(a.giou(b) <= a.iou(b) && a.ciou(b) <= a.diou(b) && a.diou(b) <= a.iou(b));
    }

    #[test]
    fn lists_equal_pairs_to_the_bit(rows in vec(rects(40.0), 0..40), cols in vec(rects(40.0), 0..40)) {
        let pairs = |row: &Rect| cols.iter().map(|col| row.iou(*col)).collect::<Vec<_>>();
        prop_assert_eq!(iou_matrix(&rows, &cols), rows.iter().flat_map(pairs).collect::<Vec<_>>());
        let best = rows.iter().map(|row| pairs(row).into_iter().fold(0.0, f32::max));
        prop_assert_eq!(best_iou(&rows, &cols), best.collect::<Vec<_>>());
    }
}
