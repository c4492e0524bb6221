//! `check` and `convert`.

use std::path::Path;

use assert_cmd::Command;
use gridsight::files::write;
use gridsight::geometry::ImageSize;
use gridsight::image::Picture;
use serde_json::{Value, json};

fn dataset(rows: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let picture = Picture::filled(ImageSize::new(80, 40), [9; 3]).to_jpeg().unwrap();
    write(&folder.path().join("in/images/a.jpg"), picture).unwrap();
    write(&folder.path().join("in/images/broken.jpg"), "not a picture").unwrap();
    write(&folder.path().join("in/labels/a.txt"), rows).unwrap();
    write(&folder.path().join("in/classes.txt"), "<script>x</script>\n").unwrap();
    folder
}

/// Standard output and error of a run in `folder`, which must end with `status`.
fn run(folder: &Path, arguments: &str, status: i32) -> (String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gridsight"));
    let run = command.current_dir(folder).args(arguments.split(' ')).assert().code(status);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (text(&run.get_output().stdout), text(&run.get_output().stderr))
}

#[test]
fn check_counts_names_problems_and_writes_a_page_in_which_names_stay_text() {
    let folder = dataset("0 0.5 0.5 0.5 0.5\n");
    let (out, _) = run(folder.path(), "check in --json --report page.html", 0);
    let report: Value = serde_json::from_str(&out).unwrap();
    assert_eq!([&report["images"], &report["boxes"]], [1, 1]);
    assert_eq!(report["classes"], json!(["<script>x</script>"]));
    assert!(report["problems"][0]["file"].as_str().unwrap().ends_with("broken.jpg"));
    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("broken.jpg") && !page.contains("<script>x"));
}

#[test]
fn a_bad_label_is_listed_by_check_and_stops_convert() {
    let folder = dataset("0 0.5 0.5 0.5 0.5\n0 40 20 10 10\n");
    assert!(run(folder.path(), "check in", 1).0.contains("a.txt:2: "));
    assert!(run(folder.path(), "convert in --to voc --out out", 1).1.contains("a.txt:2: "));
    assert!(!folder.path().join("out").exists());
}

#[test]
fn convert_warns_of_what_it_leaves_out_and_its_result_checks_clean() {
    let folder = dataset("0 0.5 0.5 0.5 0.5\n");
    assert!(run(folder.path(), "convert in --to coco --out out", 0).1.contains("broken.jpg"));
    let (out, _) = run(&folder.path().join("out"), "check .", 0);
    assert!(
        out.starts_with("COCO dataset: 1 image, 1 box, 1 class") && out.contains("no problems")
    );
    run(folder.path(), "convert in --to csv --out other", 2);
}
