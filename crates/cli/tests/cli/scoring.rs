//! `gridsight eval` and `gridsight score`.

use std::fs;
use std::path::Path;

use assert_cmd::assert::Assert;
use gridsight::ImageSize;
use gridsight::image::Picture;
use gridsight_testing::reference;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A network of one cell, which always finds its first class in the middle half of the picture.
const CFG: &str = "[net]\nwidth=32\nheight=32\nchannels=3\n[maxpool]\nsize=32\nstride=32\n\
    [convolutional]\nfilters=7\nsize=1\nactivation=linear\n\
    [yolo]\nmask=0\nanchors=16,16\nclasses=2\nnum=1\n";
const BIASES: [f32; 7] = [0.0, 0.0, 0.0, 0.0, 5.0, 5.0, -20.0];
const MIDDLE: [u32; 4] = [20, 20, 40, 40];

/// That model as `net.cfg`, and two pictures with a cat in the middle, labelled both in
/// `truth.json` (with no pictures beside it) and in the YOLO dataset `yolo`.
fn fixture() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, contents: &[u8]| {
        gridsight::files::write(&folder.path().join(name), contents).unwrap();
    };
    write("net.cfg", CFG.as_bytes());
    write("net.names", b"cat\nyeti\n");
    let header = [0_i32, 2, 0, 0, 0].map(i32::to_le_bytes).concat();
    write("net.weights", &[header, BIASES.map(f32::to_le_bytes).concat(), vec![0; 84]].concat());

    write("yolo/classes.txt", b"dog\ncat\n");
    for id in [1, 2] {
        let picture = Picture::filled(ImageSize::square(80), [id * 60; 3]);
        write(&format!("yolo/images/{id}.png"), &picture.to_png().unwrap());
        write(&format!("yolo/labels/{id}.txt"), b"1 0.5 0.5 0.5 0.5\n");
    }
    let image = |id| json!({"id": id, "file_name": format!("{id}.png"), "width": 80, "height": 80});
    let cat = |id| json!({"id": id, "image_id": id, "category_id": 9, "bbox": MIDDLE});
    let truth = json!({
        "images": [image(2), image(1)],
        "categories": [{"id": 4, "name": "dog"}, {"id": 9, "name": "<script>cat"}],
        "annotations": [cat(1), cat(2)],
    });
    write("coco/truth.json", truth.to_string().as_bytes());
    folder
}

/// Runs a command line, whose words hold no spaces, in `folder`.
fn run(folder: &Path, line: &str) -> Assert {
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("gridsight");
    command.current_dir(folder).args(line.split_whitespace()).assert()
}

/// Writes `results.json` from rows of image id, category id and box, all with one score.
fn write_results(folder: &TempDir, rows: &[(u32, u32, [u32; 4])]) {
    let results = rows.iter().map(|(image, category, bbox)| {
        json!({"image_id": image, "category_id": category, "bbox": bbox, "score": 0.5})
    });
    fs::write(folder.path().join("results.json"), results.collect::<Value>().to_string()).unwrap();
}

fn scores(run: &Assert) -> Value {
    serde_json::from_slice(&run.get_output().stdout).unwrap()
}

#[track_caller]
fn assert_warns(run: &Assert, text: &str) {
    let messages = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(messages.contains(text), "{text:?} is not in {messages:?}");
}

#[test]
fn score_needs_no_pictures_and_breaks_ties_by_image_id() {
    let folder = fixture();
    write_results(&folder, &[(2, 9, MIDDLE), (1, 9, [0, 0, 5, 5])]);
    let line = "score coco/truth.json results.json --json --metric voc12";
    // The false alarm ranks first, so half of the objects are found at half precision.
    assert_eq!(scores(&run(folder.path(), line).success())["mAP"], 0.25);
}

#[test]
fn score_prints_json_a_table_and_a_page() {
    let folder = fixture();
    write_results(&folder, &[(1, 9, MIDDLE), (2, 9, MIDDLE)]);
    let found = scores(&run(folder.path(), "score coco/truth.json results.json --json").success());
    assert_eq!([&found["AP"], &found["APm"], &found["APs"]], [1.0, 1.0, -1.0]);
    assert_eq!(found["per_class"][0]["AP"], Value::Null);
    assert_eq!(found["per_class"][1]["objects"], 2);
    assert_eq!(found["best_f1"]["score"], 0.5);

    let shown = run(folder.path(), "score coco/truth.json results.json --report out/page.html");
    let table = String::from_utf8_lossy(&shown.success().get_output().stdout).into_owned();
    assert!(
        table.contains("1.000  <script>cat") && table.contains("2 images, 2 objects"),
        "{table}"
    );
    let page = fs::read_to_string(folder.path().join("out/page.html")).unwrap();
    assert!(page.contains("script&#62;cat") && !page.contains("<script"));
}

#[test]
fn no_results_score_zero() {
    let folder = fixture();
    write_results(&folder, &[]);
    let found = scores(&run(folder.path(), "score coco/truth.json results.json --json").success());
    assert_eq!((&found["AP"], &found["best_f1"]), (&json!(0.0), &Value::Null));
}

#[test]
fn results_for_an_unknown_image_are_an_error() {
    let folder = fixture();
    write_results(&folder, &[(777, 9, MIDDLE)]);
    assert_warns(&run(folder.path(), "score coco/truth.json results.json").code(1), "777");
}

