//! Seeded boxes, spread as labels and as a detector's candidates are.

use gridsight::geometry::{Detection, ImageSize, Rect, Size, Truth};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// COCO's number of classes.
pub(crate) const CLASSES: usize = 80;

pub(crate) struct Boxes {
    pub(crate) rng: ChaCha8Rng,
    picture: Size,
}

impl Boxes {
    pub(crate) fn in_picture(size: ImageSize) -> Self {
        Self { rng: ChaCha8Rng::seed_from_u64(0), picture: size.into() }
    }

    /// A box inside the picture, from 2% to 50% of its side.
    pub(crate) fn truth(&mut self) -> Truth {
        let scale = 0.03 * 12_f32.powf(self.rng.random());
        let mut span = |room: f32| {
            let length = room * scale * self.rng.random_range(0.7..1.4);
            let start = self.rng.random_range(0.0..room - length);
            (start, start + length)
        };
        let (x1, x2) = span(self.picture.width);
        let (y1, y2) = span(self.picture.height);
        Truth { class_id: self.rng.random_range(0..CLASSES), rect: Rect::new(x1, y1, x2, y2) }
    }

    pub(crate) fn truths(&mut self, count: usize) -> Vec<Truth> {
        (0..count).map(|_| self.truth()).collect()
    }

    /// A detection of `truth`, with each edge off by up to 15% of the box.
    pub(crate) fn near(&mut self, Truth { class_id, rect }: Truth) -> Detection {
        let Size { width, height } = rect.size();
        let mut off = |edge: f32, side: f32| edge + side * self.rng.random_range(-0.15..0.15);
        let (x1, x2) = (off(rect.x1, width), off(rect.x2, width));
        let rect = Rect::new(x1, off(rect.y1, height), x2, off(rect.y2, height));
        Detection { class_id, rect, score: self.rng.random_range(0.01..1.0) }
    }

    /// `count` candidates, twenty around each object.
    pub(crate) fn clustered(&mut self, count: usize) -> Vec<Detection> {
        let objects = self.truths(count.div_ceil(20));
        objects.into_iter().cycle().take(count).map(|truth| self.near(truth)).collect()
    }
}
