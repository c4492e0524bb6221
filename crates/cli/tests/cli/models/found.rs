//! Lists of boxes from gridsight and from its peers, and whether they agree.

use std::path::Path;

use gridsight::{Detection, ImageSize, Rect};
use gridsight_testing::output_of;
use serde::Deserialize;

use super::gridsight;

/// Class, score and corners.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(super) struct Found(pub usize, pub f32, pub f32, pub f32, pub f32, pub f32);

impl From<&Detection> for Found {
    fn from(&Detection { class_id, score, rect }: &Detection) -> Self {
        Self(class_id, score, rect.x1, rect.y1, rect.x2, rect.y2)
    }
}

const SCORE_TOLERANCE: f32 = 1e-4;

/// What `detect` lists above `score` in each picture, in f32. An `iou` of 1 suppresses nothing.
pub(super) fn detect(
    model: &Path,
    pictures: &[impl AsRef<Path>],
    backend: &str,
    score: f32,
    iou: f32,
) -> Vec<Vec<Found>> {
    #[derive(Deserialize)]
    struct Line {
        detections: Vec<Detection>,
    }
    let mut command = gridsight("detect");
    command.arg(model).args(pictures.iter().map(AsRef::as_ref));
    command.args(["--format", "jsonl", "--iou", &iou.to_string(), "--max-detections", "1000000"]);
    command.args(["--precision", "f32", "--device", "cpu", "--backend", backend]);
    let parse = |line| {
        serde_json::from_str::<Line>(line).unwrap().detections.iter().map(Found::from).collect()
    };
    output_of(command.arg("--score").arg(score.to_string())).lines().map(parse).collect()
}

/// How closely two lists for a picture of `size` must agree.
pub(super) struct Agreement {
    pub size: ImageSize,
    /// The threshold that both were cut at. A box that is just above it may be missing.
    pub score: f32,
    pub pixels: f32,
}

impl Agreement {
    /// Asserts that each box of either list is in the other, and that there is much to compare.
    #[track_caller]
    pub(super) fn check(&self, what: &str, ours: &[Found], theirs: &[Found]) {
        let mut scores = Vec::from_iter(theirs.iter().map(|found| (found.1 * 1e3) as i32));
        scores.sort_unstable();
        scores.dedup();
        assert!(scores.len() >= 20, "{what}: only {} different scores", scores.len());
        let corners = |f: &Found| <[f32; 4]>::from(Rect::new(f.2, f.3, f.4, f.5).clip(self.size));
        for (list, other, owner) in [(ours, theirs, "our"), (theirs, ours, "their")] {
            let mut other = other.to_vec();
            other.sort_by(|a, b| a.1.total_cmp(&b.1));
            // Above a score of 0, `detect` leaves out boxes that lie outside the picture.
            let is_inside = |found: &Found| !Rect::from(corners(found)).is_empty();
            let is_due = |found: &&Found| {
                self.score <= 0.0 || (found.1 > self.score + SCORE_TOLERANCE && is_inside(found))
            };
            for found in list.iter().filter(is_due) {
                let start = other.partition_point(|o| o.1 < found.1 - SCORE_TOLERANCE);
                let near = other[start..].iter().take_while(|o| o.1 <= found.1 + SCORE_TOLERANCE);
                let gap = |o: &Found| {
                    (0..4).map(|i| (corners(o)[i] - corners(found)[i]).abs()).fold(0.0, f32::max)
                };
                let gap = near.filter(|o| o.0 == found.0).map(gap).fold(f32::INFINITY, f32::min);
                assert!(
                    gap <= self.pixels,
                    "{what}: {owner} {found:?} is {gap} pixels from any match"
                );
            }
        }
    }
}
