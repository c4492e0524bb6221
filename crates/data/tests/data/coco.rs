//! COCO files and their layouts.

use gridsight_data::ProblemKind::{MissingPicture, OrphanLabel};
use gridsight_data::{Dataset, Format, ImageId, OpenOptions, check};

use crate::fixture::{CAT, Folder, boxes, json, problems, splits};

const SPARSE: &str = r#"{
"categories": [{"id": 90, "name": "dog"}, {"id": 0, "name": "cat"}],
"images": [{"id": "first", "file_name": "a.jpg"}, {"id": 18446744073709551615, "file_name": "b.jpg"}],
"annotations": [
{"id": 0, "image_id": "first", "category_id": 0, "bbox": [20, 10, 40, "20"]},
{"image_id": 18446744073709551615, "category_id": 90, "bbox": [0, 0, 9, 9], "iscrowd": 1, "area": 7,
 "segmentation": {"counts": [1, 2], "size": [40, 80]}},
{"image_id": 5, "category_id": 0, "bbox": [0, 0, 1, 1]}
]}"#;

#[test]
fn source_ids_are_kept_and_written_back_and_crowds_are_not_boxes() {
    let folder = Folder::with(&[("in/set.json", SPARSE), ("in/a.jpg", ""), ("in/b.jpg", "")]);
    let dataset = folder.open("in");
    assert_eq!(problems(&dataset), [(OrphanLabel, Some(8))]);
    dataset.write(Format::Coco, folder.path("out"), || ()).unwrap();
    for dataset in [dataset, folder.open("out")] {
        let [crowded, first] = &dataset.splits[0].samples[..] else { panic!("{dataset:?}") };
        assert_eq!([&crowded.id, &first.id], [&ImageId::from(u64::MAX), &"first".into()]);
        assert_eq!((crowded.annotations[0].area, first.annotations[0].area), (7.0, 800.0));
        assert_eq!((boxes(&dataset), check(&dataset).crowds), (vec![CAT.to_owned()], 1));
        assert_eq!(dataset.category_ids, [0, 90]);
    }
}

#[test]
fn labels_open_without_pictures_but_training_needs_them() {
    let folder = Folder::with(&[("set.json", SPARSE)]);
    assert!(folder.error("set.json").contains("--images"));
    let dataset = Dataset::open_labels(folder.path("set.json"), &OpenOptions::default()).unwrap();
    assert_eq!((&*splits(&dataset), dataset.has_pictures), ("all 2", false));
}

#[test]
fn the_official_layout_never_borrows_another_splits_pictures() {
    let folder = Folder::with(&[
        ("annotations/instances_train2017.json", &json("1.jpg")),
        ("annotations/instances_val2017.json", &json("1.jpg")),
        ("annotations/captions_val2017.json", r#"{"images": []}"#),
        ("images/val2017/1.jpg", ""),
    ]);
    let dataset = folder.open("");
    assert_eq!((&*splits(&dataset), problems(&dataset)), ("val 1", vec![(MissingPicture, None)]));
    assert_eq!(boxes(&folder.open("annotations/instances_val2017.json")), [CAT]);
}

#[test]
fn roboflows_placeholder_is_no_class_and_ids_may_differ_by_file() {
    let with_parent = json("a.jpg").replace(
        r#"{"id": 1, "name": "cat"}"#,
        r#"{"id": 0, "name": "cat", "supercategory": "none"},
        {"id": 1, "name": "cat", "supercategory": "cat"}"#,
    );
    let folder = Folder::with(&[
        ("train/_annotations.coco.json", &with_parent),
        ("valid/_annotations.coco.json", &json("a.jpg").replace("cat\"", "dog\"")),
        ("train/a.jpg", ""),
        ("valid/a.jpg", ""),
    ]);
    let dataset = folder.open("");
    assert_eq!(dataset.classes, ["cat", "dog"]);
    assert_eq!(boxes(&dataset), [CAT, "dog 20 10 60 30"]);
}

#[test]
fn file_names_from_other_computers_are_found() {
    for name in [r"images\\a.jpg", "../../label-studio/media/upload/1/a.jpg", "/srv/a.jpg", "A.JPG"]
    {
        let folder = Folder::with(&[("result.json", &json(name)), ("images/a.jpg", "")]);
        assert_eq!(boxes(&folder.open("")), [CAT], "{name}");
    }
}

#[test]
fn faulty_files_name_their_line() {
    for (from, to, expected) in [
        ("\"category_id\": 1", "\"category_id\": 4", "set.json:2: \"categories\" lacks id 4"),
        (", 20]", "]", "set.json:2: annotations[0].bbox: invalid length 3"),
        ("\"cat\"}]}", "\"ca", "set.json:3: the JSON is cut off"),
    ] {
        let text = json("a.jpg").replace(from, to);
        let error = Folder::with(&[("set.json", &text), ("a.jpg", "")]).error("");
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_fault_in_a_file_of_one_line_names_its_field_and_annotation() {
    let second =
        r#"20]}, {"id": 77, "image_id": 1, "category_id": 1, "bbox": [1,1,5,5], "area": [25]}"#;
    let text = json("a.jpg").replace("20]}", second).replace('\n', "");
    let error = Folder::with(&[("set.json", &text), ("a.jpg", "")]).error("");
    assert!(error.contains("annotations[1].area (id 77): invalid type: sequence"), "{error}");
}

#[test]
fn an_annotation_without_a_box_has_that_of_its_polygons() {
    let polygons = r#""segmentation": [[20, 10, 30, 10, 30, 20], [50, 25, 60.0, 25, 60, 30]]"#;
    for bbox in ["", r#""bbox": [],"#, r#""bbox": null,"#, r#""bbox": [0, 0, 0, 0],"#] {
        let text =
            json("a.jpg").replace(r#""bbox": [20, 10, 40, 20]"#, &format!("{bbox}{polygons}"));
        assert_eq!(boxes(&Folder::with(&[("set.json", &text), ("a.jpg", "")]).open("")), [CAT]);
    }
    let text =
        json("a.jpg").replace(r#""bbox": [20, 10, 40, 20]"#, r#""segmentation": {"counts": "a"}"#);
    assert!(Folder::with(&[("set.json", &text), ("a.jpg", "")]).error("").contains("no bbox"));
}
