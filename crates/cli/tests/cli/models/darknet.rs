//! Darknet models give Darknet's answers, and OpenCV DNN reads what `export` writes.

use std::fs;
use std::path::Path;

use gridsight::darknet::{open_spec, parse_cfg};
use gridsight::image::Picture;
use gridsight::model::{Architecture, Model};
use gridsight::{ImageSize, Runtime, Settings};
use gridsight_testing::{output_of, reference};

use super::found::{Agreement, Found, detect};
use super::specimens::{lively, picture, small};
use super::{BACKENDS, gridsight, script};

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn golden_networks_give_darknets_own_boxes() {
    for version in ["v1", "v2", "v3", "v4"] {
        let file = |ending: &str| reference(&format!("golden/darknet/{version}.{ending}"));
        let mut rows = csv::Reader::from_path(file("expected.csv")).unwrap();
        let mut expected = Vec::new();
        for row in rows.deserialize::<Vec<f32>>().map(Result::unwrap) {
            let x = row[0];
            let y = row[1];
            let w = row[2] / 2.0;
            let h = row[3] / 2.0;
            let scores = row[5..].iter().enumerate();
            expected
                .extend(scores.map(|(id, &score)| Found(id, score, x - w, y - h, x + w, y + h)));
        }
        let size = Picture::open(file("png")).unwrap().size();
        for backend in BACKENDS {
            let found = &detect(&file("cfg"), &[file("png")], backend, 0.0, 1.0)[0];
            assert_eq!(found.len(), expected.len(), "{version} on {backend}");
            let agreement = Agreement { size, score: 0.0, pixels: 0.02 };
            agreement.check(&format!("{version} on {backend}"), found, &expected);
        }
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn every_official_cfg_loads_and_runs() {
    let files = fs::read_dir(reference("models/cfg")).unwrap().map(|entry| entry.unwrap().path());
    let cfgs =
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "cfg")));
    assert!(cfgs.len() >= 14);
    let everything =
        Settings { score: 0.0, iou: 1.0, max_detections: usize::MAX, ..Settings::default() };
    for cfg in cfgs {
        let mut spec = open_spec(&cfg, None).unwrap();
        if !spec.graph.has_fixed_input() {
            spec = spec.with_input(ImageSize::new(96, 64)).unwrap();
        }
        let levels = spec.graph.levels(spec.input).unwrap();
        let boxes: usize =
            levels.iter().map(|l| l.grid.rows * l.grid.cols * l.head.boxes_per_cell()).sum();
        let model = Model::seeded(spec, 0).unwrap();
        for backend in BACKENDS {
            let runtime = Runtime { backend: backend.parse().unwrap(), ..Runtime::default() };
            let detector =
                runtime.detector(&model).unwrap().with_settings(everything.clone()).unwrap();
            let found = detector.detect(Picture::filled(model.input(), [200, 90, 30])).unwrap();
            assert_eq!(found.len(), boxes * model.classes().len(), "{}", cfg.display());
        }
    }
}

/// Compares gridsight on `model` with OpenCV on `cfg` and the weights beside it.
fn agrees_with_opencv(what: &str, model: &Path, cfg: &Path, size: ImageSize, score: f32) {
    let picture = picture(cfg.parent().unwrap(), size, 0);
    let mut opencv = script("opencv_boxes.py");
    opencv.args([cfg, &cfg.with_extension("weights"), &picture]).arg(score.to_string());
    let theirs: Vec<Found> = serde_json::from_str(&output_of(&mut opencv)).unwrap();
    // OpenCV always suppresses within a region head, and by default not within a yolo head.
    let iou = if fs::read_to_string(cfg).unwrap().contains("[region]") { 0.4 } else { 1.0 };
    for backend in BACKENDS {
        let ours = &detect(model, &[&picture], backend, score, iou)[0];
        Agreement { size, score, pixels: 0.05 }.check(
            &format!("{what} on {backend}"),
            ours,
            &theirs,
        );
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn full_size_yolov3_and_v4_agree_with_opencv() {
    for name in ["yolov3", "yolov4"] {
        let text = fs::read_to_string(reference(&format!("models/cfg/{name}.cfg"))).unwrap();
        let text = text.replace("=608", "=416");
        let folder = tempfile::tempdir().unwrap();
        let model = lively(parse_cfg(&text).unwrap().spec().clone(), 1.0);
        // The export is there for its weights: both programs read the official cfg.
        let cfg = folder.path().join("net.cfg");
        gridsight::darknet::export(&model, &cfg).unwrap();
        fs::write(&cfg, text).unwrap();
        agrees_with_opencv(name, &cfg, &cfg, model.input(), 0.45);
    }
}

fn export_agrees_with_opencv(what: &str, model: &Path, score: f32) {
    output_of(gridsight("export").arg(model).args(["--to", "darknet"]));
    let size = gridsight::model::Spec::open(model).unwrap().input;
    agrees_with_opencv(what, model, &model.with_extension("cfg"), size, score);
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn opencv_finds_the_same_boxes_in_exports_of_each_backbone_and_head() {
    for name in [
        "nano",
        "nano-v2",
        "nano-v3",
        "nano-v4",
        "mobilenetv3-small",
        "resnet18",
        "resnet50",
        "yolov4-tiny",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("net.safetensors");
        lively(small(&Architecture::named(name).unwrap()), 1e-4).save(&path).unwrap();
        export_agrees_with_opencv(name, &path, 0.1);
    }
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn opencv_finds_the_same_boxes_with_a_model_trained_here() {
    let folder = tempfile::tempdir().unwrap();
    let run = |subcommand, flags: &str| {
        output_of(gridsight(subcommand).args(flags.split(' ')).current_dir(&folder))
    };
    run("generate", "data --train 64 --val 8 --test 0 --size 96x64 --classes 2");
    run("train", "data --model mobilenetv3-small --from-scratch --size 96x64 --epochs 4 --out run");
    export_agrees_with_opencv(
        "a trained model",
        &folder.path().join("run/last.safetensors"),
        0.002,
    );
}

/// OpenCV has no YOLOv1 head, so this goes by gridsight's own import, as the golden v1 does.
#[test]
fn exported_v1_heads_find_the_same_boxes() {
    let dense =
        "backbone = 'nano'\nsize = 96\nhead = { kind = 'cellwise', hidden = [32], dropout = 0.5 }";
    for architecture in [Architecture::named("nano-v1"), Architecture::parse(dense)] {
        let model = lively(small(&architecture.unwrap()), 1e-4);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("net.safetensors");
        model.save(&path).unwrap();
        output_of(gridsight("export").arg(&path).args(["--to", "darknet"]));
        let pictures = [picture(folder.path(), model.input(), 0)];
        let [before, after] = [path.clone(), path.with_extension("cfg")]
            .map(|file| detect(&file, &pictures, "native", 0.0, 1.0));
        Agreement { size: model.input(), score: 0.0, pixels: 0.02 }
            .check("v1", &after[0], &before[0]);
    }
}
