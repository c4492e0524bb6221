//! A folder to run `detect` in, with a model whose right answers are known.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use gridsight::encoding::Head;
use gridsight::geometry::{Overlap, ResizeMode, Size};
use gridsight::image::{Picture, draw};
use gridsight::model::{Builder, Conv, Model, Op, Role, Spec, Weights};
use gridsight::{ImageSize, Rect};
use gridsight_testing::output_of;
use ndarray::{Array1, Array4, s};
use serde_json::Value;

/// A folder with a model that finds each red or green 16-pixel cell of a 64-pixel picture.
pub(super) struct Workplace(tempfile::TempDir);

pub(super) struct Outcome {
    pub(super) status: Option<i32>,
    pub(super) out: String,
    pub(super) err: String,
}

impl Workplace {
    pub(super) fn new() -> Self {
        Self::with_gain(12.0 / 256.0)
    }

    /// `gain` is every weight that is not zero.
    pub(super) fn with_gain(gain: f32) -> Self {
        let head = Head::v3([Size::new(16.0, 16.0)], 2);
        let mut net = Builder::new();
        let conv = Conv { padding: 0, ..Conv::new(head.channels(), 16, 16) };
        let raw = net.op("head", Op::Conv(conv), &[Builder::INPUT]);
        net.output(raw, head);
        let mut weight = Array4::zeros((7, 3, 16, 16));
        for (output, channel) in [(4, 0), (4, 1), (5, 0), (6, 1)] {
            weight.slice_mut(s![output, channel, .., ..]).fill(gain);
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

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves a picture of `side` pixels, with a red cell in its top row and a green one below.
    pub(super) fn picture(&self, name: &str, side: u32, col: u8) {
        let mut picture = Picture::filled(ImageSize::square(side), [0; 3]);
        let cell =
            |x: f32, y: f32| Rect::from([x, y, x + 1.0, y + 1.0].map(|at| at * side as f32 / 4.0));
        draw::fill(&mut picture, cell(col.into(), 0.0), [255, 0, 0], 1.0);
        draw::fill(&mut picture, cell(0.0, 3.0), [0, 235, 0], 1.0);
        picture.save(self.path(name)).unwrap();
    }

    pub(super) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gridsight"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    pub(super) fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Starts `detect` with all three streams piped.
    pub(super) fn spawn(&self, arguments: &str) -> Child {
        let mut command = self.command(&format!("detect model.safetensors {arguments}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs a system program here, and gives its output.
    pub(super) fn tool(&self, program: &str, arguments: &str) -> String {
        output_of(Command::new(program).current_dir(&self.0).args(arguments.split(' ')))
    }

    pub(super) fn detect(&self, arguments: &str) -> Outcome {
        self.run(&format!("detect model.safetensors {arguments}"))
    }
}

impl Outcome {
    pub(super) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub(super) fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }

    #[track_caller]
    pub(super) fn fails(self, status: i32, message: &str) -> Self {
        assert!(
            self.status == Some(status) && self.err.contains(message),
            "{:?}: {}",
            self.status,
            self.err
        );
        self
    }

    pub(super) fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub(super) fn rect_of(detection: &Value) -> Rect {
    serde_json::from_value(detection["box"].clone()).unwrap()
}

/// Waits until `condition` holds, and fails rather than hang.
#[track_caller]
pub(super) fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
