//! The assignment rules over several levels.

use gridsight_encoding::{Assignment, BoxCoding, Level, Lost, Slot, Targets, assign};
use gridsight_geometry::{ImageSize, Size};
use proptest::prelude::*;

use crate::{seeded, slot, truth};

const NEIGHBOURS: Assignment = Assignment::Neighbours { max_ratio: 4.0 };

/// A level of a 320×256 input, with square anchors.
fn level(stride: u32, sides: &[f32], scale_xy: f32) -> Level {
    let anchors: Vec<_> = sides.iter().map(|&side| Size::new(side, side)).collect();
    let mut level = Level::v3(ImageSize::new(320, 256), stride, anchors, 3);
    level.head.coding = BoxCoding::Exponential { scale_xy };
    level
}

fn winners(targets: &Targets) -> Vec<(usize, Slot, usize)> {
    targets
        .positives
        .iter()
        .map(|positive| (positive.level, positive.slot, positive.truth))
        .collect()
}

#[test]
fn all_levels_compete_and_a_shared_shape_trains_in_each() {
    let levels = [level(32, &[80.0, 160.0], 1.0), level(16, &[20.0, 80.0, 80.0], 1.0)];
    let of_side = |side: f32| {
        winners(&assign(&levels, &[truth(0, [100.0, 50.0], [side; 2])], Assignment::BestAnchor))
    };
    assert_eq!(of_side(25.0), [(1, slot(0, 3, 6), 0)]);
    assert_eq!(of_side(150.0), [(0, slot(1, 1, 3), 0)]);
    assert_eq!(of_side(70.0), [(0, slot(0, 1, 3), 0), (1, slot(1, 3, 6), 0)]);
    // 40 is as far from 20 as from 80, and 80 comes first.
    assert_eq!(of_side(40.0), of_side(70.0));
}

#[test]
fn v4_adds_every_anchor_above_the_threshold() {
    let levels = [level(32, &[10.0, 20.0, 40.0, 100.0], 1.1)];
    let anchors = |threshold: f32| -> Vec<_> {
        let targets = assign(
            &levels,
            &[truth(0, [33.0, 33.0], [20.0; 2])],
            Assignment::AboveIou { threshold },
        );
        targets.positives.iter().map(|positive| positive.slot.anchor).collect()
    };
    assert_eq!((anchors(0.213), anchors(0.25), anchors(1.0)), (vec![0, 1, 2], vec![1], vec![1]));
}

#[test]
fn neighbours_train_only_where_they_can_reach() {
    let cells = |center: [f32; 2], scale_xy: f32| -> Vec<_> {
        let targets =
            assign(&[level(32, &[30.0], scale_xy)], &[truth(0, center, [200.0; 2])], NEIGHBOURS);
        targets.positives.iter().map(|positive| (positive.slot.row, positive.slot.col)).collect()
    };
    assert_eq!(cells([66.0, 120.0], 2.0), [(3, 1), (3, 2), (4, 2)]);
    assert_eq!(cells([66.0, 120.0], 1.2), [(3, 1), (3, 2)]);
    assert_eq!(cells([64.0, 120.0], 1.0), [(3, 2)]);
    assert_eq!(cells([2.0, 255.0], 2.0), [(7, 0)]);
}

#[test]
fn a_cells_own_truth_beats_a_neighbour_that_fits_better() {
    let truths = [truth(0, [40.0, 16.0], [12.0; 2]), truth(1, [70.0, 16.0], [30.0; 2])];
    let targets = assign(&[level(32, &[30.0], 2.0)], &truths, NEIGHBOURS);
    assert_eq!(
        winners(&targets),
        [(0, slot(0, 0, 0), 0), (0, slot(0, 0, 1), 0), (0, slot(0, 0, 2), 1)]
    );
    assert_eq!(targets.positives[1].classes, [0]);
}

#[test]
fn crowded_truths_share_out_the_slots() {
    let truths = [30.0, 28.0, 26.0].map(|side| truth(0, [48.0, 48.0], [side; 2]));
    let targets = assign(&[level(32, &[30.0, 60.0], 1.0)], &truths, NEIGHBOURS);
    assert_eq!(winners(&targets), [(0, slot(0, 1, 1), 1), (0, slot(1, 1, 1), 0)]);
    assert_eq!(targets.lost, [Lost { truth: 2, positive: 0 }]);
}

#[test]
fn unusable_truths_are_skipped() {
    let sizes = [[0.0, 9.0], [9.0, -1.0], [f32::NAN, 9.0], [f32::INFINITY, 9.0]];
    let mut truths = sizes.map(|size| truth(0, [50.0, 50.0], size)).to_vec();
    truths.push(truth(3, [50.0, 50.0], [9.0, 9.0]));
    assert_eq!(assign(&[level(32, &[30.0], 1.0)], &truths, NEIGHBOURS), Targets::default());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_truth_is_learnt_exactly_or_listed_as_lost(
        boxes in prop::collection::vec((0.0_f32..=320.0, 0.0_f32..=40.0, 2.0_f32..90.0, 2.0_f32..90.0), 0..60),
        rule in prop::sample::select(&[Assignment::BestAnchor, Assignment::AboveIou { threshold: 0.213 }, NEIGHBOURS]),
    ) {
        let levels = [level(32, &[40.0, 80.0], 2.0), level(16, &[10.0, 20.0], 1.3)];
        let truths: Vec<_> = boxes.iter().map(|&(x, y, width, height)| truth(0, [x, y], [width, height])).collect();
        let Targets { positives, lost } = assign(&levels, &truths, rule);

        prop_assert!(positives.is_sorted_by(|a, b| (a.level, a.slot) < (b.level, b.slot)));
        for positive in &positives {
            let Level { head, grid } = &levels[positive.level];
            let rect = head.rect(*grid, positive.slot, positive.location);
            prop_assert!(rect.iou(truths[positive.truth].rect) > 0.999);
        }
        for index in 0..truths.len() {
            let learnt = positives.iter().any(|positive| positive.truth == index);
            prop_assert_ne!(learnt, lost.iter().any(|lost| lost.truth == index));
        }
    }
}

#[test]
fn a_truth_goes_to_an_anchor_that_can_express_it() {
    // The first anchor has the higher IoU, but four times its width is not enough.
    let anchors = [Size::new(20.0, 20.0), Size::new(100.0, 200.0)];
    let mut level = Level::v3(ImageSize::square(256), 32, anchors, 1);
    let truths = [truth(0, [128.0, 128.0], [100.0, 20.0])];
    let anchor = |level: &Level| {
        assign(std::slice::from_ref(level), &truths, Assignment::BestAnchor).positives[0]
            .slot
            .anchor
    };
    assert_eq!(anchor(&level), 0);
    level.head.coding = BoxCoding::Squared { scale_xy: 2.0 };
    assert_eq!(anchor(&level), 1);
}
