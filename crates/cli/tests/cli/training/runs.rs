//! A run's files, and how it survives being stopped.

use std::fs;
use std::process::Command;
use std::time::Duration;

use super::workshop::{Workshop, message_of, signal};

const TRAIN: &str = "train data --model nano --device cpu";

#[test]
fn a_run_leaves_its_files_and_never_overwrites_another() {
    let workshop = Workshop::tiny();
    for _ in 0..2 {
        assert!(workshop.succeed(&format!("{TRAIN} --epochs 2")).contains("best.safetensors"));
    }
    for name in ["best.safetensors", "last.safetensors"] {
        assert_eq!(
            workshop.read(&format!("runs/train-1/{name}")),
            workshop.read(&format!("runs/train-2/{name}"))
        );
    }
    let metrics = String::from_utf8(workshop.read("runs/train-1/metrics.csv")).unwrap();
    assert!(metrics.starts_with("epoch,") && metrics.lines().count() == 3, "{metrics}");
    assert!(workshop.path("runs/train-1/report.html").exists());
    assert!(
        workshop.fail(&format!("{TRAIN} --epochs 1 --out runs/train-1"), 1).contains("--resume")
    );

    workshop.succeed("train data --device cpu --recipe runs/train-1/recipe.toml --out again");
    assert_eq!(
        workshop.read("again/last.safetensors"),
        workshop.read("runs/train-1/last.safetensors")
    );
}

#[test]
fn from_inside_the_dataset_the_run_goes_beside_it() {
    let workshop = Workshop::tiny();
    let mut command = workshop.command("train . --model nano --epochs 1");
    assert!(command.current_dir(workshop.path("data")).status().unwrap().success());
    assert!(
        workshop.path("runs/train-1/best.safetensors").exists()
            && !workshop.path("data/runs").exists()
    );
}

#[test]
fn a_run_that_is_stopped_or_killed_resumes_to_the_same_bits() {
    let workshop = Workshop::tiny();
    let train = format!("{TRAIN} --epochs 40 --set accumulate=2 --set schedule.validate_every=7");
    workshop.succeed(&format!("{train} --out whole --loader-threads 1"));

    let stops = [
        ("KILL", "recipe.toml", 0),
        ("TERM", "last.safetensors", 30),
        ("KILL", "best.safetensors", 70),
    ];
    for (name, file, milliseconds) in stops {
        // Left over from the attempt before, it would not show that this one is under way.
        fs::remove_file(workshop.path("broken/last.safetensors")).ok();
        let mut child =
            workshop.command(&format!("{train} --out broken --resume")).spawn().unwrap();
        workshop.wait_for(&format!("broken/{file}"), &mut child);
        std::thread::sleep(Duration::from_millis(milliseconds));
        signal(&child, name);
        let output = child.wait_with_output().unwrap();
        if name == "TERM" {
            assert!(message_of(&output, 1).contains("--resume"));
        }
    }
    workshop.succeed("train data --device cpu --out broken --resume --loader-threads 3 --cache 0");
    for name in ["best.safetensors", "last.safetensors"] {
        assert!(
            workshop.read(&format!("whole/{name}")) == workshop.read(&format!("broken/{name}")),
            "{name}"
        );
    }
}