#[test]
fn category_ids_that_a_yolo_dataset_lacks_need_names() {
    let folder = fixture();
    write_results(&folder, &[(1, 2, MIDDLE), (2, 2, MIDDLE), (2, 1, MIDDLE)]);
    assert_warns(&run(folder.path(), "score yolo results.json").code(1), "--names");

    fs::write(folder.path().join("theirs.txt"), "\u{feff}dog \r\ncat\r\n\r\n").unwrap();
    let line = "score yolo results.json --names theirs.txt --first-id 1 --json";
    assert_eq!(scores(&run(folder.path(), line).success())["AP"], 1.0);
}

#[test]
fn voc_takes_any_match_threshold_and_coco_none() {
    let folder = fixture();
    write_results(&folder, &[(1, 1, [20, 20, 40, 30]), (2, 1, [20, 20, 40, 30])]);
    for (iou, expected) in [("0.755", 1.0), ("0.757", 0.0)] {
        let line = format!("score yolo results.json --json --metric voc07 --match-iou {iou}");
        assert_eq!(scores(&run(folder.path(), &line).success())["mAP"], expected, "31 rows of 41");
    }
    run(folder.path(), "score yolo results.json --match-iou 0.7").code(2);
}

#[test]
fn eval_matches_classes_by_name_and_names_the_rest() {
    let folder = fixture();
    let done = run(folder.path(), "eval net.cfg yolo --json").success();
    assert_eq!(scores(&done)["per_class"][1]["AP"], 1.0);
    assert_warns(&done, "yeti");
    assert_warns(&done, "dog");
    assert_warns(&run(folder.path(), "eval net.cfg yolo --split holdout").code(1), "holdout");
}

#[test]
fn eval_scores_the_boxes_of_tiles_too() {
    let folder = fixture();
    // Only the first tile's box, in the middle half of its 40 pixels, can find this object.
    fs::write(folder.path().join("yolo/labels/1.txt"), "1 0.25 0.25 0.25 0.25").unwrap();
    let recall = |line| scores(&run(folder.path(), line).success())["ARs"].as_f64();
    assert_eq!(recall("eval net.cfg yolo --json"), Some(0.0));
    assert_eq!(recall("eval net.cfg yolo --json --tile 40"), Some(1.0));
}

#[test]
fn an_unreadable_picture_is_named_and_counts_as_missed() {
    let folder = fixture();
    let picture = folder.path().join("yolo/images/2.png");
    let whole = fs::read(&picture).unwrap();
    // One fails when the dataset is opened, and the other only when its pixels are decoded.
    for damaged in [&b"not a picture"[..], &whole[..whole.len() - 30]] {
        fs::write(&picture, damaged).unwrap();
        let failed = run(folder.path(), "eval net.cfg yolo --json --report page.html").code(1);
        assert_warns(&failed, "2.png");
        assert_eq!(scores(&failed)["AR100"], 0.5);
        assert!(fs::read_to_string(folder.path().join("page.html")).unwrap().contains("2.png"));
    }
}

#[test]
fn a_label_file_without_its_picture_counts_as_missed() {
    let folder = fixture();
    fs::remove_file(folder.path().join("yolo/images/2.png")).unwrap();
    let failed = run(folder.path(), "eval net.cfg yolo --json").code(1);
    assert_warns(&failed, "2.txt");
    assert_eq!(scores(&failed)["AR100"], 0.5);
}

fn pycocotools_figures(model: &str) -> serde_json::Map<String, Value> {
    let path = reference(&format!("golden/coco-val129/{model}.pycocotools.json"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn score_equals_pycocotools_on_darknets_detections() {
    let line = "score data/coco-val129 golden/coco-val129/yolo-fastest-1.1-xl.results.json --json";
    let found = scores(&run(&reference(""), line).success());
    for (name, expected) in pycocotools_figures("yolo-fastest-1.1-xl") {
        let difference = found[&name].as_f64().unwrap() - expected.as_f64().unwrap();
        assert!(difference.abs() < 1e-9, "{name} is off by {difference}");
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn one_truth_in_three_formats_scores_alike() {
    let ap50 = |truth: &str| {
        let line = format!("score gts/{truth} coco_dets.json --images images --json");
        scores(&run(&reference("data/voc2012-100"), &line).success())["AP50"].as_f64().unwrap()
    };
    let expected = ap50("coco_format_v1");
    assert!(expected > 0.5);
    for truth in ["coco_format_v2", "pascalvoc_format", "yolo_format"] {
        assert!((ap50(truth) - expected).abs() < 0.005, "{truth}");
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn real_models_score_as_in_darknet_and_alike_at_either_precision() {
    for (folder, model) in [
        ("yolo-fastest", "yolo-fastest-1.1-xl"),
        ("yolo-fastest", "yolo-fastest-1.1"),
        ("mobilenetv2-nano", "MobileNetV2-YOLOv3-Nano-coco"),
    ] {
        let [default, exact] = ["auto", "f32"].map(|precision| {
            let cfg = format!("models/{folder}/{model}.cfg");
            let line = format!("eval {cfg} data/coco-val129 --json --precision {precision}");
            scores(&run(&reference(""), &line).success())["AP"].as_f64().unwrap()
        });
        let darknet = pycocotools_figures(model)["AP"].as_f64().unwrap();
        assert!(default.min(exact) >= darknet - 0.005, "{model}: {default}, {exact}, {darknet}");
        assert!((default - exact).abs() <= 0.003, "{model}: {default} against {exact} in f32");
    }
}
