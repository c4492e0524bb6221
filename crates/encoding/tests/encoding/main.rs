//! Encoding against the methods' worked numbers, and against its own inverse.

mod anchor_free;
mod assignment;
mod decoding;
mod explanation;
mod task_aligned;
mod yolov1;
mod yolov3;

use gridsight_encoding::{Field, Level, Slot, decode};
use gridsight_geometry::{Detection, Rect, Size, Truth};
use ndarray::Array3;
use proptest::test_runner::{Config, RngSeed};

/// YOLOv3's anchors at stride 32.
const COARSE: [Size; 3] =
    [Size::new(116.0, 90.0), Size::new(156.0, 198.0), Size::new(373.0, 326.0)];

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn truth(class_id: usize, center: [f32; 2], size: [f32; 2]) -> Truth {
    Truth { class_id, rect: Rect::from_center(center, size.into()) }
}

fn slot(anchor: usize, row: usize, col: usize) -> Slot {
    Slot { anchor, row, col }
}

fn output(level: &Level, value: f32) -> Array3<f32> {
    Array3::from_elem(level.head.output_shape(level.grid), value)
}

fn set_box(raw: &mut Array3<f32>, level: &Level, slot: Slot, values: [f32; 4]) {
    for (index, value) in values.into_iter().enumerate() {
        raw[level.head.position(slot, Field::Box(index))] = value;
    }
}

fn decoded(level: &Level, raw: &Array3<f32>, min_score: f32) -> Vec<Detection> {
    let mut detections = Vec::new();
    decode(&level.head, level.grid.input, raw.view(), min_score, &mut detections).unwrap();
    detections
}

#[track_caller]
fn assert_close<const N: usize>(actual: impl Into<[f32; N]>, expected: [f32; N], tolerance: f32) {
    let actual = actual.into();
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{actual:?} is not {expected:?}");
}
