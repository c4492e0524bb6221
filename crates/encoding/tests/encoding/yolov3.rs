//! YOLOv3's worked numbers and dense labels, and the slips that its tutorial makes.

use gridsight_encoding::{Assignment, Error, Labels, Level, Predictions, assign, unpad};
use gridsight_geometry::{ImageSize, Rect, Size, Truth, Xywh};
use ndarray::{Array2, Array3, Array4, Axis, arr2, s};

use crate::{COARSE, assert_close, output, set_box, slot, truth};

const TALL: ImageSize = ImageSize::new(480, 640);
const SQUARE: ImageSize = ImageSize::square(320);

fn worked_truth() -> Truth {
    Truth { class_id: 2, rect: Xywh::from([40.93, 141.1, 186.06, 374.63]).into() }
}

fn padded_labels(rows: &[[f32; 4]]) -> Labels {
    let (boxes, classes) = (arr2(rows).insert_axis(Axis(0)), Array2::zeros((1, rows.len())));
    let truths = unpad(boxes.view(), classes.view(), SQUARE).unwrap();
    Labels::encode(&Level::v3(SQUARE, 32, COARSE, 7), &truths).unwrap()
}

#[test]
fn a_tall_input_has_20_by_15_cells_and_900_anchors() {
    let level = Level::v3(TALL, 32, COARSE, 7);
    assert_eq!((level.grid.rows, level.grid.cols, level.anchor_boxes().count()), (20, 15, 900));
    assert_eq!(
        level.anchor_boxes().next(),
        Some((slot(0, 0, 0), Rect::new(-42.0, -29.0, 74.0, 61.0)))
    );
}

#[test]
fn zero_outputs_give_the_anchors() {
    let level = Level::v3(TALL, 32, COARSE, 7);
    let raw = output(&level, 0.0);
    let predictions = Predictions::new(&level.head, TALL, raw.view()).unwrap();
    assert!(level.anchor_boxes().all(|(slot, anchor)| predictions.rect(slot) == anchor));
}

#[test]
fn the_worked_box_lies_in_its_cell_and_its_width_goes_with_the_anchors() {
    let level = Level::v3(TALL, 32, [Size::new(250.0, 350.0)], 7);
    let mut raw = output(&level, 0.0);
    set_box(&mut raw, &level, slot(0, 10, 4), [0.2, 0.3, 0.1, -0.12]);
    let rect = Predictions::new(&level.head, TALL, raw.view()).unwrap().rect(slot(0, 10, 4));
    assert_close(rect.center(), [145.595, 338.382], 1e-3);
    assert_eq!(level.grid.cell_at(rect.center()), (10, 4));
    assert_close(rect.size(), [276.293, 310.422], 1e-3);
}

#[test]
fn the_worked_truth_gets_its_cell_anchor_and_labels() {
    let (level, truth) = (Level::v3(TALL, 32, COARSE, 7), worked_truth());
    assert_close(truth.rect.center(), [133.96, 328.415], 1e-3);
    assert_close(
        COARSE.map(|anchor| anchor.iou(truth.rect.size())),
        [0.14978, 0.44313, 0.46427],
        1e-5,
    );

    let targets = assign(&[level], &[truth], Assignment::BestAnchor);
    let [positive] = &targets.positives[..] else { panic!("{targets:?}") };
    assert_eq!((positive.slot, &positive.classes[..]), (slot(2, 10, 4), &[2][..]));
    assert_close(positive.location, [0.18625, 0.26297, -0.69551, 0.13904], 1e-5);
    assert_close([positive.weight], [1.77310], 1e-5);
}

#[test]
fn dense_labels_have_their_shapes_and_backgrounds() {
    let (boxes, classes) = (Array3::zeros((2, 50, 4)), Array2::zeros((2, 50)));
    let truths = unpad(boxes.view(), classes.view(), SQUARE).unwrap();
    let labels = Labels::encode(&Level::v3(SQUARE, 32, COARSE, 7), &truths).unwrap();
    assert_eq!(labels.objectness, Array4::<f32>::zeros((2, 3, 10, 10)));
    assert_eq!(labels.location, ndarray::Array5::<f32>::zeros((2, 3, 4, 10, 10)));
    assert_eq!(labels.classification, ndarray::Array5::<f32>::zeros((2, 3, 7, 10, 10)));
    assert_eq!(labels.scale, Array4::<f32>::ones((2, 3, 10, 10)));
}

