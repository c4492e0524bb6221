//! Non-maximum suppression.

use serde::{Deserialize, Serialize};

/// The measure that suppression compares with its threshold.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// Plain intersection over union.
    #[default]
    Iou,
    /// IoU − (d²/c²)^`exponent`, where d is the distance between the centres and c the diagonal
    /// of the enclosing box. Darknet's `greedynms` is this with an exponent of 0.6.
    DistanceIou {
        /// The power of the distance penalty.
        exponent: f32,
    },
}
