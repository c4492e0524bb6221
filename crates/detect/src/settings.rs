//! Which of a network's boxes are kept.

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::tiling::Tiling;

/// Which of a network's boxes are kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Boxes must score above this. At 0, every box is listed under every class.
    pub score: f32,
    /// A box that overlaps a better one by more than this is dropped. At 1, none is.
    /// A model whose heads need no suppression ignores it.
    pub iou: f32,
    /// The most boxes kept for a picture or, with `tiling`, for each tile.
    pub max_detections: usize,
    /// The class ids to keep; `None` keeps all.
    /// [`Detector::class_ids`](crate::Detector::class_ids) finds them by name.
    pub classes: Option<Vec<usize>>,
    /// Whether a box also suppresses boxes of other classes.
    pub across_classes: bool,
    /// Whether to look at a large picture piece by piece as well as whole.
    pub tiling: Option<Tiling>,
}

impl Default for Settings {
    /// A score of 0.25, an IoU of 0.45 within each class, and at most 300 boxes.
    fn default() -> Self {
        Self {
            score: 0.25,
            iou: 0.45,
            max_detections: 300,
            classes: None,
            across_classes: false,
            tiling: None,
        }
    }
}

impl Settings {
    /// The defaults with a score of 0.001, which average precision needs.
    pub fn for_scoring() -> Self {
        Self { score: 0.001, ..Self::default() }
    }

    pub(crate) fn check(&self, classes: usize) -> Result<(), Error> {
        for (name, value) in [("the score threshold", self.score), ("the IoU threshold", self.iou)]
        {
            if !(0.0..=1.0).contains(&value) {
                return Err(Error::setting(name, "from 0 to 1", value));
            }
        }
        if let Some(id) = self.classes.iter().flatten().find(|&&id| id >= classes) {
            return Err(Error::setting("a class id", format_args!("below {classes}"), id));
        }
        self.tiling.map_or(Ok(()), Tiling::check)
    }
}
