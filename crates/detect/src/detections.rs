//! What was found in one picture.

use gridsight_geometry::{Detection, ImageSize, Placement, ResizeMode};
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
    /// Keeps the detections that `keep` accepts, in order.
    pub fn retain(&mut self, keep: impl FnMut(&Detection) -> bool) {
        self.detections.retain(keep);
    }

    /// The same detections in the picture stretched to `size`.
    pub fn resized(mut self, size: ImageSize) -> Self {
        let stretch = Placement::new(size, self.size, ResizeMode::Stretch);
        for detection in &mut self.detections {
            detection.rect = stretch.to_source(detection.rect).clip(size);
        }
        Self { size, ..self }
    }

    /// Draws the boxes on their `picture`, each with its score and its name in `classes`.
    #[cfg(feature = "draw")]
    pub fn draw(&self, picture: &mut gridsight_image::Picture, classes: &[String]) {
        use gridsight_image::draw::{self, LabelledBox};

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

impl FromIterator<Detection> for Detections {
    /// A detection does not know its picture, so `size` is the least that holds every box.
    /// [`Detections::retain`] keeps the real one.
    fn from_iter<I: IntoIterator<Item = Detection>>(detections: I) -> Self {
        let detections: Vec<Detection> = detections.into_iter().collect();
        let mut size = ImageSize::square(0);
        for Detection { rect, .. } in &detections {
            size.width = size.width.max(rect.x2.ceil() as u32);
            size.height = size.height.max(rect.y2.ceil() as u32);
        }
        Self { size, detections }
    }
}

impl<'a> FromIterator<&'a Detection> for Detections {
    /// As from owned detections.
    fn from_iter<I: IntoIterator<Item = &'a Detection>>(detections: I) -> Self {
        detections.into_iter().copied().collect()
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
