//! `detect`, `bench` and `completions`.

mod files;
mod pipes;
mod videos;
mod workplace;

use std::fs;
use std::path::Path;

use gridsight::Rect;
use gridsight::geometry::Size;
use gridsight::image::{Picture, draw};
use gridsight_testing::reference;

use self::workplace::{Outcome, Workplace, rect_of};

#[test]
fn a_folder_is_done_in_order_past_a_corrupt_file() {
    let place = Workplace::new();
    for (name, col) in
        [("in/a.png", 0), ("in/c.JPG", 2), ("in/sub/사진 1.png", 3), ("in/.hidden.png", 0)]
    {
        place.picture(name, 128, col);
    }
    fs::write(place.path("in/b.jpg"), &fs::read(place.path("in/c.JPG")).unwrap()[..700]).unwrap();
    let outcome =
        place.detect("in --format jsonl").fails(1, "1 of 4 inputs failed").fails(1, "b.jpg");
    let lines = outcome.lines();
    let names: Vec<_> =
        lines.iter().map(|line| Path::new(line["image"].as_str().unwrap())).collect();
    assert_eq!(names, ["in/a.png", "in/b.jpg", "in/c.JPG", "in/sub/사진 1.png"].map(Path::new));
    assert!(lines[1]["error"].as_str().unwrap().ends_with("it is cut off"));
    let red = &lines[3]["detections"][0];
    assert_eq!(
        (&lines[3]["width"], &red["class"], &red["class_id"]),
        (&128.into(), &"red".into(), &0.into())
    );
    assert_eq!(rect_of(red), Rect::new(96.0, 0.0, 128.0, 32.0));

    let text = place.detect("in/a.png --classes green").succeeds().out;
    assert!(
        text.starts_with("in/a.png (128x128): 1 object\n  green  0.9")
            && text.ends_with("[0, 96, 32, 128]\n")
    );
}

#[test]
fn bad_input_gets_one_message_and_the_right_status() {
    let place = Workplace::new();
    assert_eq!(place.detect("missing.jpg").fails(1, "missing.jpg").err.lines().count(), 1);
    place.detect(".").fails(1, "no pictures");
    place.detect("x.jpg --score 25").fails(2, "from 0 to 1");
    place.detect("x.jpg --classes blue").fails(2, "red, green");
    place.detect("x.jpg --tile 3").fails(2, "at least 32");
    place.detect("x.jpg --backend native --device cuda").fails(1, "CPU only");
    place.run("detect yolov3.weights x.jpg").fails(1, ".cfg");
    let without_ffmpeg = |inputs| {
        Outcome::of(place.command(&format!("detect model.safetensors {inputs}")).env("PATH", ""))
    };
    fs::write(place.path("a.mp4"), "").unwrap();
    assert_eq!(without_ffmpeg("a.mp4").fails(1, "needs ffmpeg").err.lines().count(), 1);
    assert_eq!(without_ffmpeg("a.mp4 a.mp4").err.matches("needs ffmpeg").count(), 1);
}

#[test]
fn a_network_that_overflows_is_an_error() {
    let place = Workplace::with_gain(3e38);
    place.picture("a.png", 64, 1);
    let outcome = place.detect("a.png --format jsonl --precision f32").fails(1, "not finite");
    assert!(outcome.lines()[0]["error"].as_str().unwrap().starts_with("a.png: "));
}

#[cfg(unix)]
#[test]
fn a_name_cannot_steer_the_terminal() {
    let place = Workplace::new();
    let outcome = place.detect("bad\u{1b}[31m.jpg other.jpg").fails(1, "[31m.jpg");
    assert!(!outcome.err.contains('\u{1b}'));
}

#[cfg(target_os = "linux")]
#[test]
fn a_picture_that_memory_cannot_hold_is_an_error() {
    let place = Workplace::new();
    // 600 MB once it is RGB. The memory is asked for before the pixels are read.
    fs::write(place.path("huge.ppm"), "P6 14000 14000 255\n").unwrap();
    let program = env!("CARGO_BIN_EXE_gridsight");
    let mut command = std::process::Command::new("sh");
    let script = r#"ulimit -d 400000; exec "$0" detect model.safetensors huge.ppm --device cpu"#;
    command.current_dir(place.path("")).args(["-c", script, program]).env("RAYON_NUM_THREADS", "1");
    Outcome::of(&mut command).fails(1, "not enough memory");
}

#[test]
fn bench_reports_its_medians_and_completions_name_the_flags() {
    let place = Workplace::new();
    let report = &place.run("bench model.safetensors --runs 3 --json").succeeds().lines()[0];
    assert!(["forward_ms", "total_ms"].iter().all(|key| report[key].as_f64().unwrap() > 0.0));
    assert!(place.run("completions fish").succeeds().out.contains("max-detections"));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn the_dog_the_bicycle_and_the_car_are_where_darknet_finds_them() {
    let place = Workplace::new();
    let mut command = place.command("detect --format jsonl --draw out");
    command
        .arg(reference("models/yolo-fastest/yolo-fastest-1.1-xl.cfg"))
        .arg(reference("data/photos/dog.jpg"));
    let lines = Outcome::of(&mut command).succeeds().lines();
    let drawn = Picture::open(place.path("out/dog.jpg")).unwrap();
    for (class, score, [x, y, width, height]) in [
        ("dog", 0.93, [250.0, 362.0, 272.0, 347.0]),
        ("bicycle", 0.90, [343.0, 313.0, 459.0, 372.0]),
        ("car", 0.80, [566.0, 121.0, 239.0, 82.0]),
    ] {
        let found = lines[0]["detections"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["class"] == class)
            .unwrap();
        let rect = rect_of(found);
        assert!(rect.iou(Rect::from_center([x, y], Size::new(width, height))) > 0.9, "{found}");
        // Darknet resizes differently, which moves scores by some hundredths.
        assert!((found["score"].as_f64().unwrap() - score).abs() < 0.1, "{found}");
        let color = draw::class_color(found["class_id"].as_u64().unwrap() as usize);
        let edge = |channel| {
            drawn.view()[[rect.y2.round() as usize - 1, rect.center()[0] as usize, channel]]
        };
        assert!(
            (0..3).all(|channel| edge(channel).abs_diff(color[channel]) < 60),
            "{class} is not drawn"
        );
    }
}

#[test]
#[cfg(all(unix, not(feature = "torch")))]
fn only_work_that_needs_libtorch_goes_to_the_program_beside_this_one() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("gridsight");
    fs::hard_link(env!("CARGO_BIN_EXE_gridsight"), &program).unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("gridsight-torch")).unwrap();
    // The shell stands in for it, and so runs a script that is named after the subcommand.
    for command in ["train", "detect"] {
        fs::write(folder.path().join(command), r#"echo "$0 $*""#).unwrap();
    }
    let run = |line: &str| {
        Outcome::of(std::process::Command::new(&program).current_dir(&folder).args(line.split(' ')))
    };
    for line in ["train set --epochs 1", "detect m x --backend torch", "detect m x --device cuda:1"]
    {
        assert_eq!(run(line).succeeds().out.trim(), line);
    }
    run("detect missing.cfg x --device cpu").fails(1, "missing.cfg");
}
