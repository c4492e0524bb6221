//! ONNX detectors on each backend, against ONNX Runtime.

#[path = "../../onnx/tests/onnx/answers.rs"]
mod answers;

use std::path::{Path, PathBuf};
use std::process::Command;

use gridsight::{Device, Engine, ModelOptions, Precision, Runtime};
use gridsight_testing::{output_of, peer, reference};

use answers::{Answer, onnx_files};

const ENGINES: &[Engine] =
    if cfg!(feature = "torch") { &[Engine::Native, Engine::Torch] } else { &[Engine::Native] };

fn onnx_tests(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../onnx/tests").join(name)
}

fn script(name: &str) -> Command {
    let mut python = peer("python");
    python.arg(onnx_tests("references").join(name));
    python
}

/// Checks each file in `folder` against the answer beside it.
fn check_folder(folder: &Path) {
    for file in onnx_files(folder) {
        let model = gridsight::load_model(&file, &ModelOptions::default()).unwrap();
        let answer = Answer::beside(&file);
        for &backend in ENGINES {
            let runtime = Runtime { backend, device: Device::Cpu, precision: Precision::F32 };
            answer.check(&model, runtime.detector(&model).unwrap().backend());
        }
    }
}

#[test]
fn the_fixtures_agree() {
    check_folder(&onnx_tests("fixtures/detectors"));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn published_detectors_agree() {
    let folder = tempfile::tempdir().unwrap();
    let inputs = [reference("models/onnx"), reference("data/photos")];
    output_of(script("published.py").args(inputs).arg(folder.path()));
    check_folder(folder.path());
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn every_opset_exporter_and_simplifier_agrees() {
    let folder = tempfile::tempdir().unwrap();
    output_of(script("variants.py").arg(folder.path()));
    check_folder(folder.path());
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn ultralytics_detectors_agree_and_its_other_tasks_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    output_of(script("with_ultralytics.py").arg("export").arg(folder.path()));
    check_folder(folder.path());
    for file in onnx_files(&folder.path().join("refused")) {
        let message = gridsight::open(&file).unwrap_err().to_string();
        let task = format!("task is {:?}", file.file_stem().unwrap());
        assert!(message.contains("node \"/model.") && message.contains(&task), "{message}");
    }
}

#[cfg(feature = "evaluate")]
#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn published_detectors_keep_their_scores_with_no_options() {
    use gridsight::data::{Dataset, OpenOptions};

    let dataset = Dataset::open(reference("data/coco-val129"), &OpenOptions::default()).unwrap();
    let split = dataset.scoring_split(None).unwrap();
    // By ONNX Runtime and pycocotools, with each family's own preprocessing.
    for (name, expected) in [
        ("yolox_nano", 0.3058),
        ("picodet_s_416", 0.3557),
        ("yolov5n", 0.3137),
        ("yolov8n", 0.3866),
        ("yolo11n", 0.3136),
        ("yolo26n", 0.4227),
    ] {
        let detector = gridsight::open(reference(&format!("models/onnx/{name}.onnx"))).unwrap();
        let evaluation = gridsight::evaluate(&detector, &dataset, split).unwrap();
        let ap = evaluation.evaluator.coco().ap.unwrap();
        assert!(ap >= expected - 0.005, "{name}: AP {ap}, where ONNX Runtime has {expected}");
    }
}
