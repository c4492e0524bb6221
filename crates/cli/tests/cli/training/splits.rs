//! Which pictures a run learns from and is scored on.

use std::fs;

use gridsight::model::Spec;

use super::workshop::Workshop;

const TRAIN: &str = "--model tiny.toml --device cpu";

/// The AP that `metrics.csv` has for the last epoch of `run`.
fn last_ap(workshop: &Workshop, run: &str) -> f32 {
    #[derive(serde::Deserialize)]
    struct Row {
        #[serde(rename = "AP")]
        ap: Option<f32>,
    }
    let mut table = csv::Reader::from_path(workshop.path(run).join("metrics.csv")).unwrap();
    table.deserialize::<Row>().last().unwrap().unwrap().ap.unwrap()
}

#[test]
fn eval_scores_what_training_held_out_and_gives_the_same_figure() {
    let workshop = Workshop::released();
    workshop.succeed(
        "generate flat --train 60 --val 0 --test 0 --size 100x70 --classes 2 --background 0",
    );
    workshop.succeed(&format!("train flat {TRAIN} --size 48 --epochs 30 --out run"));
    fs::rename(workshop.path("flat"), workshop.path("moved")).unwrap();

    let scored = "run/last.safetensors moved --device cpu";
    assert_eq!(workshop.score(scored, "images"), 12.0);
    let ap = workshop.score(scored, "AP");
    assert!(ap > 0.0 && ap as f32 == last_ap(&workshop, "run"), "{ap}");
    assert!(workshop.fail("eval model.safetensors moved", 0).contains("does not say which"));
}

#[test]
fn a_missing_validation_picture_counts_as_missed_in_training_as_in_eval() {
    let workshop = Workshop::released();
    fs::remove_file(workshop.path("data/images/val/000070.jpg")).unwrap();
    workshop.succeed("train data --model model.safetensors --device cpu --epochs 1 --out run");
    let eval = "eval run/last.safetensors data --device cpu --json";
    let printed = workshop.command(eval).output().unwrap().stdout;
    let scores: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    assert_eq!(scores["images"], 16);
    assert_eq!(scores["AP"].as_f64().unwrap() as f32, last_ap(&workshop, "run"));
}

#[test]
fn several_datasets_train_as_one_with_their_classes_joined() {
    let workshop = Workshop::released();
    workshop.succeed("generate more --train 16 --val 4 --test 0 --size 48 --classes 2 --seed 1");
    let known = Spec::open(workshop.path("model.safetensors")).unwrap().classes;
    let yaml = format!("train: images/train\nval: images/val\nnames: [new, {}]\n", known[0]);
    fs::write(workshop.path("more/data.yaml"), yaml).unwrap();

    workshop.succeed(&format!("train data more {TRAIN} --epochs 1 --out run"));
    let classes = Spec::open(workshop.path("run/best.safetensors")).unwrap().classes;
    assert_eq!(classes, [&known[0], &known[1], "new"]);
    let message = workshop.fail("train data --device cpu --out run --resume", 1);
    assert!(message.contains("the training set was 80 pictures"), "{message}");
}

#[test]
fn trainval_is_trained_on_and_a_resumed_run_remembers_that() {
    let workshop = Workshop::released();
    workshop.succeed("generate three --train 16 --val 8 --test 5 --size 48 --classes 2");
    let splits = "--train-split trainval --val-split test";
    workshop.succeed(&format!("train three {TRAIN} {splits} --epochs 1 --out run"));
    workshop.succeed("train three --device cpu --out run --resume");
    let message =
        workshop.fail("train three --device cpu --out run --resume --train-split train", 1);
    assert!(message.contains("the training set was 24 pictures"), "{message}");

    // The val split was learned, so the default is the split that validated.
    assert_eq!(workshop.score("run/best.safetensors three", "images"), 5.0);
    assert!(workshop.fail("eval run/best.safetensors three --split val", 0).contains("too high"));
}
