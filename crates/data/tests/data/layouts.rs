//! What holds for every format: names, folders, encodings and damaged pictures.

use gridsight_data::ProblemKind::{OrphanLabel, SharedPicture, UnreadablePicture};
use gridsight_data::{Dataset, Format, OpenOptions, check, limits};

use crate::fixture::{CAT, Folder, ROW, boxes, jpeg, json, problems, splits, xml};

#[test]
fn text_saved_in_any_way_reads_as_the_clean_file() {
    let (voc, coco) = (xml("cat"), json("a.jpg"));
    let datasets: [&[(&str, &str)]; 4] = [
        &[("a.xml", &voc), ("ImageSets/Main/val.txt", "a\n")],
        &[("val.json", &coco)],
        &[("a.txt", ROW), ("data.yaml", "val: .\nnames:\n  - cat\n")],
        &[("a.txt", ROW), ("x.data", "valid = l\nnames = n\n"), ("l", "a.jpg\n"), ("n", "cat\n")],
    ];
    let savings: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\n{}", text.replace('\n', " \t\n\n")).into(),
        |text| text.replace(' ', "\t").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for files in datasets {
        let folder = Folder::with(&[("a.jpg", "")]);
        for (index, save) in savings.iter().enumerate() {
            files.iter().for_each(|(name, text)| folder.write(name, save(text)));
            let dataset = folder.open("");
            assert_eq!(boxes(&dataset), [CAT], "{files:?} saved in way {index}");
            assert_eq!((&*splits(&dataset), problems(&dataset)), ("val 1", vec![]));
        }
    }
}

#[test]
fn labels_are_found_whatever_things_are_called() {
    for (picture, labels) in [
        ("images/a.jpg.jpg", "labels/a.jpg.txt"),
        ("images/a.jpg.jpg", "labels/a.txt"),
        ("images/a.jpg", "labels/a.jpg.txt"),
        ("images/IMG.JPG", "labels/img.TXT"),
        ("images/train.jpeg", "labels/train.txt"),
        ("images/내 고양이.png", "labels/내 고양이.txt"),
        ("images/\u{1112}\u{1161}\u{11ab}.jpg", "labels/한.txt"),
        ("images/val/a.jpg", "labels/valid/a.txt"),
        ("images/train/a.jpg", "labels/a.txt"),
        ("Images/a.jpg", "Labels/a.txt"),
        ("cat_images/a.jpg", "cat_images/a.txt"),
        ("cat_images/a.jpg", "cat_labels/a.txt"),
        ("cat_images/a.jpg", "labels/a.txt"),
        ("cat_images/images/a.jpg", "cat_images/labels/a.txt"),
        ("images/x/images/a.jpg", "images/x/labels/a.txt"),
    ] {
        let folder = Folder::with(&[(picture, ""), (labels, ROW), ("classes.txt", "cat")]);
        assert_eq!(boxes(&folder.open("")), [CAT], "{picture} {labels}");
        let pictures = picture.rsplit_once('/').unwrap().0;
        folder.write("data.yaml", format!("train: {pictures}\nnames: [cat]"));
        assert_eq!(boxes(&folder.open("")), [CAT], "{picture} {labels} with a data.yaml");
    }
}

#[test]
fn backgrounds_count_orphans_are_reported_and_clutter_is_ignored() {
    let dataset = Folder::with(&[
        ("images/train/a.jpg", ""),
        ("labels/train/a.txt", ROW),
        ("images/train/empty.jpg", ""),
        ("labels/train/empty.txt", ""),
        ("images/train/none.jpg", ""),
        ("images/valid/a.jpg", ""),
        ("labels/valid/a.txt", ROW),
        ("labels/valid/none.txt", ROW),
        ("labels/classes.txt", "cat"),
        ("images/train/._a.jpg", "resource fork"),
        ("labels/.ipynb_checkpoints/a.txt", ROW),
        ("__MACOSX/labels/train/a.txt", ROW),
    ])
    .open("");
    assert_eq!((&*splits(&dataset), check(&dataset).backgrounds), ("train 3, val 1", 2));
    assert_eq!(
        (boxes(&dataset), problems(&dataset)),
        (vec![CAT.into(); 2], vec![(OrphanLabel, None)])
    );
}

#[test]
fn labels_whose_picture_is_gone_are_lost_to_the_split_that_they_were_in() {
    let voc = xml("cat");
    let yolo = [("a.txt", ROW), ("gone.txt", ROW), ("notes.txt", "to do"), ("classes.txt", "cat")];
    let listing = [("x.data", "valid = l\nclasses = 1"), ("l", "a.jpg\ngone.jpg"), ("b.txt", ROW)];
    let datasets: [&[(&str, &str)]; 5] = [
        &[("a.xml", &voc), ("gone.xml", &voc)],
        &[("a.xml", &voc), ("gone.xml", &voc), ("b.xml", &voc), ("val.txt", "a\ngone")],
        &yolo,
        &[&yolo[..], &[("data.yaml", "val: .\nnames: [cat]")]].concat(),
        &[&yolo[..], &listing].concat(),
    ];
    for files in datasets {
        let folder = Folder::with(&[files, &[("a.jpg", "")]].concat());
        let dataset = folder.open("");
        let [lost] = &dataset.splits[0].lost[..] else { panic!("{dataset:?}") };
        assert_eq!((&lost.path, lost.annotations.len()), (&folder.path("gone.jpg"), 1));
        assert_eq!(boxes(&dataset), [CAT], "{files:?}");
    }
}

