//! ONNX exports pass the checker, and ONNX Runtime finds gridsight's boxes in them.

use std::collections::HashSet;

use gridsight::image::{Input, Picture};
use gridsight::model::{Architecture, Spec};
use gridsight_testing::{output_of, peer, reference};

use super::found::{Agreement, Found, detect};
use super::specimens::{everything, lively, picture, small};
use super::{BACKENDS, gridsight, script};

fn agrees_with_onnx_runtime(what: &str, spec: Spec) {
    const SCORE: f32 = 0.02;
    let folder = tempfile::tempdir().unwrap();
    let size = spec.input;
    let model = folder.path().join("net.safetensors");
    let export = folder.path().join("net.onnx");
    lively(spec, 1.0).save(&model).unwrap();
    output_of(gridsight("export").arg(&model).args(["--to", "onnx", "--out"]).arg(&export));
    let pictures = [0, 1, 2].map(|seed| picture(folder.path(), size, seed));
    let printed =
        output_of(script("onnx_boxes.py").arg(export).arg(SCORE.to_string()).args(&pictures));
    let theirs: [Vec<Found>; 4] = serde_json::from_str(&printed).unwrap();
    for backend in BACKENDS {
        let ours = detect(&model, &pictures, backend, SCORE, 1.0);
        for (picture, theirs) in [0, 1, 2, 0].into_iter().zip(&theirs) {
            let agreement = Agreement { size, score: SCORE, pixels: 0.05 };
            agreement.check(&format!("{what} on {backend}"), &ours[picture], theirs);
        }
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn every_op_activation_and_coding_agrees() {
    agrees_with_onnx_runtime("everything", everything());
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn every_head_and_backbone_agrees() {
    let heads = ["nano", "nano-v1", "nano-v2", "nano-v3", "nano-v4"];
    let backbones = ["mobilenetv3-small", "resnet18", "resnet50", "yolov3-tiny", "yolov4-tiny"];
    for name in heads.into_iter().chain(backbones) {
        agrees_with_onnx_runtime(name, small(&Architecture::named(name).unwrap()));
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn a_raw_export_has_the_heads_and_says_how_to_use_them() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("net.safetensors");
    lively(small(&Architecture::named("nano-v2").unwrap()), 1.0).save(&model).unwrap();
    output_of(gridsight("export").arg(&model).args(["--to", "onnx", "--raw"]));
    let program = "import json, sys, onnx, onnxruntime
onnx.checker.check_model(sys.argv[1], full_check=True)
session = onnxruntime.InferenceSession(sys.argv[1])
notes = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
[head] = session.get_outputs()
print(head.name, head.shape, notes['classes'][2], notes['preprocessing']['padding'])
print(len(notes['heads'][0]['layout']['anchors']), notes['preprocessing']['resize'])";
    let printed = output_of(peer("python").args(["-c", program]).arg(model.with_extension("onnx")));
    let padding = gridsight::geometry::DEFAULT_PADDING;
    assert_eq!(printed, format!("head0 ['batch', 40, 3, 5] cicada {padding}\n5 letterbox\n"));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn ultralytics_package_finds_the_same_boxes_in_its_layout() {
    let folder = tempfile::tempdir().unwrap();
    let model = reference("models/yolo-fastest/yolo-fastest-1.1-xl.cfg");
    let export = folder.path().join("net.onnx");
    output_of(
        gridsight("export").arg(&model).args(["--layout", "ultralytics", "--out"]).arg(&export),
    );
    // At the input's own size, so that both programs give the network the same pixels.
    let spec = gridsight::load_spec(&model, &Default::default()).unwrap();
    let mut pixels = vec![0; 3 * spec.input.pixels()];
    let photo = reference("data/photos/kite.jpg");
    Input::from(&photo).fit(spec.input, spec.resize, &mut pixels).unwrap();
    let picture = folder.path().join("picture.png");
    Picture::from_raw(spec.input, pixels).unwrap().save(&picture).unwrap();

    let mut ultralytics = script("../../../onnx/tests/references/with_ultralytics.py");
    let printed = output_of(ultralytics.arg("predict").args([&export, &picture]).arg("0.05"));
    let (names, theirs): (Vec<String>, Vec<Found>) = serde_json::from_str(&printed).unwrap();
    assert_eq!(names, spec.classes);
    // Ultralytics lists a box only under its best class.
    let mut ours = detect(&model, &[&picture], "native", 0.05, 1.0).remove(0);
    let mut seen = HashSet::new();
    ours.retain(|found| seen.insert([found.2, found.3, found.4, found.5].map(f32::to_bits)));
    Agreement { size: spec.input, score: 0.05, pixels: 0.05 }.check("ultralytics", &ours, &theirs);
}
