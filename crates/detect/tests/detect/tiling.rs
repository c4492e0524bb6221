//! Tiling finds small objects, each of them once.

use gridsight_detect::{Detector, Settings, Tiling};
use gridsight_geometry::{ImageSize, Rect, ResizeMode};

use crate::blobs::{GREEN, RED, detector};
use crate::{assert_near, scene};

fn tiled(detector: &Detector, tiling: Tiling) -> Detector {
    detector.with_settings(Settings { tiling: Some(tiling), ..Settings::default() }).unwrap()
}

#[test]
fn every_small_object_of_twelve_megapixels_is_found_once() {
    // One patch of 8 to 40 pixels in each cell of a grid that is out of step with the tiles.
    let mut seed = 1u32;
    let mut below = |limit: u32| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) % limit
    };
    let patches: Vec<_> = (0..40 * 30)
        .map(|cell| {
            let (x, y) = (cell % 40 * 100 + below(55), cell / 40 * 100 + below(55));
            let corners = [x, y, x + 8 + below(33), y + 8 + below(33)].map(|at| at as f32);
            (Rect::from(corners), [RED, GREEN][below(2) as usize])
        })
        .collect();
    let picture = scene(ImageSize::new(4000, 3000), &patches);
    let detector = detector(ImageSize::square(320), ResizeMode::Letterbox);
    assert!(detector.detect(&picture).unwrap().len() < patches.len() / 10);

    let found = tiled(&detector, Tiling::new(320)).detect(&picture).unwrap();
    assert_eq!(found.len(), patches.len());
    for (rect, color) in patches {
        let hit =
            found.iter().find(|found| found.rect.iou(rect) > 0.99).expect("a patch is missed");
        assert_eq!([RED, GREEN][hit.class_id], color);
    }
}

#[test]
fn objects_larger_than_the_overlap_come_whole_wherever_the_seams_fall() {
    let tiled = tiled(&detector(ImageSize::square(64), ResizeMode::Stretch), Tiling::new(64));
    for shift in (0..48u8).step_by(5).map(f32::from) {
        // Too thin for the whole picture's pass, so joined from pieces; then two that it sees.
        let rects = [[3.0, 2.0, 190.0, 8.0], [10.0, 30.0, 40.0, 60.0], [70.0, 70.0, 200.0, 200.0]]
            .map(|corners| Rect::from(corners.map(|at| at + shift)));
        let found =
            tiled.detect(scene(ImageSize::square(256), &rects.map(|rect| (rect, RED)))).unwrap();
        let mut found: Vec<_> = found.into_iter().map(|found| found.rect).collect();
        found.sort_by(|a, b| a.y1.total_cmp(&b.y1));
        assert_eq!(found.len(), 3, "shifted by {shift}: {found:?}");
        found.into_iter().zip(rects).for_each(|(found, rect)| assert_near(found, rect, 2.0));
    }
}

#[test]
fn a_picture_no_larger_than_a_tile_is_looked_at_once() {
    let detector = detector(ImageSize::square(64), ResizeMode::Letterbox);
    let patches = [(Rect::new(2.0, 2.0, 9.0, 9.0), RED), (Rect::new(30.0, 2.0, 39.0, 9.0), RED)];
    let picture = scene(ImageSize::new(60, 20), &patches);
    assert_eq!(
        tiled(&detector, Tiling::new(64)).detect(&picture).unwrap(),
        detector.detect(&picture).unwrap()
    );
    let limited = tiled(&detector, Tiling { max_detections: Some(1), ..Tiling::new(32) });
    assert_eq!(limited.detect(&picture).unwrap().len(), 1);
}
