//! Boxes follow their picture and their own rotation, in every format.

use gridsight_data::ProblemKind::{SwappedCorners, TinyBox, WrongSize};
use gridsight_data::{Dataset, Format, OpenOptions};
use gridsight_geometry::ImageSize;

use crate::fixture::{CAT, Folder, boxes, json, messages, problems, turned_jpeg, xml};
use crate::spelling::{Scene, spell};

/// The formats that state a picture's size beside boxes in pixels.
const SIZED: [Format; 5] = [Format::Voc, Format::Coco, Format::Labelme, Format::Cvat, Format::Csv];

fn cat_at(format: Format, size: ImageSize, corners: [f64; 4]) -> Folder {
    spell(format, &[Scene { size, ..Scene::new("a.jpg", &[("cat", corners)]) }])
}

fn cat(format: Format, corners: [f64; 4]) -> Folder {
    cat_at(format, ImageSize::new(80, 40), corners)
}

#[test]
fn corners_are_put_in_order() {
    for format in Format::all() {
        for corners in [[60.0, 30.0, 20.0, 10.0], [60.0, 10.0, 20.0, 30.0]] {
            let dataset = cat(format, corners).open("");
            assert_eq!(boxes(&dataset), [CAT], "{format}");
            assert_eq!(dataset.splits[0].samples[0].annotations[0].area, 800.0);
            // labelme keeps the corners as they were dragged, so there it is no fault.
            assert!(format == Format::Labelme || problems(&dataset)[0].0 == SwappedCorners);
        }
    }
}

#[test]
fn fractions_where_pixels_belong_are_an_error_and_tiny_boxes_a_warning() {
    for format in Format::all() {
        if format != Format::Yolo {
            let folder = cat(format, [0.1, 0.1, 0.4, 0.4]);
            assert!(folder.error("").contains("look like fractions"), "{format}");
            assert!(Dataset::open_labels(folder.path(""), &OpenOptions::default()).is_err());
        }
        assert_eq!(
            problems(&cat(format, [5.0, 5.0, 6.5, 30.0]).open(""))[0].0,
            TinyBox,
            "{format}"
        );
    }
}

#[test]
fn boxes_drawn_before_exif_rotation_turn_with_the_picture() {
    // Create ML has no size, but this box would not fit the upright picture.
    for format in SIZED.into_iter().chain([Format::CreateMl]) {
        for (orientation, expected) in
            [(6, "cat 25 50 35 70"), (8, "cat 5 10 15 30"), (5, "cat 5 50 15 70")]
        {
            let folder = cat(format, [50.0, 5.0, 70.0, 15.0]);
            folder.write("a.jpg", turned_jpeg(orientation));
            assert_eq!(boxes(&folder.open("")), [expected], "{format} {orientation}");
        }
    }
    for format in SIZED {
        let upright = cat_at(format, ImageSize::new(40, 80), [5.0, 10.0, 15.0, 30.0]);
        let larger = cat_at(format, ImageSize::new(160, 80), [100.0, 10.0, 140.0, 30.0]);
        for folder in [upright, larger] {
            folder.write("a.jpg", turned_jpeg(8));
            assert_eq!(boxes(&folder.open("")), ["cat 5 10 15 30"], "{format}");
        }
    }
}

#[test]
fn boxes_scale_with_a_resized_picture_for_training_and_for_scores() {
    for format in SIZED {
        for (size, corners) in [
            (ImageSize::new(160, 80), [40.0, 20.0, 120.0, 60.0]),
            (ImageSize::square(20), [5.0, 5.0, 15.0, 15.0]),
        ] {
            let folder = cat_at(format, size, corners);
            let truth = Dataset::open_truth(folder.path(""), &OpenOptions::default()).unwrap();
            for dataset in [folder.open(""), truth] {
                assert_eq!(
                    (boxes(&dataset), problems(&dataset)[0].0),
                    (vec![CAT.into()], WrongSize),
                    "{format}"
                );
                assert_eq!(dataset.splits[0].samples[0].annotations[0].area, 800.0);
            }
        }
    }
}

#[test]
fn a_stated_size_that_the_boxes_belie_is_not_followed_and_an_unknown_turn_is_an_error() {
    for format in SIZED {
        for size in [ImageSize::square(32), ImageSize::new(40, 80)] {
            let dataset = cat_at(format, size, [20.0, 10.0, 60.0, 30.0]).open("");
            assert_eq!(boxes(&dataset), [CAT], "{format}");
            assert!(messages(&dataset).contains("kept as written"));
        }
        let turned = cat_at(format, ImageSize::new(40, 80), [10.0, 20.0, 30.0, 60.0]);
        assert!(turned.error("").contains("which way"), "{format}");
    }
}

#[test]
fn boxes_that_fit_a_turned_picture_either_way_are_an_error_unless_others_settle_it() {
    let sideways = |name, corners| Scene {
        size: ImageSize::new(40, 80),
        ..Scene::new(name, &[("cat", corners)])
    };
    let doubtful = sideways("a.jpg", [5.0, 10.0, 15.0, 30.0]);
    let telling = sideways("b.jpg", [20.0, 10.0, 60.0, 30.0]);
    for format in SIZED {
        let alone = spell(format, std::slice::from_ref(&doubtful));
        assert!(alone.error("").contains("either it has been turned"), "{format}");
        let dataset = spell(format, &[doubtful.clone(), telling.clone()]).open("");
        assert_eq!(boxes(&dataset), ["cat 5 10 15 30", CAT], "{format}");
        assert!(dataset.notes[0].contains("swap width and height"));
    }
}

#[test]
fn a_rotated_box_gives_the_box_around_it() {
    // The 40x20 box around 40,20 is 20x40 at a right angle, and 42.4 a side at 45 degrees.
    for (degrees, expected) in [
        (90.0, [30.0, 0.0, 20.0, 40.0]),
        (-135.0, [18.8, -1.2, 42.4, 42.4]),
        (0.0f64, [20.0, 10.0, 40.0, 20.0]),
    ] {
        let attribute = format!(
            "<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
        );
        let own = format!(
            "<robndbox><cx>40</cx><cy>20</cy><w>40</w><h>20</h><angle>{}</angle></robndbox>",
            degrees.to_radians()
        );
        let shape = format!(
            r#"<box label="cat" xtl="20" ytl="10" xbr="60" ybr="30" rotation="{degrees}"/>"#
        );
        for (name, text) in [
            (
                "set.json",
                json("a.jpg").replace(
                    "\"bbox\"",
                    &format!(r#""attributes": {{"rotation": {degrees}}}, "bbox""#),
                ),
            ),
            (
                "set.json",
                json("a.jpg").replace("\"bbox\"", &format!(r#""rotation": {degrees}, "bbox""#)),
            ),
            ("a.xml", xml("cat").replace("</object>", &format!("{attribute}</object>"))),
            ("a.xml", format!("<annotation><object><name>cat</name>{own}</object></annotation>")),
            (
                "set.xml",
                format!(r#"<annotations><image name="a.jpg">{shape}</image></annotations>"#),
            ),
            (
                "set.csv",
                format!("file,class,x1,y1,x2,y2,rotation\na.jpg,cat,20,10,60,30,{degrees}"),
            ),
        ] {
            let dataset = Folder::with(&[(name, &text), ("a.jpg", "")]).open("");
            let bounds = <[f64; 4]>::from(dataset.splits[0].samples[0].annotations[0].bounds);
            assert_eq!(bounds.map(|value| (value * 10.0).round() / 10.0), expected, "{text}");
        }
    }
}
