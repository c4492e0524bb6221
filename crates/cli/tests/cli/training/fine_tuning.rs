//! Training on from a trained model.

use std::fs;

use gridsight::model::{Model, Spec};

use super::workshop::Workshop;

const SCENES: &str = "--test 0 --size 64 --objects 1 2 --object-size 16 36";

/// Copies the dataset `data` to `reversed`, with its three classes numbered the other way round.
fn reverse_classes(workshop: &Workshop, names: &[String]) {
    for split in ["train", "val"] {
        for kind in ["images", "labels"] {
            let to = workshop.path(&format!("reversed/{kind}/{split}"));
            fs::create_dir_all(&to).unwrap();
            for file in fs::read_dir(workshop.path(&format!("data/{kind}/{split}"))).unwrap() {
                let file = file.unwrap();
                let mut bytes = fs::read(file.path()).unwrap();
                if kind == "labels" {
                    for row in bytes.split_mut(|&byte| byte == b'\n').filter(|it| !it.is_empty()) {
                        row[0] = b'2' - (row[0] - b'0');
                    }
                }
                fs::write(to.join(file.file_name()), bytes).unwrap();
            }
        }
    }
    let names: Vec<_> = names.iter().rev().collect();
    let yaml = format!("train: images/train\nval: images/val\nnames: {names:?}\n");
    fs::write(workshop.path("reversed/data.yaml"), yaml).unwrap();
}

#[test]
fn the_default_recipe_learns_and_an_epoch_of_fine_tuning_keeps_that() {
    let workshop = Workshop::new(&format!("--train 160 --val 80 --classes 3 {SCENES}"));
    workshop.succeed("train data --model nano --epochs 40 --out first");
    let before = workshop.score("first/best.safetensors data", "AP");
    assert!(before > 0.6, "{before}");

    let first = Spec::open(workshop.path("first/best.safetensors")).unwrap();
    reverse_classes(&workshop, &first.classes);
    workshop.succeed(&format!("generate more --train 160 --val 8 --classes 4 --seed 1 {SCENES}"));
    workshop.succeed("export first/best.safetensors --to darknet --out first/darknet");
    let ways = [
        ("same", "data --model first/best.safetensors"),
        ("reordered", "reversed --weights first/best.safetensors"),
        ("added", "more --model nano --weights first/best.safetensors"),
        ("darknet", "reversed --model first/darknet.cfg"),
    ];
    for (out, flags) in ways {
        workshop.succeed(&format!("train {flags} --epochs 1 --out tuned-{out}"));
        for file in ["best", "last"] {
            let path = format!("tuned-{out}/{file}.safetensors");
            let after = workshop.score(&format!("{path} data"), "AP");
            assert!(after >= before - 0.02, "{path}: {after} after {before}");
            assert_eq!(Spec::open(workshop.path(&path)).unwrap().input, first.input);
        }
    }
    let added = Spec::open(workshop.path("tuned-added/last.safetensors")).unwrap();
    assert_eq!((added.classes.len(), added.anchors()), (4, first.anchors()));
}

#[test]
fn the_first_model_stays_the_best_if_training_spoils_it() {
    let workshop = Workshop::released();
    let spoil = "--epochs 1 --set schedule.learning_rate=0.3";
    let said = workshop.succeed(&format!("train data --model model.safetensors {spoil} --out run"));
    assert!(said.contains("did not improve on the first model"), "{said}");
    let open = |name: &str| Model::open(workshop.path(name)).unwrap();
    assert!(open("run/best.safetensors").weights() == open("model.safetensors").weights());
}

#[test]
fn weights_of_another_architecture_are_that_architecture_or_an_error() {
    let workshop = Workshop::released();
    workshop.succeed("train data --weights model.safetensors --epochs 1 --out run");
    let open = |name: &str| Spec::open(workshop.path(name)).unwrap();
    assert_eq!(open("run/last.safetensors"), open("model.safetensors"));
    let message = workshop.fail("train data --model nano --weights model.safetensors", 1);
    assert!(message.contains("another architecture than nano"), "{message}");
}
