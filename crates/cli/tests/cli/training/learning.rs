//! Runs that are long enough to learn something.

use super::workshop::Workshop;

fn learns(version: &str) {
    let workshop = Workshop::new(
        "--train 600 --val 40 --test 100 --size 128 --classes 3 --objects 1 2 --object-size 28 64",
    );
    workshop.succeed(&format!(
        "train data --model nano-{version} --recipe {version} --epochs 25 --out run"
    ));
    let ap50 = workshop.score("run/best.safetensors data --split test", "AP50");
    assert!(ap50 >= 0.8, "{ap50}");
}

#[test]
#[ignore = "slow; runs with the tests that need GRIDSIGHT_REFERENCE"]
fn a_v1_head_learns() {
    learns("v1");
}

#[test]
#[ignore = "slow; runs with the tests that need GRIDSIGHT_REFERENCE"]
fn a_v2_head_learns() {
    learns("v2");
}

#[test]
#[ignore = "slow; runs with the tests that need GRIDSIGHT_REFERENCE"]
fn a_v3_head_learns() {
    learns("v3");
}

#[test]
#[ignore = "slow; runs with the tests that need GRIDSIGHT_REFERENCE"]
fn a_v4_head_learns() {
    learns("v4");
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn the_defaults_learn_blood_cells_and_accept_the_insects() {
    let workshop = Workshop::tiny();
    workshop.link("bccd", "data/bccd");
    workshop.link("insects", "data/insects-sample");
    workshop.link("models", "models/onnx");
    workshop.succeed("train insects --epochs 2");
    workshop.succeed("train bccd --epochs 8 --size 320x256 --out run");
    let ap50 = workshop.score("run/best.safetensors bccd --split test", "AP50");
    assert!(ap50 >= 0.8, "{ap50}");

    workshop.succeed("train bccd --model run/best.safetensors --epochs 1 --out tuned");
    let before = workshop.score("run/best.safetensors bccd", "AP");
    let after = workshop.score("tuned/last.safetensors bccd", "AP");
    assert!(after >= before - 0.02, "{after} after {before}");
}
