//! Several datasets as one, and other splits to train on.

use gridsight_data::Dataset;

use crate::fixture::{CAT, Folder, ROW, boxes, jpeg, splits, xml};

/// A folder of `count` VOC files that each have one box of `class`.
fn add_voc(folder: &Folder, at: &str, class: &str, count: usize) {
    for number in 0..count {
        folder.write(&format!("{at}/{number}.jpg"), jpeg(at));
        folder.write(&format!("{at}/{number}.xml"), xml(class));
    }
}

#[test]
fn classes_are_joined_by_name_and_a_new_one_is_validated_too() {
    let folder = Folder::with(&[
        ("old/data.yaml", "train: train\nval: val\nnames: [cat, Dog]"),
        ("old/train/0.jpg", ""),
        ("old/train/0.txt", ROW),
        ("old/val/0.jpg", ""),
        ("old/val/0.txt", ROW),
        ("other/train/0.jpg", ""),
        ("other/train/0.xml", &xml("dog")),
    ]);
    add_voc(&folder, "other/val", "cat", 1);
    add_voc(&folder, "new", "bird", 5);
    let datasets = ["old", "other", "new"].map(|name| folder.open(name));
    let joined = Dataset::join(datasets.into(), 0).unwrap();
    assert_eq!(joined.classes, ["cat", "Dog", "bird"]);
    assert_eq!(splits(&joined), "train 6, val 3");
    let count = |wanted: &str| boxes(&joined).iter().filter(|it| *it == wanted).count();
    assert_eq!([count(CAT), count("Dog 20 10 60 30"), count("bird 20 10 60 30")], [3, 1, 5]);
    for split in &joined.splits {
        assert!(split.samples.is_sorted_by(|a, b| a.id < b.id));
        assert!(split.samples.iter().any(|sample| sample.annotations[0].class_id == 2));
    }
    assert!(joined.files().any(|file| file == folder.path("new/3.xml")));
}

#[test]
fn a_picture_in_two_datasets_is_one_sample_and_unnamed_classes_are_not_joined() {
    let folder = Folder::with(&[("bare/a.jpg", ""), ("bare/a.txt", ROW)]);
    add_voc(&folder, "cats", "cat", 1);
    let twice = Dataset::join(vec![folder.open("cats"), folder.open("cats")], 0).unwrap();
    assert_eq!(boxes(&twice), [CAT]);
    let error = Dataset::join(vec![folder.open("cats"), folder.open("bare")], 0).unwrap_err();
    assert!(error.to_string().contains("classes.txt"), "{error}");
}

#[test]
fn trainval_can_be_trained_on_with_or_without_its_list() {
    let folder = Folder::with(&[("train.txt", "0\n1"), ("val.txt", "2"), ("test.txt", "3")]);
    add_voc(&folder, "images", "cat", 4);
    for list in ["notes.md", "trainval.txt"] {
        folder.write(list, "0\n1\n2");
        let mut dataset = folder.open("");
        assert!(dataset.train_on("other").is_err());
        dataset.train_on("trainval").unwrap();
        assert_eq!(splits(&dataset), "train 3, test 1");
    }
}
