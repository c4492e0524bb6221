//! Exports compute in ONNX Runtime what their models do here, and can be imported again.

use std::fs;

use gridsight_model::Role;
use gridsight_onnx::{Options, Outputs, encode, from_bytes};

use crate::answers::{Answer, onnx_files};
use crate::{detector, fixture, native};

#[test]
fn onnx_runtime_found_the_models_boxes_with_these_very_exports() {
    for (name, outputs) in [
        ("yolox", Outputs::Ultralytics),
        ("picodet", Outputs::Decoded),
        ("anchored-f16", Outputs::Decoded),
        ("distances-free", Outputs::Decoded),
    ] {
        let model = detector(name).model;
        let path = fixture(&format!("exports/{name}.json"));
        let saved: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let crc32 = crc32fast::hash(&encode(&model, outputs).unwrap());
        assert_eq!(
            saved["crc32"], crc32,
            "{name}'s export has changed; run `cargo xtask fixtures`"
        );
        Answer::beside(&path).check(&model, &native(&model));
    }
}

#[test]
fn an_import_survives_each_kind_of_export() {
    for file in onnx_files(&fixture("detectors")) {
        let model = gridsight_onnx::open(&file, &Options::default()).unwrap().model;
        for outputs in [Outputs::Decoded, Outputs::Raw, Outputs::Ultralytics] {
            let again = from_bytes(encode(&model, outputs).unwrap(), &Options::default()).unwrap();
            assert_eq!(again.notes, [""; 0]);
            assert_eq!(again.model.classes(), model.classes());
            assert_eq!(again.model.spec().resize, model.spec().resize);
            assert_eq!(again.model.graph().needs_nms(), model.graph().needs_nms());
            Answer::beside(&file).check(&again.model, &native(&again.model));
        }
    }
}

#[test]
fn a_weight_with_a_flipped_exponent_is_not_exported() {
    let (spec, mut weights) = detector("yolox").model.into_parts();
    let layer = spec.graph.nodes()[1].name.clone();
    let mut kernel = weights.remove(&layer, Role::Weight).unwrap();
    kernel[[0, 0, 0, 0]] = 3e38;
    weights.insert(&layer, Role::Weight, kernel);
    let model = gridsight_model::Model::new(spec, weights).unwrap();
    let message = encode(&model, Outputs::Decoded).unwrap_err().to_string();
    assert!(message.contains(&layer) && message.contains("corrupt"), "{message}");
}
