//! Real datasets and exports.

use gridsight_data::{Dataset, OpenOptions, check};
use gridsight_testing::reference;

use crate::convert::FORMATS;
use crate::fixture::{Folder, splits};

fn open(name: &str, images: Option<&str>) -> Dataset {
    let mut options = OpenOptions::default();
    options.images = images.map(reference);
    Dataset::open(reference(name), &options).unwrap()
}

/// Fails unless the two have the same boxes, in any order, to within `tolerance` pixels.
fn assert_same_boxes(ours: &Dataset, theirs: &Dataset, tolerance: f32) {
    assert_eq!(check(ours).boxes, check(theirs).boxes);
    for sample in ours.samples() {
        let twin = theirs.samples().find(|it| it.path.file_name() == sample.path.file_name());
        for truth in sample.truths() {
            let is_there = twin.unwrap().truths().any(|other| {
                let edges =
                    <[f32; 4]>::from(truth.rect).into_iter().zip(<[f32; 4]>::from(other.rect));
                ours.classes[truth.class_id] == theirs.classes[other.class_id]
                    && edges.into_iter().all(|(a, b)| (a - b).abs() <= tolerance)
            });
            assert!(is_there, "{truth:?} of {}", sample.path.display());
        }
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn real_datasets_open_as_they_are_and_survive_every_writer() {
    for (name, expected, boxes) in [
        ("data/bccd", "train 205, val 87, test 72", 4888 - 2),
        ("data/coco-val129", "val 129", 1196 - 16),
        ("data/insects-sample", "train 3, val 3", 37),
        ("data/exports/roboflow-yolov5-cells", "train 32, val 3, test 3", 3947),
        ("data/exports/label-studio-yolo", "all 5", 19),
    ] {
        let dataset = open(name, None);
        assert_eq!((&*splits(&dataset), check(&dataset).boxes), (expected, boxes));
        for format in FORMATS {
            let folder = Folder::with(&[]);
            dataset.write(format, folder.path(""), || ()).unwrap();
            assert_same_boxes(&dataset, &folder.open(""), 0.01);
        }
    }
    let empty =
        Dataset::open(reference("data/exports/roboflow-unedited-yaml"), &Default::default());
    assert!(empty.unwrap_err().to_string().contains("none of the pictures"));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn one_truth_in_three_formats_gives_the_same_boxes() {
    let open =
        |name| open(&format!("data/voc2012-100/gts/{name}"), Some("data/voc2012-100/images"));
    let voc = open("pascalvoc_format");
    assert_eq!((check(&voc).boxes, check(&voc).difficult), (273, 38));
    for name in ["coco_format_v1", "coco_format_v2", "yolo_format"] {
        assert_same_boxes(&voc, &open(name), 0.01);
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn video_frames_in_two_splits_are_found_and_like_photographs_are_not() {
    let similar = |name: &str| {
        let mut dataset = open(&format!("data/suite/{name}"), None);
        dataset.verify_pictures(|| ());
        let kinds = dataset.problems.iter().map(|problem| problem.kind);
        kinds.filter(|kind| *kind == gridsight_data::ProblemKind::SimilarPicture).count()
    };
    assert!(similar("aquarium") >= 5);
    assert_eq!(similar("pothole"), 0);
}
