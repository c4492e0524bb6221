//! The same boxes give the same dataset in every format, however the files were saved.

use gridsight_data::{Dataset, Format};
use proptest::prelude::*;

use crate::fixture::{CAT, Folder, SIZE, boxes, messages, splits};
use crate::spelling::{CLASSES, Scene, label_files, spell};

const SAVINGS: [fn(&str) -> Vec<u8>; 7] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| text.replace('\n', "\r").into(),
    |text| format!("\n{}", text.replace('\n', " \t\n\n")).into(),
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

/// Pictures with boxes on a grid of quarter pixels. The first has at least one.
fn scenes() -> impl Strategy<Value = Vec<Scene>> {
    let corners = (0..150u32, 0..70u32, 9..170u32, 9..90u32).prop_map(|(x, y, width, height)| {
        [x, y, x + width, y + height].map(|it| f64::from(it) / 4.0)
    });
    let labelled = (prop::sample::select(&CLASSES[..]), corners);
    let picture = |least| prop::collection::vec(labelled.clone(), least..4);
    (picture(1), prop::collection::vec(picture(0), 0..4)).prop_map(|(first, rest)| {
        let all = [first].into_iter().chain(rest).enumerate();
        all.map(|(index, boxes)| Scene::new(&format!("images/my é{index}.jpg"), &boxes)).collect()
    })
}

fn assert_holds(dataset: &Dataset, folder: &Folder, scenes: &[Scene]) {
    assert_eq!(dataset.classes, CLASSES);
    assert_eq!(
        (splits(dataset), messages(dataset)),
        (format!("all {}", scenes.len()), String::new())
    );
    for (sample, scene) in dataset.samples().zip(scenes) {
        assert_eq!((&sample.path, sample.size), (&folder.path(&scene.name), SIZE));
        let read = sample.annotations.iter().map(|annotation| {
            let [x, y, width, height] = <[f64; 4]>::from(annotation.bounds);
            let corners = [x, y, x + width, y + height].map(|edge| (edge * 1e6).round() / 1e6);
            (CLASSES[annotation.class_id], corners)
        });
        assert_eq!(read.collect::<Vec<_>>(), scene.boxes);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_same_boxes_give_the_same_dataset(scenes in scenes(), saving in 0..SAVINGS.len()) {
        for format in Format::all() {
            let folder = spell(format, &scenes);
            for (name, text) in label_files(format, &scenes) {
                folder.write(&name, SAVINGS[saving](&text));
            }
            let dataset = folder.inspect("");
            assert_eq!(dataset.format, Some(format));
            assert_holds(&dataset, &folder, &scenes);
        }
    }
}

#[test]
fn splits_come_from_folders_and_a_file_of_many_pictures_opens_alone() {
    let cat = [("cat", [20.0, 10.0, 60.0, 30.0])];
    for format in Format::all() {
        let folder =
            Folder::with(&[("train/a.jpg", ""), ("valid/a.jpg", ""), ("classes.txt", "cat")]);
        let [(name, text)] = &label_files(format, &[Scene::new("a.jpg", &cat)])[..] else {
            panic!()
        };
        for split in ["train", "valid"] {
            folder.write(&format!("{split}/{name}"), text);
        }
        let dataset = folder.inspect("");
        assert_eq!((&*splits(&dataset), &*messages(&dataset)), ("train 1, val 1", ""), "{format}");
        if !name.starts_with("a.") {
            assert_eq!(boxes(&folder.open(&format!("valid/{name}"))), [CAT], "{format}");
        }
    }
}

#[test]
fn capitals_in_tags_headers_and_extensions_make_no_difference() {
    for format in [Format::Voc, Format::Cvat, Format::Csv, Format::Yolo] {
        let folder = Folder::with(&[("A.JPG", ""), ("classes.txt", "CAT")]);
        for (name, text) in
            label_files(format, &[Scene::new("a.jpg", &[("cat", [20.0, 10.0, 60.0, 30.0])])])
        {
            folder.write(&name.to_uppercase(), text.to_uppercase());
        }
        assert_eq!(boxes(&folder.open("")), [CAT.to_uppercase()], "{format}");
    }
}

#[test]
fn a_name_is_one_class_however_its_accents_are_composed() {
    let corners = [20.0, 10.0, 60.0, 30.0];
    let scenes = [Scene::new("a.jpg", &[("caf\u{e9}", corners), ("cafe\u{301}", corners)])];
    for format in [Format::Voc, Format::Labelme, Format::Cvat, Format::CreateMl, Format::Csv] {
        assert_eq!(spell(format, &scenes).open("").classes, ["caf\u{e9}"], "{format}");
    }
}
