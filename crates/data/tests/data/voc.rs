//! VOC files and their layouts.

use gridsight_data::ProblemKind::{UnusedPicture, WrongSize};
use gridsight_data::{Dataset, OpenOptions, check};
use gridsight_geometry::ImageSize;

use crate::fixture::{CAT, Folder, SIZE, boxes, jpeg, problems, splits, turned_jpeg, xml};

#[test]
fn untidy_files_give_their_objects_own_boxes() {
    let text = "\n<?xml version='1.0'?><annotation verified='yes'><filename>other.png</filename>
        <size><width>0</width><height>0</height></size>
        <object><part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax>
        <ymax>2</ymax></bndbox></part><name> R&amp;D </name><pose/>
        <bndbox><ymax>30.25</ymax><xmin> 0 </xmin><ymin>1e1</ymin><xmax>60.5</xmax></bndbox>
        </object></annotation>";
    let dataset = Folder::with(&[("a.xml", text), ("a.jpg", "")]).open("");
    let sample = &dataset.splits[0].samples[0];
    assert_eq!((&dataset.classes[..], sample.size), (&["R&D".to_owned()][..], SIZE));
    let [annotation] = sample.annotations[..] else { panic!("{sample:?}") };
    assert_eq!((annotation.bounds, annotation.difficult), ([0.0, 10.0, 60.5, 20.25].into(), false));
    assert_eq!(problems(&dataset), []);
}

#[test]
fn a_declared_encoding_is_followed_and_an_undeclared_one_is_not_guessed() {
    let folder = Folder::with(&[("a.jpg", "")]);
    let declared = format!("<?xml version=\"1.0\" encoding=\"GBK\"?>{}", xml("苹果"));
    folder.write("a.xml", encoding_rs::GBK.encode(&declared).0);
    assert_eq!(folder.open("").classes, ["苹果"]);
    folder.write("a.xml", encoding_rs::GBK.encode(&xml("苹果")).0);
    assert!(folder.error("").contains("a.xml: it is not UTF-8"));
}

#[test]
fn faulty_files_name_their_line() {
    for (text, expected) in [
        (xml("cat").replace(">20<", ">left<"), "a.xml:4: <xmin> is \"left\""),
        (xml("cat").replace("<ymin>10</ymin>", ""), "a.xml:2: an object has no <bndbox>"),
        (xml(""), "a.xml:2: an object has no <name>"),
        (xml("cat").replace("</annotation>", ""), "cut off"),
        (format!("<annotation>{}", "<a>".repeat(100_000)), "limit"),
    ] {
        let error = Folder::with(&[("a.xml", &text), ("a.jpg", "")]).error("");
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_union_list_neither_counts_twice_nor_leaks() {
    let folder = Folder::with(&[
        ("VOCdevkit/VOC2007/ImageSets/Main/train.txt", "a\n"),
        ("VOCdevkit/VOC2007/ImageSets/Main/val.txt", "b\n"),
        ("VOCdevkit/VOC2007/ImageSets/Main/trainval.txt", "a\nb\n"),
        ("VOCdevkit/VOC2007/ImageSets/Main/test.txt", "c\n"),
        ("VOCdevkit/VOC2007/ImageSets/Main/cat_train.txt", "a  1\n"),
        ("VOCdevkit/VOC2007/SegmentationClass/a.png", ""),
    ]);
    for name in ["a", "b", "c", "d"] {
        folder.write(&format!("VOCdevkit/VOC2007/Annotations/{name}.xml"), xml("cat"));
        folder.write(&format!("VOCdevkit/VOC2007/JPEGImages/{name}.jpg"), jpeg(name));
    }
    for path in ["", "VOCdevkit/VOC2007/Annotations", "VOCdevkit/VOC2007/JPEGImages"] {
        let dataset = folder.open(path);
        assert_eq!(splits(&dataset), "train 1, val 1, test 1, unlisted 1", "{path}");
        assert_eq!(check(&dataset).images, 4);
        assert_eq!(dataset.split("trainval").unwrap().samples.len(), 2);
        assert_eq!(dataset.training_splits(0).unwrap().train.samples[0].id, "a".into());
    }
}

#[test]
fn a_file_that_gives_its_size_needs_no_picture_to_be_scored() {
    let size = "<annotation><size><width>80</width><height>40</height></size>";
    let sized = xml("cat").replace("<annotation>", size);
    let folder = Folder::with(&[("a.xml", &sized), ("a.jpg", ""), ("gone.xml", &sized)]);
    let dataset = Dataset::open_labels(folder.path(""), &OpenOptions::default()).unwrap();
    assert_eq!(boxes(&dataset), [CAT, CAT]);
}

#[test]
fn classes_that_differ_in_case_are_two() {
    let folder = Folder::with(&[
        ("train/annotations/xmls/1.xml", &xml("linnaeus")),
        ("train/images/1.jpeg", ""),
        ("val/annotations/xmls/1.xml", &xml("Linnaeus")),
        ("val/images/1.jpeg", ""),
        ("test/images/1.jpeg", ""),
    ]);
    let dataset = folder.open("");
    assert_eq!(boxes(&dataset), ["linnaeus 20 10 60 30", "Linnaeus 20 10 60 30"]);
    assert_eq!(splits(&dataset), "train 1, val 1");
    assert_eq!(problems(&dataset), [(UnusedPicture, None)]);
}

#[test]
fn sizes_are_upright_unless_the_orientation_is_invalid() {
    let sized = "<annotation><size><width>80</width><height>40</height></size>";
    let folder = Folder::with(&[("a.xml", &xml("cat").replace("<annotation>", sized))]);
    let open_turned = |orientation: u8| {
        folder.write("a.jpg", turned_jpeg(orientation));
        folder.open("")
    };
    let turned = open_turned(6);
    assert_eq!(turned.splits[0].samples[0].size, ImageSize::new(40, 80));
    assert_eq!(problems(&turned)[0].0, WrongSize);
    assert_eq!(boxes(&open_turned(99)), [CAT]);
}
