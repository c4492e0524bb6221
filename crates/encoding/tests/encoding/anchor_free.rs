//! Heads with one box for each cell, against worked numbers.

use gridsight_encoding::{Error, Field, Grid, Head, Labels, Level};
use gridsight_geometry::{ImageSize, Rect};

use crate::{assert_close, decoded, output, set_box, slot};

/// Its grid is 3×2 cells of 64 pixels, which reach past the input.
fn level(head: Head) -> Level {
    Level { head, grid: Grid::with_stride(ImageSize::new(160, 96), 64) }
}

#[test]
fn yolox_offsets_its_cell_and_multiplies_two_sigmoids() {
    let level = level(Head::yolox(64, 2));
    let cell = slot(0, 1, 2);
    let mut raw = output(&level, -20.0);
    set_box(&mut raw, &level, cell, [-0.5, 0.25, 2_f32.ln(), 0.0]);
    raw[[4, 1, 2]] = 0.0;
    raw[[6, 1, 2]] = 3_f32.ln();
    let [found] = decoded(&level, &raw, 0.1)[..] else { panic!("expected one box") };
    assert_eq!(found.class_id, 1);
    assert_close([found.score], [0.375], 1e-6);
    assert_close(found.rect, [32.0, 48.0, 160.0, 112.0], 1e-4);
}

#[test]
fn a_distance_is_the_mean_of_its_bins() {
    let level = level(Head::distances(64, 3, 1));
    let cell = slot(0, 0, 1);
    let mut raw = output(&level, -30.0);
    // Left: all on 0. Top: half on 0 and half on 1. Right: all on 2. Bottom: even, so 1.
    for index in [0, 3, 4, 8] {
        raw[level.head.position(cell, Field::Box(index))] = 5.0;
    }
    raw[[12, 0, 1]] = 0.0;
    let [found] = decoded(&level, &raw, 0.1)[..] else { panic!("expected one box") };
    assert_eq!(found.score, 0.5);
    assert_close(found.rect, [96.0, 0.0, 224.0, 96.0], 1e-4);
}

#[test]
fn a_location_gives_its_box_back_and_bins_bound_it() {
    let rect = Rect::new(-70.0, 20.0, 150.0, 90.0);
    let round_trip = |head: Head| {
        let Level { head, grid } = level(head);
        head.rect(grid, slot(0, 0, 1), head.encode(grid, slot(0, 0, 1), rect))
    };
    for head in [Head::yolox(64, 1), Head::distances(64, 1, 1), Head::distances(64, 16, 1)] {
        assert_close::<4>(round_trip(head), rect.into(), 1e-4);
    }
    assert_close(round_trip(Head::distances(64, 2, 1)), [32.0, 20.0, 150.0, 90.0], 1e-4);
}

#[test]
fn dense_labels_are_refused() {
    assert_eq!(Labels::encode(&level(Head::yolox(64, 1)), &[]), Err(Error::AnchorFree));
}
