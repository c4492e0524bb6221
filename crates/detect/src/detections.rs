//! What was found in one picture.

use gridsight_geometry::{Detection, ImageSize};
use gridsight_image::Picture;
use gridsight_image::draw::{self, LabelledBox};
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

impl Detections {
    /// Draws the boxes on their `picture`, each with its score and its name in `classes`.
    pub fn draw(&self, picture: &mut Picture, classes: &[String]) {
        let labelled = |&Detection { class_id, score, rect }| {
            let name = classes.get(class_id).cloned().unwrap_or_else(|| class_id.to_string());
            LabelledBox {
                rect,
                label: format!("{name} {score:.2}"),
                color: draw::class_color(class_id),
            }
        };
        draw::boxes(picture, &self.iter().map(labelled).collect::<Vec<_>>());
    }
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