#[test]
fn resuming_with_other_settings_or_data_names_the_difference() {
    let workshop = Workshop::tiny();
    workshop.succeed(&format!("{TRAIN} --epochs 1 --out run"));
    let (resume, before) =
        ("train data --device cpu --out run --resume", workshop.read("run/last.safetensors"));
    assert!(workshop.fail(&format!("{resume} --batch 4"), 1).contains("batch was 8 and is now 4"));
    workshop.succeed(resume);
    let (picture, other) = ("data/images/val/000022.jpg", "data/images/val/000023.jpg");
    let original = workshop.read(picture);
    fs::write(workshop.path(picture), workshop.read(other)).unwrap();
    assert!(workshop.fail(resume, 1).contains("the validation set was 5 pictures"));
    fs::write(workshop.path(picture), original).unwrap();
    workshop.succeed(resume);
    fs::write(workshop.path("data/labels/train/000003.txt"), "0 0.5 0.5 0.2 0.2\n").unwrap();
    assert!(workshop.fail(resume, 1).contains("the training set was 21 pictures"));
    assert!(workshop.read("run/last.safetensors") == before);
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint() {
    let workshop = Workshop::tiny();
    let mut child = workshop.command(&format!("{TRAIN} --epochs 40 --out run")).spawn().unwrap();
    workshop.wait_for("run/last.safetensors", &mut child);
    signal(&child, "INT");
    message_of(&child.wait_with_output().unwrap(), 1);
    let before = workshop.read("run/checkpoint.safetensors");

    let mut limited = workshop.prepare(Command::new("sh"));
    let script =
        "trap '' XFSZ; ulimit -f 200; exec \"$0\" train data --device cpu --out run --resume";
    limited.args(["-c", script, env!("CARGO_BIN_EXE_gridsight")]);
    assert!(message_of(&limited.output().unwrap(), 1).contains("cannot write run/"));
    assert!(workshop.read("run/checkpoint.safetensors") == before);
    workshop.succeed("train data --device cpu --out run --resume");
}

#[test]
fn a_loss_that_is_not_finite_names_its_pictures_and_is_never_saved() {
    let workshop = Workshop::tiny();
    let message = workshop
        .fail(&format!("{TRAIN} --epochs 9 --out run --set schedule.learning_rate=1e30"), 1);
    assert!(message.contains("not finite") && message.contains(".jpg"), "{message}");
    workshop.succeed("detect run/checkpoint.safetensors data/images/val");
}

#[test]
fn patience_ends_a_run_that_does_not_improve() {
    let workshop = Workshop::tiny();
    workshop.succeed(&format!("{TRAIN} --epochs 20 --out first"));
    let stuck = "--model first/best.safetensors --set schedule.learning_rate=0 --set freeze_statistics=true";
    let flags = format!("{stuck} --set schedule.patience=2 --set schedule.validate_every=1");
    assert!(
        workshop
            .succeed(&format!("train data --epochs 50 --out run {flags}"))
            .contains("ended early")
    );
    assert_eq!(workshop.read("run/metrics.csv").split(|&byte| byte == b'\n').count(), 5);
}

#[test]
fn awkward_datasets_train_without_flags() {
    for flags in ["--train 5 --val 0", "--train 30 --val 10 --background 0.85"] {
        let workshop = Workshop::new(&format!("{flags} --test 0 --size 96x64"));
        assert!(workshop.succeed(&format!("{TRAIN} --epochs 2")).contains("AP"));
    }
}

#[test]
fn a_cut_off_picture_is_named_and_the_rest_are_used() {
    let workshop = Workshop::tiny();
    for name in ["data/images/train/000002.jpg", "data/images/val/000022.jpg"] {
        let bytes = workshop.read(name);
        fs::write(workshop.path(name), &bytes[..bytes.len() * 2 / 3]).unwrap();
    }
    let message = workshop.fail(&format!("{TRAIN} --epochs 2"), 0);
    assert!(
        message.contains("train/000002.jpg") && message.contains("val/000022.jpg"),
        "{message}"
    );
}

#[test]
fn fine_tuning_on_other_classes_says_which_layers_start_afresh() {
    let workshop = Workshop::tiny();
    workshop.succeed(&format!("{TRAIN} --epochs 1 --out first"));
    workshop.succeed("generate other --train 8 --val 4 --test 0 --size 96x64 --classes 3");
    workshop.succeed("export first/best.safetensors --to darknet --out first/darknet");
    for model in ["first/best.safetensors", "first/darknet.cfg"] {
        let message = workshop.fail(&format!("train other --model {model} --epochs 1"), 0);
        assert!(
            message.contains("kept the weights of") && message.contains("of another shape"),
            "{message}"
        );
    }
}

#[test]
fn mistakes_get_one_clear_error() {
    let workshop = Workshop::tiny();
    fs::write(workshop.path("recipe.toml"), "[schedule]\nwarmpu = 0.1\n").unwrap();
    fs::write(workshop.path("page.safetensors"), "<html>").unwrap();
    for (flags, status, words) in [
        ("--recipe recipe.toml", 2, "did you mean `schedule.warmup`"),
        ("--batch 0", 2, "batch is 0"),
        ("--model nano --size 100", 1, "32"),
        ("--model yolo9000", 1, "yolo9000"),
        ("--model nano-v1 --recipe v3", 1, "v1 recipe"),
        ("--weights page.safetensors", 1, "page.safetensors"),
        ("--model nano --device cuda:99", 1, "cannot use CUDA"),
    ] {
        let message = workshop.fail(&format!("train data {flags}"), status);
        assert!(message.contains(words), "{flags}: {message}");
    }
    let mut offline = workshop.command("train data");
    offline.env("HF_HUB_OFFLINE", "1").env("XDG_CACHE_HOME", workshop.path("cache"));
    assert!(message_of(&offline.output().unwrap(), 1).contains("--from-scratch"));
    assert!(!workshop.path("runs").exists());
}
