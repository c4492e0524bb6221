//! A model that is exported to ONNX and imported again finds the same boxes.

use std::path::Path;

use gridsight::image::Picture;
use gridsight::model::{Architecture, Model, Spec};
use gridsight::onnx::{self, Options, Outputs};
use gridsight::{Engine, Precision, Runtime, Settings};
use gridsight_testing::{output_of, peer};

use super::found::{Agreement, Found};
use super::specimens::{everything, lively, picture, small};

const SCORE: f32 = 0.02;
const LAYOUTS: [Outputs; 3] = [Outputs::Decoded, Outputs::Raw, Outputs::Ultralytics];
/// Larger networks take seconds each in an unoptimised build.
const QUICK_PARAMETERS: usize = 3_000_000;

fn boxes(model: &Model, picture: &Path) -> Vec<Found> {
    let runtime =
        Runtime { backend: Engine::Native, precision: Precision::F32, ..Default::default() };
    let settings =
        Settings { score: SCORE, iou: 1.0, max_detections: usize::MAX, ..Settings::default() };
    let detector = runtime.detector(model).unwrap().with_settings(settings).unwrap();
    detector.detect(Picture::open(picture).unwrap()).unwrap().iter().map(Found::from).collect()
}

/// Compares `model` with each of the ONNX files at `paths`.
fn check_imports(what: &str, model: &Model, paths: &[impl AsRef<Path>]) {
    let folder = tempfile::tempdir().unwrap();
    let picture = picture(folder.path(), model.input(), 0);
    let expected = boxes(model, &picture);
    for path in paths {
        let again = onnx::open(path, &Options::default());
        let again = again.unwrap_or_else(|error| panic!("{what}: {error}")).model;
        assert_eq!(Spec { graph: model.graph().clone(), ..again.spec().clone() }, *model.spec());
        let agreement = Agreement { size: model.input(), score: SCORE, pixels: 0.05 };
        let case = format!("{what} as {}", path.as_ref().display());
        agreement.check(&case, &boxes(&again, &picture), &expected);
    }
}

/// Exports in each of `layouts`, and lets `change` rewrite the files before they are imported.
fn round_trip(what: &str, spec: Spec, layouts: &[Outputs], change: impl Fn(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    let model = lively(spec, 1.0);
    let mut paths = Vec::new();
    for &outputs in layouts {
        let path = folder.path().join(format!("{outputs:?}.onnx"));
        onnx::export(&model, &path, outputs).unwrap();
        paths.push(path);
    }
    change(folder.path());
    check_imports(what, &model, &paths);
}

/// The built-in architectures whose number of parameters passes `is_wanted`.
fn architectures(is_wanted: impl Fn(usize) -> bool) -> Vec<(String, Spec)> {
    let mut wanted = Vec::new();
    for name in Architecture::names() {
        let spec = small(&Architecture::named(&name).unwrap());
        if is_wanted(spec.graph.parameter_count(spec.input).unwrap()) {
            wanted.push((name.to_string(), spec));
        }
    }
    assert!(!wanted.is_empty());
    wanted
}

#[test]
fn every_op_head_and_small_architecture_survives_each_layout() {
    round_trip("everything", everything(), &LAYOUTS, |_| {});
    for (name, spec) in architectures(|parameters| parameters <= QUICK_PARAMETERS) {
        round_trip(&name, spec, &LAYOUTS, |_| {});
    }
}

#[test]
#[ignore = "takes a minute"]
fn every_large_architecture_survives() {
    for (name, spec) in architectures(|parameters| parameters > QUICK_PARAMETERS) {
        round_trip(&name, spec, &[Outputs::Decoded], |_| {});
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn simplified_exports_survive() {
    let program = "import pathlib, sys, onnxslim
for path in pathlib.Path(sys.argv[1]).glob('*.onnx'):
    onnxslim.slim(str(path), str(path))";
    let simplify =
        |folder: &Path| drop(output_of(peer("python").args(["-c", program]).arg(folder)));
    round_trip("everything", everything(), &LAYOUTS, simplify);
    for name in ["nano-v1", "nano-v2", "mobilenetv3-small-v4"] {
        round_trip(name, small(&Architecture::named(name).unwrap()), &LAYOUTS, simplify);
    }
}

#[test]
fn an_export_of_the_first_release_finds_its_models_boxes() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli");
    let model = Model::open(tests.join("training/released/model.safetensors")).unwrap();
    // `gridsight export model.safetensors --to onnx`, by the commit that made that model.
    check_imports("released", &model, &[tests.join("models/released.onnx")]);
}