#[test]
fn spare_labels_of_a_picture_that_is_there_or_in_no_known_split_are_not_lost() {
    let dataset = Folder::with(&[
        ("images/train/a.jpg", ""),
        ("images/val/b.jpg", ""),
        ("labels/a.txt", ROW),
        ("labels/b.txt", ROW),
        ("labels/gone.txt", ROW),
        ("images/test/c.jpg", ""),
        ("images/test/c.txt", ROW),
        ("images/test/c.jpg.txt", ROW),
    ])
    .open("");
    assert_eq!(splits(&dataset), "train 1, val 1, test 1");
    assert!(dataset.splits.iter().all(|split| split.lost.is_empty()));
}

#[test]
fn no_labels_at_all_says_where_they_were_sought() {
    let folder = Folder::with(&[("images/train/a.jpg", "")]);
    assert!(folder.error("").contains("labels/"));
    folder.write("data.yaml", "train: images/train\nnames: [cat]");
    assert!(folder.error("").contains(&*folder.path("labels/train").to_string_lossy()));
}

#[test]
fn one_split_opens_by_any_of_its_folders() {
    let folder = Folder::with(&[
        ("data.yaml", "train: train/images\nval: valid/images\nnames: [cat]"),
        ("train/images/a.jpg", ""),
        ("train/labels/a.txt", "0 0.1 0.1 0.1 0.1"),
        ("valid/images/a.jpg", ""),
        ("valid/labels/a.txt", ROW),
    ]);
    for path in ["valid", "valid/images", "valid/labels"] {
        assert_eq!(boxes(&folder.open(path)), [CAT], "{path}");
    }
}

#[test]
fn two_datasets_are_a_question_that_can_be_answered() {
    let folder = Folder::with(&[
        ("old/a.jpg", ""),
        ("old/a.xml", &xml("cat")),
        ("old/a.txt", ROW),
        ("new/a.jpg", ""),
        ("new/a.xml", &xml("dog")),
    ]);
    let error = folder.error("");
    assert!(
        ["old (VOC)", "old (YOLO)", "new (VOC)"].iter().all(|it| error.contains(it)),
        "{error}"
    );
    let options = OpenOptions::default().with_format(Format::Voc);
    assert_eq!(boxes(&Dataset::open(folder.path(""), &options).unwrap()), ["dog 20 10 60 30", CAT]);
}

#[test]
fn damaged_and_shared_pictures_are_named_and_the_rest_stay() {
    let folder = Folder::with(&[("train/junk.jpg", "<html>"), ("train/a.jpg", "")]);
    let whole = jpeg("cut");
    folder.write("train/cut.jpg", &whole[..whole.len() - 20]);
    folder.write("val/copy.jpg", jpeg("train/a.jpg"));
    for name in ["train/junk", "train/a", "train/cut", "val/copy"] {
        folder.write(&format!("{name}.xml"), xml("cat"));
    }
    let mut dataset = folder.open("");
    dataset.verify_pictures(|| ());
    let named = dataset.problems.iter().map(|it| (it.kind, it.file.clone())).collect::<Vec<_>>();
    let expected = [
        (UnreadablePicture, "train/junk.jpg"),
        (UnreadablePicture, "train/cut.jpg"),
        (SharedPicture, "val/copy.jpg"),
    ];
    assert_eq!(named, expected.map(|(kind, name)| (kind, folder.path(name))));
    assert_eq!((&*splits(&dataset), dataset.splits[0].lost.len()), ("train 1, val 1", 2));
}

#[test]
fn oversized_files_are_refused_unread() {
    for (name, text, limit) in [
        ("a.txt", ROW.into(), limits::LABEL_FILE_BYTES),
        ("a.xml", xml("cat"), limits::LABEL_FILE_BYTES),
        ("data.yaml", String::new(), limits::SETTINGS_BYTES),
    ] {
        let folder = Folder::with(&[("a.jpg", ""), (name, &text)]);
        let file = std::fs::File::options().write(true).open(folder.path(name)).unwrap();
        file.set_len(limit + 1).unwrap();
        assert!(folder.error("").contains(&limit.to_string()), "{name}");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_circles() {
    let folder = Folder::with(&[("store/a.jpg", ""), ("set/labels/a.txt", ROW)]);
    std::os::unix::fs::symlink(folder.path("store"), folder.path("set/images")).unwrap();
    std::os::unix::fs::symlink(folder.path("set"), folder.path("set/labels/again")).unwrap();
    assert_eq!(boxes(&folder.open("set")), ["0 20 10 60 30"]);
}
