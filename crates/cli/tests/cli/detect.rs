//! `detect`, `bench` and `completions`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gridsight::encoding::Head;
use gridsight::geometry::{Overlap, ResizeMode, Size};
use gridsight::image::{Picture, draw};
use gridsight::model::{Builder, Conv, Model, Op, Role, Spec, Weights};
use gridsight::{ImageSize, Rect};
use gridsight_testing::{output_of, reference};
use ndarray::{Array1, Array4, s};
use serde_json::Value;

/// A folder with a model that finds each red or green 16-pixel cell of a 64-pixel picture.
struct Workplace(tempfile::TempDir);

struct Outcome {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Workplace {
    fn new() -> Self {
        let head = Head::v3([Size::new(16.0, 16.0)], 2);
        let mut net = Builder::new();
        let conv = Conv { padding: 0, ..Conv::new(head.channels(), 16, 16) };
        let raw = net.op("head", Op::Conv(conv), &[Builder::INPUT]);
        net.output(raw, head);
        let mut weight = Array4::zeros((7, 3, 16, 16));
        for (output, channel) in [(4, 0), (4, 1), (5, 0), (6, 1)] {
            weight.slice_mut(s![output, channel, .., ..]).fill(12.0 / 256.0);
        }
        let mut weights = Weights::new();
        weights.insert("head", Role::Weight, weight.into_dyn());
        weights.insert(
            "head",
            Role::Bias,
            Array1::from(vec![0.0, 0.0, 0.0, 0.0, -8.0, -8.0, -8.0]).into_dyn(),
        );
        let spec = Spec {
            graph: net.finish().unwrap(),
            classes: vec!["red".into(), "green".into()],
            input: ImageSize::square(64),
            resize: ResizeMode::Letterbox,
            overlap: Overlap::Iou,
        };
        let place = Self(tempfile::tempdir().unwrap());
        Model::new(spec, weights).unwrap().save(place.path("model.safetensors")).unwrap();
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves a picture of `side` pixels, with a red cell in its top row and a green one below.
    fn picture(&self, name: &str, side: u32, col: u8) {
        let mut picture = Picture::filled(ImageSize::square(side), [0; 3]);
        let cell =
            |x: f32, y: f32| Rect::from([x, y, x + 1.0, y + 1.0].map(|at| at * side as f32 / 4.0));
        draw::fill(&mut picture, cell(col.into(), 0.0), [255, 0, 0], 1.0);
        draw::fill(&mut picture, cell(0.0, 3.0), [0, 235, 0], 1.0);
        picture.save(self.path(name)).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gridsight"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    fn detect(&self, arguments: &str) -> Outcome {
        self.run(&format!("detect model.safetensors {arguments}"))
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }

    #[track_caller]
    fn fails(self, status: i32, message: &str) -> Self {
        assert!(
            self.status == Some(status) && self.err.contains(message),
            "{:?}: {}",
            self.status,
            self.err
        );
        self
    }

    fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn rect_of(detection: &Value) -> Rect {
    serde_json::from_value(detection["box"].clone()).unwrap()
}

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
    assert_eq!(names, ["in/a.png", "in/c.JPG", "in/sub/사진 1.png"].map(Path::new));
    let red = &lines[2]["detections"][0];
    assert_eq!(
        (&lines[2]["width"], &red["class"], &red["class_id"]),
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
fn a_list_on_standard_input_is_answered_line_by_line_until_the_reader_leaves() {
    let place = Workplace::new();
    place.picture("a.png", 64, 1);
    let mut command = place.command("detect model.safetensors - --format jsonl");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut ask, answers) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut answers = BufReader::new(answers).lines();
    for _ in 0..3 {
        ask.write_all(b"a.png\r\n").unwrap();
        assert!(
            answers
                .next()
                .unwrap()
                .unwrap()
                .starts_with(r#"{"image":"a.png","width":64,"height":64,"#)
        );
    }
    drop(answers);
    ask.write_all(b"a.png\n").unwrap();
    drop(ask);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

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
#[ignore = "needs ffmpeg"]
fn a_video_gives_numbered_and_timed_frames_and_a_drawn_copy() {
    let place = Workplace::new();
    (0..4).for_each(|col| place.picture(&format!("{col}.png"), 256, col));
    let make = "-v error -framerate 8 -i %d.png -vf setpts=N*N/8/TB -fps_mode passthrough -pix_fmt yuv420p made.mkv";
    output_of(Command::new("ffmpeg").current_dir(place.path("")).args(make.split(' ')));
    // The name looks like both an option and a protocol.
    fs::rename(place.path("made.mkv"), place.path("-pipe:0.mkv")).unwrap();
    for flags in ["", "--draw out "] {
        let lines =
            place.detect(&format!("--format jsonl {flags}-- -pipe:0.mkv")).succeeds().lines();
        assert_eq!(lines.len(), 4);
        for (frame, line) in (0u8..).zip(&lines) {
            let (time, left) = (f64::from(frame * frame) / 8.0, f32::from(frame) * 64.0);
            assert_eq!(
                (&line["frame"], &line["time"], &line["width"]),
                (&frame.into(), &time.into(), &256.into())
            );
            assert_eq!(rect_of(&line["detections"][0]), Rect::new(left, 0.0, left + 64.0, 64.0));
        }
    }
    assert_eq!(place.detect("out --format jsonl").succeeds().lines().len(), 4);
    place.detect("--draw out -- -pipe:0.mkv").fails(1, "--overwrite");

    fs::write(place.path("broken.mp4"), "not a video").unwrap();
    assert_eq!(
        place.detect("broken.mp4 0.png --format jsonl").fails(1, "broken.mp4").lines().len(),
        1
    );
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
    let run =
        |line: &str| Outcome::of(Command::new(&program).current_dir(&folder).args(line.split(' ')));
    for line in ["train set --epochs 1", "detect m x --backend torch", "detect m x --device cuda:1"]
    {
        assert_eq!(run(line).succeeds().out.trim(), line);
    }
    run("detect missing.cfg x --device cpu").fails(1, "missing.cfg");
}
