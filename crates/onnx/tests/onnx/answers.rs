//! What ONNX Runtime found with a file, as `tests/references/answers.py` saves it.

use std::fs;
use std::path::{Path, PathBuf};

use gridsight_backend::Backend;
use gridsight_geometry::{Detection, Rect};
use gridsight_model::Model;
use ndarray::ArrayView4;
use serde::Deserialize;

const LEAST_SCORE: f32 = 0.05;
const SCORE_TOLERANCE: f32 = 0.001;
const PIXEL_TOLERANCE: f32 = 0.05;

/// The `.onnx` files in `folder`, of which there must be some.
pub(crate) fn onnx_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "onnx")).collect();
    files.sort();
    assert!(!files.is_empty(), "{} has no ONNX file", folder.display());
    files
}

#[derive(Deserialize)]
struct Saved {
    picture: PathBuf,
    complete_above: f32,
    boxes: Vec<(usize, f32, f32, f32, f32, f32)>,
}

pub(crate) struct Answer {
    path: PathBuf,
    /// RGB bytes at the input's size.
    pub(crate) picture: Vec<u8>,
    /// Below this score, a file that selects its boxes may have left some out.
    complete_above: f32,
    boxes: Vec<Detection>,
}

impl Answer {
    /// The answer that is saved beside `file`.
    pub(crate) fn beside(file: &Path) -> Self {
        let path = file.with_extension("json");
        let saved: Saved = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let detection = |(class_id, score, x1, y1, x2, y2)| Detection {
            class_id,
            score,
            rect: Rect::new(x1, y1, x2, y2),
        };
        let boxes = sorted(saved.boxes.into_iter().map(detection).collect());
        let mut scores: Vec<_> =
            boxes.iter().map(|it| (it.score / SCORE_TOLERANCE) as u32).collect();
        scores.sort_unstable();
        scores.dedup();
        assert!(scores.len() >= 15, "{}: only {} different scores", path.display(), scores.len());
        let picture = fs::read(path.parent().unwrap().join(saved.picture)).unwrap();
        Self { path, picture, complete_above: saved.complete_above, boxes }
    }

    /// Asserts that `backend`, which runs `model`, finds these boxes and no others.
    #[track_caller]
    pub(crate) fn check(&self, model: &Model, backend: &dyn Backend) {
        let ours = self.boxes_of(model, backend);
        let is_due = |found: &&Detection| found.score > self.complete_above + SCORE_TOLERANCE;
        let missing = self.boxes.iter().map(|theirs| (gap(theirs, &ours), theirs));
        let extra = ours.iter().filter(is_due).map(|found| (gap(found, &self.boxes), found));
        let (gap, worst) = missing.chain(extra).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let case = format!("{} on {}", self.path.display(), backend.describe());
        println!("{case}: {} boxes within {gap} pixels", self.boxes.len());
        assert!(gap <= PIXEL_TOLERANCE, "{case}: {worst:?} is {gap} pixels from any match");
    }

    /// Unclipped and unsuppressed.
    fn boxes_of(&self, model: &Model, backend: &dyn Backend) -> Vec<Detection> {
        let input = model.input();
        let shape = (1, input.height as usize, input.width as usize, 3);
        let images = ArrayView4::from_shape(shape, &self.picture).unwrap();
        let mut found = Vec::new();
        let least = LEAST_SCORE - SCORE_TOLERANCE;
        let ran = backend.run(images, &mut |raws| {
            for (output, raw) in model.graph().outputs().iter().zip(raws) {
                gridsight_encoding::decode(&output.head, input, raw.view(), least, &mut found)
                    .unwrap();
            }
        });
        ran.unwrap();
        sorted(found)
    }
}

fn sorted(mut boxes: Vec<Detection>) -> Vec<Detection> {
    boxes.sort_by(|a, b| a.class_id.cmp(&b.class_id).then(a.score.total_cmp(&b.score)));
    boxes
}

/// How far the corners of `found` are from the nearest with its class and score among `others`,
/// which are [`sorted`].
fn gap(found: &Detection, others: &[Detection]) -> f32 {
    let place =
        |score| others.partition_point(|it| (it.class_id, it.score) < (found.class_id, score));
    let alike = place(found.score - SCORE_TOLERANCE)..place(found.score + SCORE_TOLERANCE);
    let distance = |other: &Detection| {
        let pairs = <[f32; 4]>::from(other.rect).into_iter().zip(<[f32; 4]>::from(found.rect));
        pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    others[alike].iter().map(distance).fold(f32::INFINITY, f32::min)
}
