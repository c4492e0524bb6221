//! Task-aligned assignment, on outputs whose boxes and scores are set by hand.

use gridsight_encoding::{
    AlignedCell, Explanation, Grid, Head, Layout, Level, Predictions, TaskAligned,
};
use gridsight_geometry::{ImageSize, Rect, Truth};
use ndarray::{Array3, s};

const INPUT: ImageSize = ImageSize::new(32, 8);

/// One row of four cells, with centres at x = 4, 12, 20 and 28.
fn level() -> Level {
    Level { head: Head::distances(8, 1, 1), grid: Grid::with_stride(INPUT, 8) }
}

/// For each cell, the left and right edges of a box of full height, and its score.
fn output(cells: [(f32, f32, f32); 4]) -> Array3<f32> {
    let mut raw = Array3::zeros((5, 1, 4));
    for (col, (left, right, score)) in cells.into_iter().enumerate() {
        let center = 8.0 * col as f32 + 4.0;
        let logit = (score / (1.0 - score)).ln();
        let fields = [(center - left) / 8.0, 0.5, (right - center) / 8.0, 0.5, logit];
        raw.slice_mut(s![.., 0, col]).assign(&ndarray::arr1(&fields));
    }
    raw
}

fn truth(left: f32, right: f32) -> Truth {
    Truth { class_id: 0, rect: Rect::new(left, 0.0, right, 8.0) }
}

fn assign(
    level: &Level,
    raw: &Array3<f32>,
    truths: &[Truth],
    top_k: usize,
) -> Vec<Vec<AlignedCell>> {
    let output = Predictions::new(&level.head, INPUT, raw.view()).unwrap();
    TaskAligned::new(std::slice::from_ref(level), top_k).assign(&[output], truths)
}

fn columns(cells: &[AlignedCell]) -> Vec<usize> {
    cells.iter().map(|cell| cell.slot.col).collect()
}

#[test]
fn a_truth_takes_the_best_aligned_cells_inside_it() {
    // Alignments: √0.01·1, √0.81·0.75⁶ = 0.160, √0.9·0.5⁶ = 0.015. The perfect last cell is outside.
    let raw = output([(0.0, 24.0, 0.01), (0.0, 18.0, 0.81), (12.0, 24.0, 0.9), (0.0, 24.0, 0.99)]);
    let cells = &assign(&level(), &raw, &[truth(0.0, 24.0)], 2)[0];
    assert_eq!(columns(cells), [1, 0]);
    assert!((cells[0].log_alignment.exp() - 0.1602).abs() < 1e-4 && cells[0].iou == 0.75);
    assert_eq!(columns(&assign(&level(), &raw, &[truth(0.0, 24.0)], 9)[0]), [1, 0, 2]);
}

#[test]
fn a_truth_between_the_centres_still_gets_cells_and_an_empty_one_gets_none() {
    let raw = output([(0.0, 8.0, 0.5), (8.0, 16.0, 0.5), (16.0, 24.0, 0.5), (24.0, 32.0, 0.5)]);
    let claims = assign(&level(), &raw, &[truth(15.0, 17.0), truth(5.0, 5.0)], 9);
    assert_eq!(columns(&claims[0]), [1, 2], "equals keep their order");
    assert_eq!(claims[1], []);
}

#[test]
fn a_contested_cell_learns_the_truth_that_it_overlaps_most() {
    let level = level();
    let raw = output([(0.0, 1.0, 0.5), (4.0, 20.0, 0.5), (19.0, 21.0, 0.5), (27.0, 29.0, 0.5)]);
    let truths = [truth(0.0, 18.0), truth(4.0, 20.0)];
    let claims = assign(&level, &raw, &truths, 1);
    assert!(claims.iter().all(|cells| columns(cells) == [1] && cells[0].learns == 1));

    let output = Predictions::new(&level.head, INPUT, raw.view()).unwrap();
    let fates =
        Explanation::task_aligned(std::slice::from_ref(&level), &[output], &truths, 1).fates;
    assert_eq!(fates[0].lost_to.as_ref().map(|winner| winner.truth), Some(1));
    assert_eq!(fates[1].positives[0].location, [1.0, 0.5, 1.0, 0.5]);
}

#[test]
fn a_head_that_needs_no_nms_learns_each_truth_in_one_cell() {
    let mut level = level();
    level.head.layout =
        Layout::AnchorFree { stride: 8, objectness: false, one_to_one: true, rounded: None };
    let raw = output([(0.0, 32.0, 0.5); 4]);
    assert_eq!(columns(&assign(&level, &raw, &[truth(0.0, 32.0)], 10)[0]), [0]);
}
