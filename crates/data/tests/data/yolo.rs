//! YOLO rows, and the files that list them.

use gridsight_data::ProblemKind::{BadLabel, ClippedBox, DuplicateBox, EmptyBox, MissingPicture};
use gridsight_data::{Dataset, Error, OpenOptions, check};

use crate::fixture::{CAT, Folder, ROW, boxes, problems, splits};

fn labelled(rows: &str) -> Folder {
    Folder::with(&[("images/a.jpg", ""), ("labels/a.txt", rows), ("classes.txt", "cat\ndog\n")])
}

fn described(yaml: &str) -> Folder {
    Folder::with(&[
        ("pets/data.yaml", yaml),
        ("pets/train/images/a.jpg", ""),
        ("pets/train/labels/a.txt", ROW),
        ("pets/valid/images/a.jpg", ""),
        ("pets/valid/labels/a.txt", ROW),
    ])
}

#[test]
fn rows_and_polygons_mix() {
    let rows = "1.000e+00 0.5 0.5 0.5 0.5\n0,0.5,0.5,0.5,0.5\n1 0.1 0.1 0.5 0.2 0.3 0.9\n";
    assert_eq!(boxes(&labelled(rows).open("")), ["dog 20 10 60 30", CAT, "dog 8 4 40 36"]);
}

#[test]
fn a_bad_row_is_an_error_with_its_file_and_line_and_inspection_lists_them_all() {
    for row in ["1.5 .5 .5 .1 .1", "0 nan .5 .1 .1", "0 40 20 10 10", "2 .5 .5 .1 .1"] {
        let folder = labelled(&format!("{ROW}\n{row}\n{row}"));
        assert!(folder.error("").contains("a.txt:3: "), "{row}");
        let dataset = Dataset::inspect(folder.path(""), &OpenOptions::default()).unwrap();
        assert_eq!(problems(&dataset), [(BadLabel, Some(3)), (BadLabel, Some(4))]);
    }
}

#[test]
fn doubtful_boxes_are_reported_and_the_picture_stays() {
    let dataset = labelled(&format!("0 0.95 0.5 0.2 0.5\n0 0.5 0.5 0 0.5\n{ROW}{ROW}")).open("");
    assert_eq!(boxes(&dataset), ["cat 68 10 80 30", CAT, CAT]);
    let expected = [(EmptyBox, Some(2)), (DuplicateBox, Some(4)), (ClippedBox, Some(1))];
    assert_eq!(problems(&dataset), expected);
    assert_eq!(check(&dataset).boxes, 3);
}

#[test]
fn paths_from_elsewhere_are_resolved_beside_the_yaml_and_said_so() {
    for paths in [
        "train: ../train/images\nval: ../valid/images",
        r"train: C:\me\pets\train\images\nval: C:\me\pets\valid\images"
            .replace(r"\n", "\n")
            .as_str(),
        "train: /content/pets-1/train/images\nval: /content/pets-1/val/images",
        "path: /home/me/datasets/other\ntrain: train/images\nval: [valid/images]",
    ] {
        let folder = described(&format!("{paths}\nnames: [cat]"));
        folder.write("train/images/stranger.jpg", "of another dataset");
        let dataset = folder.open("pets/data.yaml");
        assert_eq!((&*splits(&dataset), problems(&dataset)), ("train 1, val 1", vec![]), "{paths}");
        assert_eq!(boxes(&dataset), [CAT, CAT]);
        assert!(dataset.notes[0].contains("beside"), "{paths}");
    }
}

#[test]
fn a_missing_split_is_reported_and_never_filled_from_another() {
    let dataset =
        described("train: train\nval: valid\ntest: ../test/images\nnames: [cat]").open("pets");
    assert_eq!(splits(&dataset), "train 1, val 1");
    assert_eq!(problems(&dataset), [(MissingPicture, None)]);
    assert_eq!(boxes(&dataset), [CAT, CAT]);
}

