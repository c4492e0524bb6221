//! Each family's files are understood.

use gridsight_geometry::{Alignment, ImageSize, ResizeMode};
use gridsight_onnx::{ColorOrder, Family, Options, PixelScale};

use crate::answers::{Answer, onnx_files};
use crate::{detector, fixture, native};

#[test]
fn every_detector_finds_what_onnx_runtime_does() {
    for file in onnx_files(&fixture("detectors")) {
        let model = gridsight_onnx::open(&file, &Options::default()).unwrap().model;
        Answer::beside(&file).check(&model, &native(&model));
    }
}

#[test]
fn the_family_says_how_pictures_are_fitted_and_whether_boxes_are_suppressed() {
    let padded = |alignment| ResizeMode::Padded { value: 114, alignment };
    for (name, family, resize, needs_nms) in [
        ("yolox", Family::Yolox, padded(Alignment::TopLeft), true),
        ("picodet", Family::PicoDet, ResizeMode::Stretch, true),
        ("picodet-nms", Family::PicoDet, ResizeMode::Stretch, true),
        ("anchored-f16", Family::Ultralytics, padded(Alignment::Center), true),
        ("distances-free", Family::Ultralytics, padded(Alignment::Center), true),
        ("end-to-end", Family::Ultralytics, padded(Alignment::Center), false),
    ] {
        let import = detector(name);
        assert_eq!(import.conventions.family, family, "{name}");
        assert_eq!(import.model.spec().resize, resize, "{name}");
        assert_eq!(import.model.graph().needs_nms(), needs_nms, "{name}");
        assert_eq!(import.model.input(), ImageSize::new(96, 64), "{name}");
    }
}

#[test]
fn classes_are_named_by_a_file_or_the_metadata_and_a_guess_is_noted() {
    let named = detector("distances-free");
    assert_eq!(named.model.classes(), ["ant", "bee"]);
    assert!(matches!(&named.notes[..], [note] if note.contains("Ultralytics' way is assumed")));
    let unnamed = detector("yolox");
    assert_eq!(unnamed.model.classes(), ["0", "1"]);
    assert!(matches!(&unnamed.notes[..], [note] if note.contains("numbered")));

    let names = tempfile::NamedTempFile::new().unwrap();
    let options = Options { names: Some(names.path().into()), ..Options::default() };
    let open = || gridsight_onnx::open(fixture("detectors/distances-free.onnx"), &options);
    std::fs::write(&names, "cat\ndog\n").unwrap();
    assert_eq!(open().unwrap().model.classes(), ["cat", "dog"]);
    std::fs::write(&names, "cat\n").unwrap();
    assert!(open().unwrap_err().to_string().contains("has 2 classes, but 1 are named"));
}

#[test]
fn options_replace_the_familys_colours_and_scale() {
    let file = fixture("detectors/yolox.onnx");
    let options = Options { colors: Some(ColorOrder::Rgb), ..Options::default() };
    let model = gridsight_onnx::open(&file, &options).unwrap().model;
    // Told that the file takes RGB, it must be given BGR to find the same.
    let mut answer = Answer::beside(&file);
    for pixel in answer.picture.chunks_mut(3) {
        pixel.reverse();
    }
    answer.check(&model, &native(&model));

    let options = Options { scale: Some(PixelScale::Unit), ..Options::default() };
    let model = gridsight_onnx::open(&file, &options).unwrap().model;
    let plain = gridsight_model::Op::Input { mean: [0.0; 3], std: [1.0; 3] };
    assert_eq!(model.graph().nodes()[0].op, plain);
}
