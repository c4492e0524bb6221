//! `anchors` and `explain`, on a dataset whose answers are known.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use gridsight::ImageSize;
use gridsight::geometry::Size;
use gridsight::image::Picture;
use gridsight::model::{Architecture, Model};
use tempfile::TempDir;

/// A folder holding `data`, whose two 128×96 pictures have the same three boxes: 32×24 twice in
/// nearly one place, and 64×48.
fn workspace() -> TempDir {
    let folder = TempDir::new().unwrap();
    let labels = "0 0.27 0.3 0.25 0.25\n1 0.28 0.31 0.25 0.25\n0 0.7 0.7 0.5 0.5\n";
    for (split, name) in [("train", "one"), ("val", "two")] {
        let path = |kind: &str, ending: &str| {
            folder.path().join(format!("data/{kind}/{split}/{name}.{ending}"))
        };
        Picture::filled(ImageSize::new(128, 96), [90, 120, 150])
            .save(path("images", "png"))
            .unwrap();
        gridsight::files::write(&path("labels", "txt"), labels).unwrap();
    }
    let yaml = "train: images/train\nval: images/val\nnames: [ant, bee]\n";
    fs::write(folder.path().join("data/data.yaml"), yaml).unwrap();
    folder
}

/// Runs a command line that must end with `status`, and gives its results or else its error.
fn run(folder: impl AsRef<Path>, line: &str, status: i32) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gridsight"));
    let output = command
        .current_dir(folder)
        .args(line.split(' '))
        .assert()
        .code(status)
        .get_output()
        .clone();
    String::from_utf8(if status == 0 { output.stdout } else { output.stderr }).unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn anchors_are_the_boxes_at_the_input_size() {
    let folder = workspace();
    let text = run(&folder, "anchors data --count 2 --size 256", 0);
    assert_says(&text, &["[[64.0, 48.0], [128.0, 96.0]]", "Mean IoU   1.000", "0.0% have"]);

    let json = run(&folder, "anchors data --count 1 --json", 0);
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let near = |key: &str, expected: f64| (json[key].as_f64().unwrap() - expected).abs() < 1e-4;
    assert!(near("boxes", 3.0) && near("mean_iou", 0.75) && near("unfitted", 1.0 / 3.0), "{json}");
    run(&folder, "anchors data --count 0", 2);
}

#[test]
fn explain_names_the_lost_truth_and_keeps_earlier_pictures() {
    let folder = workspace();
    let v3 = run(&folder, "explain data one --model nano-v3 --assignment best-anchor", 0);
    assert_says(
        &v3,
        &[
            "truth 1: bee, 32.0×24.0",
            "32×24: IoU 1.000, learns it",
            "slot went to truth 1",
            "lost: 1",
        ],
    );
    let v1 = run(&folder, "explain data data/images/train/one.png --model nano-v1", 0);
    assert_says(
        &v1,
        &[
            "7 rows, 7 columns",
            "row 2, column 1",
            "x 0.890, y 0.100",
            "√w 0.500",
            "cell went to truth 0",
        ],
    );
    assert_says(&run(&folder, "explain data two.png --out two.jpg", 0), &["lost: 0"]);

    for name in ["explain-one.png", "explain-one-2.png", "two.jpg"] {
        Picture::open(folder.path().join(name)).unwrap();
    }
}

#[test]
fn explain_shows_a_trained_models_predictions() {
    let folder = workspace();
    let anchors: Vec<_> = (0..9).map(|nth| Size::new(28.0 + nth as f32, 24.0)).collect();
    for (name, anchors) in [("v3", Some(&anchors[..])), ("v1", None)] {
        let architecture = Architecture::named(&format!("nano-{name}")).unwrap();
        let input = if anchors.is_some() { ImageSize::new(128, 96) } else { architecture.input() };
        let model =
            Model::seeded(architecture.spec(vec!["thing".into()], input, anchors).unwrap(), 0);
        model.unwrap().save(folder.path().join(format!("{name}.safetensors"))).unwrap();
    }
    let ignored = |iou: &str| -> usize {
        let text =
            run(&folder, &format!("explain data one --model v3.safetensors --ignore-iou {iou}"), 0);
        text.rsplit_once("ignored predictions: ").unwrap().1.trim().parse().unwrap()
    };
    assert!(ignored("1") == 0 && ignored("0.3") > 0);
    assert_eq!(
        run(&folder, "explain data one --model v1.safetensors", 0).matches("responsible").count(),
        2
    );
}

#[test]
fn explain_follows_the_loss_that_a_model_was_trained_with_and_names_boxes_that_are_too_large() {
    let folder = workspace();
    let nano = Architecture::named("nano").unwrap();
    let anchors = [4.0, 5.0, 6.0].map(|side| Size::new(side, side));
    let spec = nano.spec(vec!["thing".into()], ImageSize::new(128, 96), Some(&anchors)).unwrap();
    let model = Model::seeded(spec, 0).unwrap();
    let model = model.with_origin([gridsight::recipe::LossSettings::V4.origin_entry()].into());
    model.save(folder.path().join("small.safetensors")).unwrap();
    let said = run(&folder, "explain data one --model small.safetensors", 0);
    assert_says(&said, &["above IoU 0.213", "lost: too large for every anchor"]);
    assert!(!said.contains("lost: 0"), "{said}");
}

#[test]
fn explain_shows_the_cells_that_an_anchor_free_head_learns_from() {
    let folder = workspace();
    let said = run(&folder, "explain data one --model nano-anchor-free", 0);
    assert_says(&said, &["already predict a truth best", "learns it", "label: left"]);
    let line = "explain data one --model nano-anchor-free --assignment neighbours";
    assert_says(&run(&folder, line, 2), &["for a head with anchors"]);
}

#[test]
fn explain_refuses_with_the_cause() {
    let folder = workspace();
    assert_says(
        &run(&folder, "explain data three", 1),
        &["three is not one of the pictures", "one.png"],
    );
    assert_says(&run(&folder, "explain data one --truth 3", 2), &["no truth 3"]);
    assert_says(&run(&folder, "explain data one --model nanno", 1), &["nanno"]);
    for out in ["train/one.png", "val/two.png"] {
        let line = format!("explain data one --out data/images/{out}");
        assert_says(&run(&folder, &line, 1), &["among the dataset's pictures"]);
    }
}
