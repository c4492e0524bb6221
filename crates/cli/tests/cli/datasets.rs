//! `check`, `convert` and `generate`, and what `score` reads.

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

#[test]
fn a_report_never_replaces_a_file_of_the_dataset() {
    let folder = dataset("0 0.5 0.5 0.5 0.5\n");
    write(&folder.path().join("in/labels/broken.txt"), "").unwrap();
    for name in ["in/classes.txt", "in/labels/a.txt", "in/labels/broken.txt", "in/images/a.jpg"] {
        let before = std::fs::read(folder.path().join(name)).unwrap();
        run(folder.path(), &format!("check in --report {name}"), 1);
        assert_eq!(std::fs::read(folder.path().join(name)).unwrap(), before);
    }
}

#[test]
fn bad_labels_fail_the_check_even_if_its_reader_has_left() {
    let folder = dataset("0 40 20 10 10\n");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_gridsight"));
    let output =
        command.current_dir(&folder).args(["check", "in", "--json"]).stdout(writer).output();
    assert_eq!(output.unwrap().status.code(), Some(1));
}

#[cfg(unix)]
#[test]
fn a_command_that_cannot_finish_writing_leaves_nothing_in_the_way() {
    let folder = dataset("0 0.5 0.5 0.5 0.5\n");
    for arguments in [
        "generate made --train 2 --val 1 --test 0 --size 64",
        "convert in --to voc --out converted",
    ] {
        // With no room for any file, the first write kills the process, or else fails.
        for signal in ["", "trap '' XFSZ;"] {
            let script = format!("{signal} ulimit -c 0; ulimit -f 0; exec \"$0\" {arguments}");
            let mut shell = Command::new("sh");
            shell
                .current_dir(&folder)
                .args(["-c", &script, env!("CARGO_BIN_EXE_gridsight")])
                .assert()
                .failure();
        }
        run(folder.path(), arguments, 0);
    }
    let entries = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.collect();
    names.sort();
    assert_eq!(names, ["converted", "in", "made"]);
}

#[test]
fn score_reads_a_folder_of_rows_and_takes_a_first_id_alone() {
    let folder = dataset("0 0.5 0.5 0.5 0.5\n");
    std::fs::remove_file(folder.path().join("in/images/broken.jpg")).unwrap();
    write(&folder.path().join("rows/a.txt"), "0 0.5 0.5 0.5 0.5 0.9\n").unwrap();
    let results =
        json!([{"image_id": "a", "category_id": 1, "bbox": [20, 10, 40, 20], "score": 0.9}]);
    write(&folder.path().join("results.json"), results.to_string()).unwrap();
    assert!(run(folder.path(), "score in results.json", 1).1.contains("look shifted"));
    for arguments in ["rows", "results.json --first-id 1"] {
        let (out, _) = run(folder.path(), &format!("score in {arguments} --json"), 0);
        let scores: Value = serde_json::from_str(&out).unwrap();
        assert!(scores["AP"].as_f64().unwrap() > 0.999, "{scores}");
    }
}
