//! Runs that cannot start or go on.

use std::fs;

use super::workshop::{Workshop, message_of};

const TRAIN: &str = "train data --model nano --device cpu";

#[test]
fn running_out_of_memory_names_the_flags_and_leaves_the_folder_free() {
    let workshop = Workshop::tiny();
    // The first fails in the loader, and the second in libtorch.
    for flags in ["--size 4096 --batch 128", "--size 2048 --batch 16"] {
        let line = format!("{TRAIN} {flags} --loader-threads 1 --out run");
        let message = message_of(&workshop.run_limited("ulimit -v 3000000", &line), 1);
        assert!(message.contains("a smaller --batch or --size"), "{message}");
    }
    workshop.succeed(&format!("{TRAIN} --epochs 1 --out run"));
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
fn mistakes_get_one_clear_error() {
    let workshop = Workshop::tiny();
    fs::write(workshop.path("recipe.toml"), "[schedule]\nwarmpu = 0.1\n").unwrap();
    fs::write(workshop.path("page.safetensors"), "<html>").unwrap();
    for (flags, status, words) in [
        ("--recipe recipe.toml", 2, "did you mean `schedule.warmup`"),
        ("--batch 0", 2, "batch is 0"),
        ("--set schedule.upside_down=0.5", 2, "augmentation.flip_vertical"),
        ("--model nano --val-split test", 1, "test"),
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