#[test]
fn names_stay_as_spelled_and_may_have_gaps() {
    let folder = described("train: train/images\nnames:\n\t7: 007\n\t0: no\n\t'3': 1.10\n");
    folder.write("pets/train/labels/a.txt", "7 0.5 0.5 0.5 0.5");
    let dataset = folder.open("pets");
    assert_eq!(dataset.classes, ["no", "1.10", "007"]);
    assert_eq!((&*boxes(&dataset)[0], dataset.category_ids), ("007 20 10 60 30", vec![0, 3, 7]));
}

#[test]
fn cvats_lists_are_resolved_beside_the_file() {
    let folder = Folder::with(&[
        (
            "obj.data",
            "classes = 1\ntrain = data/train.txt\nvalid = data/v.txt\nnames = data/obj.names",
        ),
        ("obj.names", "cat"),
        ("train.txt", "data/obj_train_data/a b.jpg\ndata/obj_train_data/gone.jpg"),
        ("v.txt", r"D:\darknet\data\obj_train_data\c.png"),
        ("obj_train_data/a b.jpg", ""),
        ("obj_train_data/a b.txt", ROW),
        ("obj_train_data/c.jpg", ""),
        ("obj_train_data/c.txt", ROW),
    ]);
    let dataset = folder.open("");
    assert_eq!((&*splits(&dataset), boxes(&dataset).len()), ("train 1, val 1", 2));
    assert_eq!(problems(&dataset), [(MissingPicture, Some(2))]);
}

#[test]
fn pictures_may_lie_apart() {
    let folder = Folder::with(&[
        ("set/data.yaml", "train: images/train\nval: images/val\nnames: [cat]"),
        ("set/labels/train/a.txt", ROW),
        ("set/labels/val/b.txt", ROW),
        ("found/classes.txt", "cat"),
        ("found/a.txt", ROW),
        ("camera/a.jpg", ""),
        ("camera/b.jpg", ""),
    ]);
    assert!(folder.error("set").contains("--images"));
    let options = OpenOptions::default().with_images(folder.path("camera"));
    assert_eq!(splits(&Dataset::open(folder.path("set"), &options).unwrap()), "train 1, val 1");
    assert_eq!(boxes(&Dataset::open(folder.path("found"), &options).unwrap()), [CAT]);
}

#[test]
fn keypoints_are_not_taken_for_polygons() {
    let folder = described("train: train/images\nkpt_shape: [1, 2]\nnames: [cat]");
    folder.write("pets/train/labels/a.txt", "0 0.5 0.5 0.5 0.5 0.1 0.1");
    assert_eq!(boxes(&folder.open("pets")), [CAT]);
}

#[test]
fn training_pictures_never_stand_in_for_missing_ones_in_a_score() {
    let train = [("images/train/a.jpg", ""), ("labels/train/a.txt", ROW)];
    let yaml = "train: images/train\nval: images/val\nnames: [cat]\n";
    for rest in [("labels/val/b.txt", ROW), ("data.yaml", yaml)] {
        let dataset = Folder::with(&[train[0], train[1], rest]).open("");
        assert!(matches!(dataset.scoring_split(None), Err(Error::OnlyTrainFound)), "{rest:?}");
        assert!(dataset.scoring_split(Some("train")).is_ok());
    }
    let dataset = Folder::with(&[train[0], train[1], ("labels/train/b.txt", ROW)]).open("");
    assert_eq!(dataset.scoring_split(None).unwrap().lost.len(), 1);
}

