//! Nothing that looks like a picture or a label is passed over in silence.

use gridsight_data::ProblemKind::{UnreadablePicture, UnusedLabel, UnusedPicture};
use gridsight_data::{Dataset, Format, OpenOptions};

use crate::fixture::{CAT, Folder, ROW, boxes, jpeg, messages, problems, splits};
use crate::spelling::{Scene, label_files, spell};

fn cat(name: &str) -> [Scene; 1] {
    [Scene::new(name, &[("cat", [20.0, 10.0, 60.0, 30.0])])]
}

#[test]
fn a_picture_labelled_in_a_second_format_is_never_a_background() {
    for first in Format::all() {
        for second in Format::all().filter(|second| *second != first) {
            let folder = spell(first, &cat("b.jpg"));
            folder.write("a.jpg", jpeg("a"));
            for (name, text) in label_files(second, &cat("a.jpg")) {
                folder.write(&name, text);
            }
            let chosen = OpenOptions::default().with_format(first);
            let dataset = Dataset::open(folder.path(""), &chosen).unwrap();
            assert_eq!(
                (&*splits(&dataset), boxes(&dataset)),
                ("all 1", vec![CAT.into()]),
                "{first} {second}"
            );
            assert!(messages(&dataset).contains("a.jpg"), "{first} {second}");
            // Unasked, it is an error, or the other picture is left out by name.
            if let Ok(dataset) = folder.try_open("") {
                assert_eq!(
                    (&*splits(&dataset), problems(&dataset)),
                    ("all 1", vec![(UnusedPicture, None)])
                );
            }
        }
    }
}

#[test]
fn nor_is_one_that_a_manifest_or_an_unknown_format_hides() {
    let yaml = ("data.yaml", "train: images\nnames: [cat]");
    let unknown = ("images/a.json".into(), r#"{"objects": [{"classTitle": "cat"}]}"#.into());
    let others = Format::all().filter(|format| *format != Format::Yolo);
    for (name, text) in
        others.flat_map(|format| label_files(format, &cat("images/a.jpg"))).chain([unknown])
    {
        let files = [
            yaml,
            ("images/a.jpg", ""),
            ("images/b.jpg", ""),
            ("labels/b.txt", ROW),
            (&name, &text),
        ];
        let error = Folder::with(&files).error("data.yaml");
        assert!(error.contains(&name) && error.contains("a.jpg has no YOLO labels"), "{error}");
    }
}

#[test]
fn a_tools_own_files_may_stay_beside_what_they_were_converted_to() {
    let folder = spell(Format::Yolo, &cat("a.jpg"));
    folder.write("a.json", &label_files(Format::Labelme, &cat("a.jpg"))[0].1);
    folder.write("empty.jpg", jpeg("empty"));
    folder.write("empty.jpg.json", r#"{"title": "holiday", "imageViews": "3"}"#);
    folder.write("metrics.csv", "epoch,box_loss,x1,AP\n1,0.5,0.2,0.1\n");
    let dataset = folder.inspect("");
    assert_eq!((dataset.format, &*splits(&dataset)), (Some(Format::Yolo), "all 2"));
    assert_eq!(problems(&dataset), [(UnusedLabel, None)]);
    assert!(messages(&dataset).contains("1 label file in labelme"));
}

#[test]
fn a_split_that_the_manifest_omits_is_reported() {
    let folder = Folder::with(&[
        ("data.yaml", "train: train/images\nnames: [cat]"),
        ("train/images/a.jpg", ""),
        ("train/labels/a.txt", ROW),
        ("test/images/b.jpg", ""),
        ("test/labels/b.txt", ROW),
    ]);
    for path in ["", "data.yaml"] {
        let dataset = folder.inspect(path);
        let named: Vec<_> = dataset.problems.iter().map(|it| (it.kind, it.file.clone())).collect();
        let expected = [(UnusedLabel, "test/labels/b.txt"), (UnusedPicture, "test/images")];
        assert_eq!(named, expected.map(|(kind, name)| (kind, folder.path(name))));
        assert!(dataset.files().any(|file| file == folder.path("test/labels/b.txt")));
    }
}

#[test]
fn pictures_that_are_unlisted_or_in_other_formats_are_reported() {
    for format in [Format::Coco, Format::Cvat, Format::CreateMl, Format::Csv] {
        let folder = spell(format, &cat("a.jpg"));
        folder.write("forgotten.jpg", jpeg("b"));
        folder.write("phone.heic", "heic");
        let dataset = folder.inspect("");
        assert_eq!(
            problems(&dataset),
            [(UnreadablePicture, None), (UnusedPicture, None)],
            "{format}"
        );
        assert!(
            messages(&dataset).contains("forgotten.jpg")
                && messages(&dataset).contains("phone.heic")
        );
    }
}

#[test]
fn labels_in_any_other_format_are_named_as_not_understood() {
    for (name, text) in [
        ("_annotations.txt", "a.jpg 16,12,64,48,0 20,10,30,20,1\n"),
        ("gt.txt", "1,1,399,182,121,229,1,-1,-1,-1\n"),
        ("boxes.csv", "a.jpg,16,12,64,48,cat\n"),
        ("via.json", r#"{"a.jpg123": {"filename": "a.jpg", "regions": []}}"#),
        ("studio.json", r#"[{"annotations": [{"result": []}], "data": {"image": "a.jpg"}}]"#),
        (
            "dlib.xml",
            "<dataset><images><image file='a.jpg'><box top='1'/></image></images></dataset>",
        ),
        ("boxes.xlsx", "PK"),
        ("a.txt", "Car 0.0 0 -1.5 10 20 50 60 1.6 1.6 3.6 -0.6 1.7 46 -1.5\n"),
        ("a.txt", "10 10 50 10 50 30 10 30 plane 0\n"),
        ("a.yaml", "boxes:\n- [1, 2, 30, 40]\n"),
        ("wheat.csv", "image_id,bbox\na,\"[1, 2, 30, 40]\"\n"),
    ] {
        let error = Folder::with(&[(name, text), ("a.jpg", ""), ("_classes.txt", "cat")]).error("");
        assert!(error.contains(name) && error.contains("not understood"), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_reported_and_never_opened() {
    for format in Format::all() {
        let folder = spell(format, &[cat("a.jpg"), cat("pipe.jpg")].concat());
        std::fs::remove_file(folder.path("pipe.jpg")).unwrap();
        let pipes = ["pipe.jpg", "other.txt", "other.json", "other.xml", "other.yaml"]
            .map(|it| folder.path(it));
        assert!(std::process::Command::new("mkfifo").args(pipes).status().unwrap().success());
        let mut dataset = folder.inspect("");
        dataset.verify_pictures(|| ());
        assert_eq!(boxes(&dataset), [CAT], "{format}");
        assert!(messages(&dataset).contains("pipe.jpg"), "{format}");
    }
}

#[test]
fn a_picture_that_an_unknown_format_labels_is_never_a_background() {
    for (name, text) in [
        ("_annotations.txt", "a.jpg 16,12,64,48,0\n"),
        ("via.json", r#"{"a.jpg123": {"filename": "a.jpg", "regions": [{}]}}"#),
        ("a.label", ROW),
    ] {
        let folder = Folder::with(&[(name, text), ("a.jpg", ""), ("b.jpg", ""), ("b.txt", ROW)]);
        let error = folder.error("");
        assert!(error.contains(name) && error.contains("a.jpg has no YOLO labels"), "{error}");
    }
}
