//! Writing datasets.

use std::collections::BTreeSet;

use gridsight_data::{Dataset, Format, ProblemKind};

use crate::fixture::{CAT, Folder, boxes, json, problems, splits, xml};

pub(crate) const FORMATS: [Format; 3] = [Format::Voc, Format::Coco, Format::Yolo];

#[test]
fn awkward_names_survive_every_format() {
    let folder = Folder::with(&[
        ("in/train/1.jpg", ""),
        ("in/train/1.xml", &xml("&lt;script&gt; \"a\": #b")),
        ("in/train/more/1.png", ""),
        ("in/train/more/1.xml", &xml("=SUM(A1)")),
        ("in/train/classes.jpg", ""),
        ("in/val/1.jpg", ""),
        ("in/val/1.xml", &xml("../no")),
    ]);
    let source = folder.open("in");
    for format in FORMATS {
        source.write(format, folder.path(&format.to_string()), || ()).unwrap();
        let copy = folder.open(&format.to_string());
        assert_eq!((copy.format, &copy.classes), (Some(format), &source.classes));
        assert_eq!((&*splits(&copy), problems(&copy)), ("train 3, val 1", vec![]), "{format}");
        assert_eq!(
            BTreeSet::from_iter(boxes(&copy)),
            BTreeSet::from_iter(boxes(&source)),
            "{format}"
        );
    }
}

#[test]
fn nothing_is_written_outside_the_output_over_files_or_into_the_dataset() {
    let folder = Folder::with(&[("in/set/a.json", &json("../../a.jpg")), ("a.jpg", "")]);
    let source = folder.open("in/set");
    let elsewhere = Folder::with(&[]);
    for format in FORMATS {
        let out = elsewhere.path(&format!("deep/{format}"));
        source.write(format, &out, || ()).unwrap();
        assert!(source.write(format, &out, || ()).unwrap_err().to_string().contains("empty"));
    }
    assert_eq!(elsewhere.path("deep").read_dir().unwrap().count(), 3);
    assert_eq!(elsewhere.path("").read_dir().unwrap().count(), 1);
    let error = source.write(Format::Voc, folder.path("in/set/out"), || ()).unwrap_err();
    assert!(error.to_string().contains("inside the dataset"));
}

#[test]
fn a_picture_with_two_ids_keeps_the_boxes_of_both() {
    let twice = json("a.jpg")
        .replace(r#""images": ["#, r#""images": [{"id": 2, "file_name": "a.jpg"},"#)
        .replace(r#"ions": ["#, r#"ions": [{"image_id": 2, "category_id": 1, "bbox": [0,0,8,8]},"#);
    let folder = Folder::with(&[("in/a.json", &twice), ("in/a.jpg", "")]);
    for format in FORMATS {
        folder.open("in").write(format, folder.path(&format.to_string()), || ()).unwrap();
        assert_eq!(boxes(&folder.open(&format.to_string())), [CAT, "cat 0 0 8 8"], "{format}");
    }
}

#[test]
fn what_a_format_cannot_hold_is_said() {
    let crowd = json("a.jpg").replace("\"bbox\"", "\"iscrowd\": true, \"bbox\"");
    let difficult = xml("cat").replace("<name>", "<difficult>1</difficult><name>");
    let folder = Folder::with(&[
        ("coco/a.json", &crowd),
        ("coco/a.jpg", ""),
        ("voc/a.xml", &difficult),
        ("voc/a.jpg", ""),
    ]);
    for (source, format, word) in
        [("coco", Format::Voc, "crowd"), ("voc", Format::Yolo, "difficult")]
    {
        let notes = folder.open(source).write(format, folder.path(word), || ()).unwrap();
        assert!(notes[0].contains(word) && notes[0].contains("1 box"), "{notes:?}");
    }
}

#[test]
fn control_characters_in_class_names_make_no_new_classes() {
    for odd in ["\\n", "\\r", "\\u0085", "\\u2028", "\\u0000"] {
        let text = json("a.jpg").replace("\"cat\"", &format!("\"big{odd}cat\""));
        let folder = Folder::with(&[("in/a.json", &text), ("in/a.jpg", "")]);
        let source = folder.open("in");
        assert_eq!(problems(&source), [(ProblemKind::ClassName, None)]);
        for format in FORMATS {
            source.write(format, folder.path(&format.to_string()), || ()).unwrap();
            assert_eq!(folder.open(&format.to_string()).classes, ["big cat"], "{odd} {format}");
        }
    }
}

#[test]
fn a_dataset_built_by_hand_is_refused_or_written_but_never_panics() {
    let folder = Folder::with(&[("in/a.xml", &xml("cat")), ("in/a.jpg", "")]);
    let splits = folder.open("in").splits;
    for format in FORMATS {
        let mut dataset = Dataset::new(Vec::new(), splits.clone());
        let out = folder.path(&format.to_string());
        assert!(dataset.write(format, &out, || ()).unwrap_err().to_string().contains("class 0"));
        dataset.classes.push("two\nlines".into());
        dataset.write(format, &out, || ()).unwrap();
        assert_eq!(folder.open(&format.to_string()).classes, ["two lines"]);
    }
}

#[test]
fn a_failed_conversion_leaves_nothing_in_the_way_of_the_next() {
    let folder = Folder::with(&[("in/a.xml", &xml("cat")), ("in/a.jpg", "")]);
    let dataset = folder.open("in");
    std::fs::rename(folder.path("in/a.jpg"), folder.path("in/away")).unwrap();
    assert!(dataset.write(Format::Yolo, folder.path("out"), || ()).is_err());
    assert_eq!(folder.path("").read_dir().unwrap().count(), 1);
}
