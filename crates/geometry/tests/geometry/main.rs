//! Geometry against worked numbers, and against plain quadratic versions of the fast code.

mod boxes;
mod index;
mod overlap;
mod suppression;

use gridsight_geometry::{Rect, Size};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Boxes within `reach` of the origin: mostly small, some large, and a few that are hardly boxes.
fn rects(reach: f32) -> impl Strategy<Value = Rect> {
    let sized = move |side: std::ops::Range<f32>| {
        (-reach..reach, -reach..reach, side.clone(), side)
            .prop_map(|(x, y, width, height)| Rect::from_center([x, y], Size::new(width, height)))
    };
    let edges = vec![0.0, 1e-30, 8.0, -8.0, 1e30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let odd = prop::array::uniform4(prop::sample::select(edges)).prop_map(Rect::from);
    prop_oneof![100 => sized(10.0..40.0), 2 => sized(40.0..900.0), 3 => odd]
}

#[track_caller]
fn assert_close(actual: f32, expected: f32) {
    assert!((actual - expected).abs() < 1e-5, "{actual} is not {expected}");
}
