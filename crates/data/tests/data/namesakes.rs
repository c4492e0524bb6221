//! A picture never stands in for a missing one of the same name.

use gridsight_data::{Dataset, Format, OpenOptions};

use crate::fixture::{CAT, Folder, ROW, boxes, json, messages, splits, xml};
use crate::spelling::{Scene, label_files, spell};

const LISTINGS: [Format; 4] = [Format::Coco, Format::Cvat, Format::CreateMl, Format::Csv];

fn two(present: &str, absent: &str) -> [Scene; 2] {
    [
        Scene::new(present, &[("cat", [20.0, 10.0, 60.0, 30.0])]),
        Scene::new(absent, &[("dog", [1.0, 1.0, 9.0, 9.0])]),
    ]
}

#[test]
fn a_missing_pictures_boxes_do_not_land_on_its_namesake() {
    for format in Format::all() {
        let folder = spell(format, &two("cam1/a.jpg", "cam2/a.jpg"));
        std::fs::remove_file(folder.path("cam2/a.jpg")).unwrap();
        let dataset = Dataset::open(folder.path(""), &OpenOptions::default().with_format(format));
        match dataset {
            Ok(dataset) => {
                assert_eq!(boxes(&dataset), [CAT], "{format}");
                assert!(messages(&dataset).contains("cam2/a."), "{format}: {}", messages(&dataset));
            }
            // Each folder of these is a dataset of its own.
            Err(error) => assert!(
                !LISTINGS.contains(&format) && error.to_string().contains("cam2"),
                "{error}"
            ),
        }
    }
    for format in LISTINGS {
        for (present, absent, file) in [
            ("cam1/a.jpg", "cam2/a.jpg", "images/cam1/a.jpg"),
            ("/old/cam1/a.jpg", "/old/cam2/a.jpg", "images/cam1/a.jpg"),
            ("cam1/a.jpg", "a.jpg", "cam1/a.jpg"),
            ("a.jpg", "a.png", "images/a.jpg"),
            ("a.jpg", "cam2/a.jpg", "a.jpg"),
        ] {
            let [(name, text)] = &label_files(format, &two(present, absent))[..] else { panic!() };
            let dataset = Folder::with(&[(name, text), (file, "")]).open("");
            assert_eq!(
                (boxes(&dataset), dataset.splits[0].lost.len()),
                (vec![CAT.into()], 1),
                "{format} {absent}"
            );
        }
        // The namesake need not be labelled itself.
        let [(name, text)] = &label_files(format, &two("cam2/b.jpg", "cam2/a.jpg"))[..] else {
            panic!()
        };
        let dataset =
            Folder::with(&[(name, text), ("cam1/a.jpg", ""), ("cam2/b.jpg", "")]).open("");
        assert_eq!(boxes(&dataset), [CAT], "{format}");
        // Where neither name is the picture's own, neither gets it.
        let [(name, text)] = &label_files(format, &two("cam1/a.jpg", "cam2/a.jpg"))[..] else {
            panic!()
        };
        assert!(
            Folder::with(&[(name, text), ("images/a.jpg", "")]).try_open("").is_err(),
            "{format}"
        );
    }
}

#[test]
fn nor_does_the_namesake_take_its_place_in_another_split() {
    let lists = [("train.txt", "images/cam1/a.jpg\n"), ("val.txt", "images/cam2/a.jpg\n")];
    let (voc, train, val) = (xml("cat"), json("cam1/a.jpg"), json("cam2/a.jpg"));
    let datasets: [&[(&str, &str)]; 3] = [
        &[("train.json", &train), ("val.json", &val)],
        &[lists[0], lists[1], ("annotations/cam1/a.xml", &voc)],
        &[
            lists[0],
            lists[1],
            ("labels/cam1/a.txt", ROW),
            ("data.yaml", "train: train.txt\nval: val.txt\nnames: [cat]"),
        ],
    ];
    for files in datasets {
        let folder = Folder::with(&[files, &[("images/cam1/a.jpg", "")]].concat());
        let options = OpenOptions::default().with_images(folder.path("images"));
        let dataset = Dataset::open(folder.path(""), &options).unwrap();
        assert_eq!(splits(&dataset), "train 1", "{files:?}");
        assert!(messages(&dataset).contains("cam2/a.jpg"), "{}", messages(&dataset));
    }
}

#[test]
fn a_label_file_keeps_to_its_own_folder() {
    let dataset = Folder::with(&[
        ("images/cam0/b.jpg", ""),
        ("labels/cam0/b.txt", ROW),
        ("images/cam1/a.jpg", ""),
        ("labels/cam2/a.txt", "0 0.1 0.1 0.1 0.1"),
        ("classes.txt", "cat"),
    ])
    .open("");
    assert_eq!(boxes(&dataset), [CAT]);
    assert!(messages(&dataset).contains("cam2/a.txt"));
}
