//! The detector, on a stand-in network whose right answers are known.

mod blobs;
mod streams;
mod tiling;

use blobs::{Blobs, GREEN, RED, detector, spec};
use gridsight_detect::{Backend, BackendError, Detections, Detector, Error, Input, Settings};
use gridsight_geometry::{ImageSize, Rect, ResizeMode};
use gridsight_image::{Frame, Picture, PixelFormat, draw, fit};
use ndarray::{Array3, Array4, ArrayView3, ArrayView4, s};

const INPUT: ImageSize = ImageSize::new(96, 64);

fn scene(size: ImageSize, patches: &[(Rect, [u8; 3])]) -> Picture {
    let mut picture = Picture::filled(size, [70; 3]);
    patches.iter().for_each(|&(rect, color)| draw::fill(&mut picture, rect, color, 1.0));
    picture
}

fn assert_near(found: Rect, expected: Rect, pixels: f32) {
    let mut edges = <[f32; 4]>::from(found).into_iter().zip(<[f32; 4]>::from(expected));
    assert!(edges.all(|(a, b)| (a - b).abs() <= pixels), "{found:?} is not {expected:?}");
}

/// Gives the same output whatever it is shown.
struct Fixed(Vec<Array3<f32>>);

impl Backend for Fixed {
    fn run(
        &self,
        _: ArrayView4<'_, u8>,
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> Result<(), BackendError> {
        each(&self.0.iter().map(Array3::view).collect::<Vec<_>>());
        Ok(())
    }

    fn describe(&self) -> String {
        "fixed".into()
    }
}

#[test]
fn boxes_map_back_through_the_padding_really_applied() {
    let rect = Rect::new(2900.0, 1000.0, 3500.0, 1400.0);
    let photo = scene(ImageSize::new(3775, 1571), &[(rect, GREEN)]);
    for resize in [ResizeMode::Letterbox, ResizeMode::Stretch] {
        let found = detector(ImageSize::square(416), resize).detect(&photo).unwrap();
        assert_eq!((found.size, found.len(), found[0].class_id), (photo.size(), 1, 1));
        assert_near(found[0].rect, rect, 0.5 * 3775.0 / 416.0);
    }
}

#[test]
fn every_form_of_a_picture_gives_the_same_boxes() {
    let detector = detector(INPUT, ResizeMode::Letterbox);
    let picture = scene(ImageSize::new(120, 50), &[(Rect::new(10.0, 20.0, 50.0, 40.0), RED)]);
    let expected = detector.detect(&picture).unwrap();
    assert_eq!(expected.len(), 1);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scene.png");
    picture.save(&path).unwrap();
    let png = picture.to_png().unwrap();
    let image = image::open(&path).unwrap();
    let rgba = image.to_rgba8();
    let deep = image::DynamicImage::from(image.to_rgb16());
    let planes = picture.view().permuted_axes([2, 0, 1]).as_standard_layout().into_owned();
    let mut bgr = Array3::zeros((50, 128, 3));
    bgr.slice_mut(s![.., ..120, ..;-1]).assign(&picture.view());
    let frame =
        Frame::new(bgr.as_slice().unwrap(), picture.size(), 128 * 3, PixelFormat::Bgr).unwrap();
    let forms: [Input; 8] = [
        (&path).into(),
        (&png).into(),
        (&image).into(),
        (&rgba).into(),
        (&deep).into(),
        picture.view().into(),
        planes.view().permuted_axes([1, 2, 0]).into(),
        frame.into(),
    ];
    assert_eq!(detector.detect_batch(forms).unwrap(), vec![expected.clone(); 8]);

    let mut batch = Array4::zeros((1, 64, 96, 3));
    let placement = fit(&picture, INPUT, ResizeMode::Letterbox, batch.as_slice_mut().unwrap());
    assert_eq!(detector.detect_fitted(batch.view(), &[placement]).unwrap(), [expected]);
    assert!(detector.detect_fitted(batch.view(), &[]).is_err());
    assert!(detector.detect(&planes).unwrap_err().to_string().contains("[3, 50, 120]"));
}

#[test]
fn classes_are_filtered_before_they_suppress_each_other() {
    // One box, under both classes, red scoring higher.
    let mut raw = Array3::from_elem((7, 8, 12), -20.0);
    raw.slice_mut(s![.., 4, 4]).assign(&ndarray::arr1(&[0.0, 0.0, 0.0, 0.0, 9.0, 2.0, 1.0]));
    let detector = Detector::new(&spec(INPUT, ResizeMode::Stretch), Box::new(Fixed(vec![raw])));
    let classes = |settings| {
        let found = detector.with_settings(settings).unwrap().detect(scene(INPUT, &[])).unwrap();
        found.iter().map(|found| found.class_id).collect::<Vec<_>>()
    };
    let across = Settings { across_classes: true, ..Settings::default() };
    assert_eq!(classes(Settings::default()), [0, 1]);
    assert_eq!(classes(across.clone()), [0]);
    assert_eq!(classes(Settings { classes: Some(vec![1]), ..across }), [1]);
    let all = Settings { score: 0.0, iou: 1.0, max_detections: 1000, ..Settings::default() };
    assert_eq!(classes(all).len(), 8 * 12 * 2);
    assert!(
        detector.with_settings(Settings { classes: Some(vec![2]), ..Settings::default() }).is_err()
    );
    assert!(detector.with_settings(Settings { score: f32::NAN, ..Settings::default() }).is_err());
}

#[test]
fn suppression_comes_before_clipping() {
    // Both cover the whole picture once clipped, but one has a quarter of the other's area.
    let mut raw = Array3::from_elem((7, 8, 12), -20.0);
    for (col, side) in [(5, 200.0f32), (6, 400.0)] {
        let size = (side / 16.0).ln();
        raw.slice_mut(s![..6, 4, col]).assign(&ndarray::arr1(&[0.0, 0.0, size, size, 9.0, 9.0]));
    }
    let detector = Detector::new(&spec(INPUT, ResizeMode::Stretch), Box::new(Fixed(vec![raw])));
    let found = detector.detect(scene(INPUT, &[])).unwrap();
    assert_eq!(
        found.iter().map(|found| found.rect).collect::<Vec<_>>(),
        [Rect::new(0.0, 0.0, 96.0, 64.0); 2]
    );

    let json = serde_json::to_value(&found).unwrap();
    assert_eq!((&json["width"], &json["detections"][0]["box"][3]), (&96.into(), &64.0.into()));
    assert_eq!(serde_json::from_value::<Detections>(json).unwrap(), found);
}

#[test]
fn a_backend_that_breaks_its_contract_is_an_error() {
    let spec = spec(INPUT, ResizeMode::Stretch);
    for outputs in [vec![], vec![Array3::zeros((6, 8, 12))]] {
        let found = Detector::new(&spec, Box::new(Fixed(outputs))).detect(scene(INPUT, &[]));
        assert!(matches!(found, Err(Error::Backend(_))));
    }
    let placement = gridsight_geometry::Placement::new(INPUT, INPUT, ResizeMode::Stretch);
    let detector = Detector::new(&spec, Box::new(Fixed(vec![Array3::zeros((7, 8, 12))])));
    let error =
        detector.detect_fitted(Array4::zeros((2, 64, 96, 3)).view(), &[placement; 2]).unwrap_err();
    assert_eq!(error.to_string(), "the backend failed: it answered 1 of 2 pictures");
}

#[test]
fn output_that_is_not_finite_is_an_error() {
    let raw = Array3::from_elem((7, 8, 12), f32::NAN);
    let detector = Detector::new(&spec(INPUT, ResizeMode::Stretch), Box::new(Fixed(vec![raw])));
    assert!(matches!(detector.detect(scene(INPUT, &[])), Err(Error::NotFinite)));
}

#[test]
fn an_unfit_spec_is_an_error_at_every_use() {
    let mut unnamed = spec(INPUT, ResizeMode::Stretch);
    unnamed.classes.pop();
    for spec in [unnamed, spec(ImageSize::square(0), ResizeMode::Letterbox)] {
        let detector = Detector::new(&spec, Box::new(Blobs::default()));
        assert!(matches!(detector.detect(scene(INPUT, &[])), Err(Error::Spec(_))));
        assert!(matches!(detector.with_settings(Settings::default()), Err(Error::Spec(_))));
    }
}

#[test]
fn detections_are_chosen_and_named_by_class() {
    let detector = detector(INPUT, ResizeMode::Stretch);
    let red = Rect::new(8.0, 8.0, 24.0, 24.0);
    let picture = scene(INPUT, &[(red, RED), (Rect::new(50.0, 30.0, 70.0, 50.0), GREEN)]);
    let green = detector.with_classes(["green"]).unwrap().detect(&picture).unwrap();
    assert_eq!(green.iter().map(|found| detector.class_name(found)).collect::<Vec<_>>(), ["green"]);
    let unknown = detector.with_classes(["Green"]).unwrap_err().to_string();
    assert_eq!(unknown, r#"the model has no class called "Green"; it has red, green"#);

    let mut all = detector.detect(&picture).unwrap();
    let collected: Detections = all.iter().filter(|found| found.class_id == 1).collect();
    assert_eq!(collected[..], green[..]);
    assert_eq!(collected[0].rect.clip(collected.size), green[0].rect);
    all.retain(|found| found.class_id == 1);
    assert_eq!(all, green);
}