#[test]
fn dense_labels_hold_the_worked_truth_and_give_it_back() {
    let labels =
        Labels::encode(&Level::v3(TALL, 32, COARSE, 7), &[vec![], vec![worked_truth()]]).unwrap();
    assert_eq!((labels.objectness[[1, 2, 10, 4]], labels.objectness.sum()), (1.0, 1.0));
    assert_eq!((labels.classification[[1, 2, 2, 10, 4]], labels.classification.sum()), (1.0, 1.0));
    let location = [0, 1, 2, 3].map(|index| labels.location[[1, 2, index, 10, 4]]);
    assert_close(location, [0.18625, 0.26297, -0.69551, 0.13904], 1e-5);
    assert_close([labels.scale[[1, 2, 10, 4]]], [1.77310], 1e-5);

    let back = labels.truths();
    assert_eq!((back[0].len(), back[1].len(), back[1][0].class_id), (0, 1, 2));
    assert_close::<4>(back[1][0].rect, worked_truth().rect.into(), 1e-3);
}

#[test]
fn in_a_shared_slot_the_later_box_wins_and_both_classes_stay() {
    let pair = vec![truth(1, [40.0, 40.0], [116.0, 90.0]), truth(5, [50.0, 50.0], [100.0, 80.0])];
    let labels =
        Labels::encode(&Level::v3(SQUARE, 32, COARSE, 7), std::slice::from_ref(&pair)).unwrap();
    let classes = labels.classification.slice(s![0, 0, .., 1, 1]).to_vec();
    assert_eq!(classes, [0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    assert_close::<4>(labels.truths()[0][0].rect, pair[1].rect.into(), 1e-3);
}

#[test]
fn a_zero_width_or_height_never_reaches_the_logarithm() {
    let labels =
        padded_labels(&[[0.5, 0.5, 0.0, 0.3], [0.2, 0.2, 0.3, 0.0], [0.7, 0.7, 0.0009, 0.3]]);
    assert_eq!((labels.objectness.sum(), labels.location.sum()), (0.0, 0.0));
}

#[test]
fn a_centre_at_exactly_one_falls_in_the_last_cell() {
    let labels = padded_labels(&[[1.0, 1.0, 0.3, 0.3]]);
    assert_eq!(labels.objectness[[0, 0, 9, 9]], 1.0);
    assert_close(labels.truths()[0][0].rect.center(), [320.0, 320.0], 1e-3);
}

#[test]
fn there_is_no_cap_of_fifty_truths() {
    let middle = |cell: usize| (cell as f32 + 0.5) / 10.0;
    let rows: Vec<_> = (0..100).map(|at| [middle(at % 10), middle(at / 10), 0.1, 0.1]).collect();
    assert_eq!(padded_labels(&rows).objectness.sum(), 100.0);
}

#[test]
fn near_predictions_are_ignored_and_positives_stay() {
    // The truth is the second anchor's shape, 14 px right of its cell's centre. That anchor has
    // IoU 0.835 with it there, 0.793 one cell to the right, and at most 0.62 anywhere else.
    let (level, truths) =
        (Level::v3(SQUARE, 32, COARSE, 7), [vec![truth(0, [158.0, 144.0], [156.0, 198.0])]]);
    let mut labels = Labels::encode(&level, &truths).unwrap();
    let mut raw = Array4::zeros((1, 36, 10, 10));
    let marked = |labels: &Labels| -> Vec<_> {
        let marked = labels.objectness.indexed_iter().filter(|(_, label)| **label != 0.0);
        marked.map(|(slot, label)| (slot, *label)).collect()
    };
    labels.ignore(raw.view(), &truths, 0.7).unwrap();
    assert_eq!(marked(&labels), [((0, 1, 4, 4), 1.0), ((0, 1, 4, 5), -1.0)]);

    // It is the prediction that counts, not the anchor.
    raw[[0, 12 + 2, 4, 5]] = -1.0;
    labels.ignore(raw.view(), &truths, 0.7).unwrap();
    assert_eq!(marked(&labels), [((0, 1, 4, 4), 1.0)]);
    assert!(matches!(labels.ignore(raw.view(), &[], 0.7), Err(Error::Shape { .. })));
}

#[test]
fn an_unknown_class_is_named() {
    let truths = [vec![], vec![truth(7, [9.0, 9.0], [5.0, 5.0])]];
    let error = Labels::encode(&Level::v3(SQUARE, 32, COARSE, 7), &truths).unwrap_err();
    assert_eq!(error.to_string(), "truth 0 of image 1 has class 7, but there are 7 classes");
}
