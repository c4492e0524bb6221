//! YOLOv1's worked numbers and label grid.

use gridsight_encoding::{Assignment, Labels, Level, Lost, Predictions, assign};
use gridsight_geometry::ImageSize;
use ndarray::Array3;

use crate::{assert_close, decoded, output, set_box, slot, truth};

const INPUT: ImageSize = ImageSize::square(448);

/// One cell's two classes, two confidences and two boxes.
fn worked_output() -> Array3<f32> {
    let values = vec![0.8, 0.1, 0.7, 0.3, 0.5, 0.5, 0.5, 0.4, 0.2, 0.2, 0.3, 0.3];
    Array3::from_shape_vec((12, 1, 1), values).unwrap()
}

#[test]
fn the_papers_output_is_7_by_7_by_30() {
    let level = Level::v1(INPUT, 7, 2, 20);
    assert_eq!(level.head.output_shape(level.grid), [7 * 7 * 30, 1, 1]);
    assert_eq!(level.head.grid(INPUT, 1, 1), level.grid);
}

#[test]
fn the_worked_truth_has_its_label_and_responsible_box() {
    let (level, truth) = (Level::v1(INPUT, 1, 2, 2), truth(0, [224.0, 224.0], [112.0, 112.0]));
    let raw = worked_output();
    let responsible =
        Predictions::new(&level.head, INPUT, raw.view()).unwrap().responsible(truth.rect);
    assert_eq!(responsible.unwrap().0, slot(0, 0, 0));
    assert_close([responsible.unwrap().1], [0.64], 1e-6);
    assert_eq!(assign(&[level], &[truth], Assignment::BestAnchor).positives[0].location, [0.5; 4]);
}

#[test]
fn a_score_is_confidence_times_class() {
    let found = decoded(&Level::v1(INPUT, 1, 2, 2), &worked_output(), 0.0);
    assert_close([0, 1, 2, 3].map(|index| found[index].score), [0.56, 0.07, 0.24, 0.03], 1e-6);
    assert_close(found[0].rect.size(), [0.25 * 448.0, 0.16 * 448.0], 1e-4);
    assert_close(found[2].rect.center(), [0.2 * 448.0; 2], 1e-4);
}

#[test]
fn with_no_overlap_the_nearest_box_is_responsible() {
    let level = Level::v1(ImageSize::new(400, 200), 2, 2, 1);
    let mut raw = output(&level, 0.0);
    set_box(&mut raw, &level, slot(0, 1, 0), [0.1, 0.1, 0.1, 0.1]);
    set_box(&mut raw, &level, slot(1, 1, 0), [0.6, 0.6, 0.1, 0.1]);
    let predictions = Predictions::new(&level.head, level.grid.input, raw.view()).unwrap();
    let target = truth(0, [180.0, 190.0], [8.0, 8.0]).rect;
    assert_eq!(predictions.responsible(target), Some((slot(1, 1, 0), 0.0)));
}

#[test]
fn the_first_truth_takes_a_cell_with_its_class_alone() {
    let level = Level::v1(INPUT, 7, 2, 20);
    let truths =
        vec![truth(3, [80.0, 144.0], [28.0, 112.0]), truth(9, [90.0, 150.0], [50.0, 50.0])];
    let labels = Labels::encode(&level, std::slice::from_ref(&truths)).unwrap();
    assert_eq!(labels.classification.shape(), [1, 1, 20, 7, 7]);
    assert_eq!(labels.truths(), [&truths[..1]]);

    let targets = assign(&[level], &truths, Assignment::BestAnchor);
    assert_eq!(targets.positives[0].slot, slot(0, 2, 1));
    assert_eq!(targets.positives[0].location, [0.25, 0.25, 0.25, 0.5]);
    assert_eq!(targets.lost, [Lost { truth: 1, positive: 0 }]);
}