#[test]
fn any_columns_after_a_box_are_passed_over_or_called_ambiguous() {
    let dog = "dog 40 20 72 36";
    let with = |first: &str, second: &str| {
        labelled(&format!("0 0.5 0.5 0.5 0.5 {first}\n1 0.7 0.7 0.4 0.4 {second}\n"))
    };
    for (first, second) in [
        ("0.91", "0.55"),
        ("7", "12"),
        ("0.91 1", "0.55 2"),
        ("0.4 0.3 2 0.6 0.7 1", "0.6 0.8 2 0 0 0"),
        ("0.4 0.3 1 0.6 0.7 1", "0.6 0.8 1 0 0 0"),
        ("0.4 0.3 2 0.6 0.7 2 0.9", "0.6 0.8 2 0.8 0.6 2 0.8"),
    ] {
        let dataset = with(first, second).open("");
        assert_eq!(boxes(&dataset), [CAT, dog], "{first}");
        assert!(dataset.notes[0].contains("follows the box in 2 rows"), "{:?}", dataset.notes);
    }
    for (first, second) in [("0.4 0.3 0.6 0.7", "0.6 0.8 0.8 0.6"), ("0.9 0.1", "0.2 0.95")] {
        let folder = with(first, second);
        assert!(folder.error("").contains("a.txt:1: rows of"), "{first}");
        folder.write("data.yaml", "train: images\nnames: [cat, dog]\ntask: detect");
        assert_eq!(boxes(&folder.open("")), [CAT, dog]);
    }
    let folder = with("0.4 0.3 0.6 0.7", "0.6 0.8 0.8 0.6");
    folder.write("data.yaml", "train: images\nnames: [cat, dog]\ntask: segment");
    assert_eq!(boxes(&folder.open("")), ["cat 32 12 48 28", "dog 32 16 64 32"]);
    // As polygons, these would have no area.
    let on_a_line =
        labelled("0 0.25 0.25 0.3 0.3 0.2 0.2 0.3 0.3\n1 0.7 0.7 0.4 0.4 0.6 0.6 0.8 0.8");
    assert_eq!(boxes(&on_a_line.open("")), ["cat 8 4 32 16", dog]);
}

#[test]
fn reading_rows_as_polygons_is_said() {
    for (rows, expected) in [
        ("0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75", CAT),
        ("0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75 0.9", CAT),
        ("0 0.4 0.4 0.6 0.4 0.6 0.6 0.4 0.6", "cat 32 16 48 24"),
        ("0 0.3 0.3 0.5 0.2 0.7 0.3 0.6 0.6 0.4 0.6", "cat 24 8 56 24"),
    ] {
        let dataset = labelled(rows).open("");
        assert_eq!(boxes(&dataset), [expected], "{rows}");
        assert!(dataset.notes[0].contains("1 row as polygons"), "{rows}");
    }
}

#[test]
fn backslashes_in_double_quotes_are_named_as_the_cause() {
    for path in [r"C:\Users\u\train", r"D:\pets\train", r"train\images", r"pets\train"] {
        let error = described(&format!("train: \"{path}\"\nnames: [cat]")).error("pets");
        assert!(error.contains("backslashes"), "{path}: {error}");
    }
}

#[test]
fn columns_are_not_taken_for_corners_just_because_rows_differ_or_overhang() {
    for rows in [
        "0 0.5 0.5 0.4 0.3 0.6 0.4 0.4 0.6 0.6 0.6\n0 0.2 0.2 0.1 0.1",
        "0 0.5 0.5 0.4 0.3 0.9 1\n0 0.2 0.2 0.1 0.1",
        "0 0.05 0.25 0.3 0.3 0.1 0.3 0.15 0.2",
    ] {
        let folder = Folder::with(&[("a.jpg", ""), ("a.txt", rows), ("classes.txt", "cat")]);
        assert!(folder.error("").contains("ambiguous"), "{rows}");
        folder.write("data.yaml", "train: .\nnames: [cat]\ntask: detect");
        assert!(folder.open("").notes[0].contains("follows the box"), "{rows}");
    }
}

#[test]
fn a_score_before_the_box_is_named_in_labels_and_in_results() {
    let folder = Folder::with(&[("a.jpg", ""), ("a.txt", "0 0.97 0.25 0.25 0.3 0.3")]);
    assert!(folder.error("").contains("a.txt:1: the rows seem to have a score before the box"));
    let error = gridsight_data::Results::open(folder.path("")).err().unwrap();
    assert!(error.to_string().contains("score before the box"));
}
