//! What would spoil a run: doubtful class names, rare classes, and leaks between splits.

use gridsight_data::ProblemKind::{ClassName, RareClass, SimilarPicture};
use gridsight_data::synthetic::{Settings, scene};
use gridsight_data::{Format, check};
use gridsight_geometry::{Alignment, ImageSize, Rect, ResizeMode};
use gridsight_image::Picture;

use crate::convert::FORMATS;
use crate::fixture::{Folder, ROW, boxes, json, messages, problems, xml};

#[test]
fn repeated_and_empty_class_names_are_problems_and_still_convert() {
    let rows = format!("{ROW}1 0.1 0.1 0.1 0.1");
    let coco = |second: &str| {
        json("a.jpg").replace("\"cat\"}", &format!("\"cat\"}}, {{\"id\": 2, \"name\": {second}}}"))
    };
    for (name, text, fault) in [
        ("data.yaml", "train: .\nnames: [cat, cat]".into(), "same name"),
        ("data.yaml", "train: .\nnames:\n  0:\n  1: dog".into(), "empty name"),
        ("classes.txt", "cat\ncat".into(), "same name"),
        ("set.json", coco("\"cat\""), "same name"),
        ("set.json", coco("\" \""), "empty name"),
    ] {
        let labels = format!("in/{name}");
        let folder = Folder::with(&[("in/a.jpg", ""), (&labels, &text)]);
        if name != "set.json" {
            folder.write("in/a.txt", &rows);
        }
        let dataset = folder.open("in");
        assert_eq!(problems(&dataset), [(ClassName, None)], "{text}");
        assert!(messages(&dataset).contains(fault) && messages(&dataset).contains(name));
        for format in FORMATS {
            dataset.write(format, folder.path(&format.to_string()), || ()).unwrap();
            assert_eq!(
                boxes(&folder.open(&format.to_string())),
                boxes(&dataset),
                "{text} {format}"
            );
        }
    }
}

#[test]
fn two_lists_of_the_classes_in_different_orders_are_a_problem() {
    let pets = |first, second| {
        let categories =
            format!(r#"{{"id": 1, "name": "{first}"}}, {{"id": 2, "name": "{second}"}}"#);
        json("a.jpg").replace(r#"{"id": 1, "name": "cat"}"#, &categories)
    };
    let (train, val) = (pets("cat", "dog"), pets("dog", "cat"));
    let rows = [("labels/a.txt", ROW), ("labels/classes.txt", "dog\ncat")];
    let datasets: [&[(&str, &str)]; 4] = [
        &[("train.json", &train), ("val.json", &val)],
        &[rows[0], rows[1], ("data.yaml", "train: images\nnames: [cat, dog]")],
        &[rows[0], ("pets.names", "dog\ncat"), ("data.yaml", "train: images\nnames: [cat, dog]")],
        &[rows[0], rows[1], ("classes.txt", "cat\ndog")],
    ];
    for files in datasets {
        let dataset = Folder::with(&[files, &[("images/a.jpg", "")]].concat()).open("");
        assert_eq!(problems(&dataset), [(ClassName, None)], "{files:?}");
    }
}

#[test]
fn classes_that_cannot_be_learned_or_validated_are_named() {
    let row = |class: usize, at: usize| format!("{class} 0.5 0.5 0.5 0.{}\n", 20 + at);
    let rows = |counts: [usize; 4]| {
        (0..4)
            .flat_map(|class| (0..counts[class]).map(move |at| row(class, at)))
            .collect::<String>()
    };
    let dataset = Folder::with(&[
        ("classes.txt", "common\nrare\nunvalidated\nuntrained"),
        ("train/a.jpg", ""),
        ("train/a.txt", &rows([40, 2, 30, 0])),
        ("val/a.jpg", ""),
        ("val/a.txt", &rows([5, 1, 0, 1])),
    ])
    .open("");
    let report = check(&dataset);
    assert!(report.problems.iter().all(|problem| problem.kind == RareClass));
    let expected = [
        "the class \"rare\" has only 2 boxes to train on",
        "the class \"unvalidated\" has no box in val, so it cannot be validated",
        "the class \"untrained\" has boxes in val, but none to train on",
    ];
    assert_eq!(
        report.problems.iter().map(|problem| &problem.message).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn a_resized_brightened_copy_in_another_split_is_found_and_other_pictures_are_not() {
    let settings = Settings::sized(ImageSize::new(128, 96));
    let picture = |index| scene(&settings, index).unwrap().picture;
    let folder = Folder::with(&[]);
    let add = |name: &str, picture: Picture| {
        folder.write(&format!("{name}.jpg"), picture.to_jpeg().unwrap());
        folder.write(&format!("{name}.xml"), xml("cat"));
    };
    for index in 0..24 {
        add(&format!("{}/{index}", if index < 16 { "train" } else { "val" }), picture(index));
    }
    let mut copy = picture(3).resized(ImageSize::new(100, 75));
    copy.bytes_mut().iter_mut().for_each(|level| *level = level.saturating_add(9));
    add("val/copy", copy);
    let mut dataset = folder.open("");
    dataset.verify_pictures(|| ());
    assert_eq!(
        (dataset.format, problems(&dataset)),
        (Some(Format::Voc), vec![(SimilarPicture, None)])
    );
    assert!(
        messages(&dataset)
            .contains("copy.jpg: this picture of val is nearly the same as train/3.jpg")
    );
}

#[test]
fn a_frame_from_a_camera_that_moved_is_found_but_shared_bars_are_no_likeness() {
    let settings = Settings::sized(ImageSize::new(176, 132));
    let view = |index, left: f32| {
        let whole = scene(&settings, index).unwrap().picture;
        let part = whole.crop(Rect::new(left, 0.0, left + 160.0, 120.0)).unwrap();
        let size = ImageSize::square(160);
        let mut letterboxed = Picture::filled(size, [0; 3]);
        let black_bars = ResizeMode::Padded { value: 0, alignment: Alignment::Center };
        gridsight_image::fit(&part, size, black_bars, letterboxed.bytes_mut());
        letterboxed
    };
    let folder = Folder::with(&[]);
    let add = |name: &str, picture: Picture| {
        folder.write(&format!("{name}.jpg"), picture.to_jpeg().unwrap());
        folder.write(&format!("{name}.xml"), xml("cat"));
    };
    for index in 0..24 {
        add(&format!("{}/{index}", if index < 16 { "train" } else { "val" }), view(index, 0.0));
    }
    add("val/later", view(3, 7.0));
    let mut dataset = folder.open("");
    dataset.verify_pictures(|| ());
    assert_eq!(problems(&dataset), [(SimilarPicture, None)]);
    assert!(messages(&dataset).contains("nearly the same as train/3.jpg"));
}
