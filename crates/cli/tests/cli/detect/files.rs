//! Drawings, label files and COCO results.

use std::fs;

use serde_json::Value;

use super::workplace::Workplace;

#[test]
fn drawings_replace_neither_each_other_nor_inputs_nor_earlier_results() {
    let place = Workplace::new();
    place.picture("a/x.png", 128, 1);
    place.picture("b/x.png", 128, 2);
    let read = |name| fs::read(place.path(name)).unwrap();
    let original = read("a/x.png");
    place.detect("a b --draw out").succeeds();
    let drawn = read("out/a/x.png");
    assert!(drawn != original && drawn != read("out/b/x.png"));

    place.detect("a b --draw out").succeeds();
    place.detect("a b --draw out --classes red").fails(1, "--overwrite");
    assert_eq!(read("out/a/x.png"), drawn);
    place.detect("a b --draw out --classes red --overwrite").succeeds();
    assert_ne!(read("out/a/x.png"), drawn);
    place.detect("a --draw a --overwrite").fails(1, "is an input");
    assert_eq!(read("a/x.png"), original);
    assert_eq!(place.detect(". --draw out --overwrite --format jsonl").succeeds().lines().len(), 2);
}

#[test]
fn labels_open_as_a_dataset_and_results_score_against_it() {
    let place = Workplace::new();
    (0..4).for_each(|col| place.picture(&format!("set/images/{col}.v1.png"), 64, col));
    place.detect("set/images --format yolo --out set/labels").succeeds();
    let rows = fs::read_to_string(place.path("set/labels/1.v1.txt")).unwrap();
    assert_eq!(
        rows,
        "0 0.375000 0.125000 0.250000 0.250000\n1 0.125000 0.875000 0.250000 0.250000\n"
    );
    place.detect("set/images --format yolo").succeeds();
    for data in ["set", "runs/labels --images set/images"] {
        let report: Value =
            serde_json::from_str(&place.run(&format!("check {data} --json")).succeeds().out)
                .unwrap();
        assert_eq!((&report["boxes"], &report["classes"][1]), (&8.into(), &"green".into()));
    }

    // A COCO file whose ids follow neither the pictures' names nor the model's order of classes.
    let cell = |id: u8, category, x: u8, y| {
        format!(r#"{{"id":{id},"image_id":7,"category_id":{category},"bbox":[{x},{y},16,16]}}"#)
    };
    let truth = format!(
        r#"{{"images":[{{"id":7,"file_name":"images/2.v1.png","width":64,"height":64}}],"annotations":[{},{}],
            "categories":[{{"id":0,"name":"green"}},{{"id":1,"name":"red"}}]}}"#,
        cell(1, 1, 32, 0),
        cell(2, 0, 0, 48)
    );
    fs::write(place.path("set/truth.json"), truth).unwrap();
    for (flags, image_id) in [("", Value::from("2.v1")), (" --data set/truth.json", 7.into())] {
        let results =
            place.detect(&format!("set/images/2.v1.png --format coco{flags}")).succeeds().out;
        assert_eq!(serde_json::from_str::<Value>(&results).unwrap()[0]["image_id"], image_id);
        fs::write(place.path("results.json"), results).unwrap();
        let scores = place.run("score set/truth.json results.json --json").succeeds().out;
        assert!(
            serde_json::from_str::<Value>(&scores).unwrap()["AP"].as_f64().unwrap() > 0.999,
            "{flags}"
        );
    }
}

#[test]
fn not_even_overwrite_replaces_a_file_of_a_dataset() {
    let place = Workplace::new();
    for name in ["set/images/val/a.png", "flat/a.png", "new/a.png"] {
        place.picture(name, 64, 1);
    }
    let truth = "0 0.5 0.5 0.1 0.1\n";
    fs::create_dir_all(place.path("set/labels/val")).unwrap();
    for (pictures, labels) in [("set/images/val", "set/labels/val"), ("flat", "flat")] {
        let file = place.path(labels).join("a.txt");
        fs::write(&file, truth).unwrap();
        place
            .detect(&format!("{pictures} --format yolo --out {labels} --overwrite"))
            .fails(1, "dataset");
        assert_eq!(fs::read_to_string(file).unwrap(), truth);
    }
    let original = fs::read(place.path("flat/a.png")).unwrap();
    place.detect("new --format coco --data flat --draw flat --overwrite").fails(1, "is an input");
    assert_eq!(fs::read(place.path("flat/a.png")).unwrap(), original);
}

#[test]
fn only_a_datasets_own_picture_or_a_copy_takes_its_coco_id() {
    let place = Workplace::new();
    place.picture("set/a.png", 64, 1);
    fs::write(place.path("set/a.txt"), "0 0.5 0.5 0.1 0.1").unwrap();
    fs::write(place.path("set/classes.txt"), "red\ngreen").unwrap();
    place.picture("copy/a.png", 64, 1);
    place.picture("other/a.png", 128, 2);
    place.detect("copy --format coco --data set").succeeds();
    place.detect("other --format coco --data set").fails(1, "not the dataset's picture");
}

#[test]
fn names_that_are_the_same_number_get_different_coco_ids() {
    let place = Workplace::new();
    place.picture("in/007.png", 64, 1);
    place.picture("in/7.png", 64, 2);
    let results = place.detect("in --format coco --classes red").succeeds().out;
    let results: Vec<Value> = serde_json::from_str(&results).unwrap();
    let ids: Vec<_> = results.iter().map(|result| result["image_id"].to_string()).collect();
    assert_eq!(ids, ["7", r#""7.png""#]);
}
