//! Starting from a published or imported detector, as `train` does by default.

use std::fs;

use gridsight::model::Model;

use super::ranks::{run_pair, start_pair};
use super::workshop::{Workshop, message_of, signal};

const SCENES: &str = "--test 0 --size 64 --objects 1 2 --object-size 16 36";

/// A workshop whose `yolox-nano` is a small anchor-free model of our own, trained for `epochs`.
fn with_stand_in(data: &str, epochs: usize) -> Workshop {
    let workshop = Workshop::new(data);
    workshop.succeed(&format!("train data --model nano-anchor-free --epochs {epochs} --out first"));
    fs::create_dir(workshop.path("models")).unwrap();
    workshop.succeed("export first/best.safetensors --to onnx --out models/yolox_nano.onnx");
    workshop
}

#[test]
fn an_anchor_free_head_learns_and_fine_tuning_its_export_keeps_that_and_its_licence() {
    let workshop = with_stand_in(&format!("--train 160 --val 80 --classes 3 {SCENES}"), 30);
    let before = workshop.score("first/best.safetensors data", "AP");
    assert!(before > 0.6, "{before}");

    workshop.succeed("train data --epochs 1 --out tuned");
    workshop.succeed("train data --model tuned/last.safetensors --epochs 1 --out again");
    workshop.succeed("export again/last.safetensors --to onnx --out again.onnx");
    for model in ["tuned/last.safetensors", "again/last.safetensors", "again.onnx"] {
        let after = workshop.score(&format!("{model} data"), "AP");
        assert!(after >= before - 0.02, "{model}: {after} after {before}");
    }
    let refusal = workshop.fail("export again/last.safetensors --to darknet --out again.cfg", 1);
    assert!(refusal.contains("--model mobilenetv3-small"), "{refusal}");
    let exported = gridsight::load_model(workshop.path("again.onnx"), &Default::default()).unwrap();
    assert_eq!(exported.origin()["license"], "Apache-2.0");
    assert!(workshop.succeed("info again/last.safetensors").contains("based on    yolox-nano"));
    let again = Model::open(workshop.path("again/last.safetensors")).unwrap();
    let origin = again.origin();
    assert_eq!([&origin["base_model"], &origin["license"]], ["yolox-nano", "Apache-2.0"]);
    assert!(origin["training.recipe"].contains("model = \"last.safetensors\""), "{origin:?}");
}

#[test]
fn two_ranks_start_from_the_default_and_resume_to_the_same_bits() {
    let workshop = with_stand_in(&format!("--train 100 --val 5 --classes 2 {SCENES}"), 1);
    let train = "train data --device cpu --epochs 3 --batch 4 --set freeze_statistics=false";
    run_pair(&workshop, &format!("{train} --out whole"));

    let mut pair = start_pair(&workshop, &format!("{train} --out broken"));
    workshop.wait_for("broken/last.safetensors", &mut pair[0]);
    signal(&pair[1], "TERM");
    for child in pair {
        message_of(&child.wait_with_output().unwrap(), 1);
    }
    fs::remove_dir_all(workshop.path("models")).unwrap();
    run_pair(&workshop, "train data --device cpu --out broken --resume");
    assert!(workshop.read("whole/last.safetensors") == workshop.read("broken/last.safetensors"));
}

#[test]
fn a_model_that_is_named_is_never_replaced_and_from_scratch_downloads_nothing() {
    let workshop = Workshop::tiny();
    let message = workshop.fail("train data --model yolox-nano --epochs 1", 1);
    assert!(message.contains("GRIDSIGHT_MODELS"), "{message}");
    let message = workshop.fail("train data --from-scratch --epochs 1", 0);
    assert!(message.contains("random weights") && !message.contains("yolox"), "{message}");
}

#[test]
#[ignore = "downloads a backbone; runs with the tests that need GRIDSIGHT_REFERENCE"]
fn without_the_default_detector_a_run_starts_from_imagenet_and_says_so_twice() {
    let workshop = Workshop::tiny();
    // This host takes the connection, and then never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}", silent.local_addr().unwrap());
    let output =
        workshop.command("train data --epochs 1").env("GRIDSIGHT_MIRROR", mirror).output().unwrap();
    let message = message_of(&output, 0);
    assert!(message.contains("yolox-nano cannot be had") && message.contains("the backbone timm/"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("an ImageNet backbone"));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn every_real_export_fine_tunes() {
    let workshop = Workshop::tiny();
    workshop.link("models", "models/onnx");
    workshop.link("dogs", "data/suite/thermal-dogs");
    for name in ["yolox_nano", "picodet_s_416", "yolov5n", "yolov8n", "yolo11n", "yolo26n"] {
        workshop.succeed(&format!(
            "train dogs --model models/{name}.onnx --size 128 --epochs 5 --out {name}"
        ));
        let ap50 = workshop.score(&format!("{name}/last.safetensors dogs"), "AP50");
        assert!(ap50 > 0.6, "{name}: {ap50}");
    }
}
