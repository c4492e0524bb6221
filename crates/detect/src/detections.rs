//! What was found in one picture.

use gridsight_geometry::{Detection, ImageSize};
use serde::{Deserialize, Serialize};

/// What was found in one picture. It can be looped over, and used as a slice.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detections {
    /// The upright picture's size. Serialised as `width` and `height`.
    #[serde(flatten)]
    pub size: ImageSize,
    /// Best first, in the picture's pixels and clipped to it. One box may be there under several
    /// classes.
    pub detections: Vec<Detection>,
}

impl std::ops::Deref for Detections {
    type Target = [Detection];

    fn deref(&self) -> &[Detection] {
        &self.detections
    }
}

impl IntoIterator for Detections {
    type Item = Detection;
    type IntoIter = std::vec::IntoIter<Detection>;

    fn into_iter(self) -> Self::IntoIter {
        self.detections.into_iter()
    }
}

impl<'a> IntoIterator for &'a Detections {
    type Item = &'a Detection;
    type IntoIter = std::slice::Iter<'a, Detection>;

    fn into_iter(self) -> Self::IntoIter {
        self.detections.iter()
    }
}
