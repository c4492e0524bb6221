//! A run's files, and how it survives being stopped.

use std::fs;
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
        ("HUP", "last.safetensors", 0),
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
        if name != "KILL" {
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
    let resume = "train data --device cpu --out run --resume";
    let before = workshop.read("run/last.safetensors");
    assert!(workshop.fail(&format!("{resume} --batch 4"), 1).contains("batch was 8 and is now 4"));
    workshop.succeed(resume);
    let picture = "data/images/val/000022.jpg";
    let original = workshop.read(picture);
    fs::write(workshop.path(picture), workshop.read("data/images/val/000023.jpg")).unwrap();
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

    let resume = "train data --device cpu --out run --resume";
    let output = workshop.run_limited("trap '' XFSZ; ulimit -f 200", resume);
    assert!(message_of(&output, 1).contains("cannot write run/"));
    assert!(workshop.read("run/checkpoint.safetensors") == before);
    workshop.succeed(resume);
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
    assert_eq!(workshop.read("run/metrics.csv").split(|&byte| byte == b'\n').count(), 4);
}

#[test]
fn awkward_datasets_train_without_flags() {
    for (flags, validated) in
        [("--train 5 --val 0", 1), ("--train 30 --val 10 --background 0.85", 10)]
    {
        let workshop = Workshop::new(&format!("{flags} --test 0 --size 96x64"));
        workshop.succeed(&format!("{TRAIN} --epochs 20 --out run"));
        let mut table = csv::Reader::from_path(workshop.path("run/metrics.csv")).unwrap();
        let loss = |row: csv::Result<csv::StringRecord>| -> f64 {
            row.unwrap().iter().skip(3).take(4).map(|term| term.parse::<f64>().unwrap()).sum()
        };
        let losses: Vec<_> = table.records().map(loss).collect();
        let early: f64 = losses[..5].iter().sum();
        assert!(losses[15..].iter().sum::<f64>() < early, "{flags}: {losses:?}");
        assert_eq!(workshop.score("run/best.safetensors data", "images"), f64::from(validated));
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
fn runs_that_start_together_each_get_a_folder() {
    let workshop = Workshop::tiny();
    let start = |_| workshop.command(&format!("{TRAIN} --epochs 1")).spawn().unwrap();
    for child in [1, 2, 3].map(start) {
        message_of(&child.wait_with_output().unwrap(), 0);
    }
    assert!(workshop.path("runs/train-3/best.safetensors").exists());
}

#[test]
fn every_setting_that_is_given_reaches_the_recipe() {
    let workshop = Workshop::tiny();
    let flags = "--set seconds=900 --set batch=4 --set preset=v3 --epochs 1";
    workshop.succeed(&format!("{TRAIN} {flags} --out run"));
    let recipe = String::from_utf8(workshop.read("run/recipe.toml")).unwrap();
    for line in ["seconds = 900.0", "batch = 4", "epochs = 1", "class_balance = 0.0"] {
        assert!(recipe.lines().any(|own| own == line), "{line} is not in {recipe}");
    }
}
