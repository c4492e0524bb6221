//! Where a picture lands in a sample, and where its labels land with it.

use std::ops::Range;

use gridsight_geometry::{Annotation, ImageSize, Placement, Rect, Size, Truth};
use rand::{Rng, RngExt};

use crate::Augmentation;
use crate::augmentation::{happens, jitter, multiplier, within};

/// A box that is cut down to less than this many pixels along a side shows nothing to learn.
const THINNEST: f32 = 2.0;

/// One picture's part of a sample: all of it, or a quarter of a mosaic.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tile {
    pub(crate) x: Span,
    pub(crate) y: Span,
}

/// A tile along one axis, in the sample's pixels.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    /// Where the picture's first edge lands.
    origin: f32,
    /// From there to its last edge; negative when it is flipped.
    length: f32,
    /// The first pixel that it may cover, and the one after the last.
    window: [u32; 2],
}

impl Span {
    pub(crate) fn new(start: f32, length: f32, flipped: bool, window: [u32; 2]) -> Self {
        let (origin, length) = if flipped { (start + length, -length) } else { (start, length) };
        Self { origin, length, window }
    }

    /// Where two fractions of the picture land, in rising order.
    fn land(&self, from: f32, to: f32) -> [f32; 2] {
        let [from, to] = [from, to].map(|fraction| self.origin + fraction * self.length);
        [from.min(to), from.max(to)]
    }

    /// The fraction of the picture that the centre of `pixel` shows.
    pub(crate) fn fraction(&self, pixel: usize) -> f32 {
        (pixel as f32 + 0.5 - self.origin) / self.length
    }

    /// The pixels that show the picture.
    pub(crate) fn pixels(&self) -> Range<usize> {
        let [first, end] = self.window;
        let [from, to] = self.land(0.0, 1.0).map(|edge| (edge.round() as u32).clamp(first, end));
        from as usize..to as usize
    }
}

/// The windows of a sample's tiles along x and y: the whole input, or a mosaic's four quarters.
pub(crate) fn windows(
    input: ImageSize,
    limits: &Augmentation,
    random: &mut impl Rng,
) -> Vec<[[u32; 2]; 2]> {
    if !happens(limits.mosaic, random) {
        return vec![[[0, input.width], [0, input.height]]];
    }
    let [cols, rows] = [input.width, input.height].map(|side| {
        let seam = (side as f32 * (0.5 + within(0.25, random))) as u32;
        [[0, seam], [seam, side]]
    });
    let mut quarters: Vec<_> = rows.iter().flat_map(|&y| cols.map(|x| [x, y])).collect();
    // The sample's own picture comes first, and should not always be at the top left.
    quarters.rotate_left(random.random_range(0..4));
    quarters
}

impl Tile {
    /// Varies `fitted`, a picture's place in `input` without augmentation, and shows the result
    /// through one of the [`windows`].
    pub(crate) fn random(
        fitted: Placement,
        input: ImageSize,
        [window_x, window_y]: [[u32; 2]; 2],
        limits: &Augmentation,
        random: &mut impl Rng,
    ) -> Self {
        let zoom = multiplier(limits.scale, random);
        let widen = jitter(limits.aspect, random).sqrt();
        let mut span =
            |start: u32, fitted: u32, scale: f32, side: u32, window: [u32; 2], flip: f32| {
                let length = fitted as f32 * scale;
                let start = if window == [0, side] {
                    let shift = within(limits.translate, random) * side as f32;
                    start as f32 + (fitted as f32 - length) / 2.0 + shift
                } else {
                    // Any part of a large picture fills its quarter; a small one lies anywhere in it.
                    let slack = (window[1] - window[0]) as f32 - length;
                    window[0] as f32 + slack * random.random::<f32>()
                };
                Span::new(start, length, happens(flip, random), window)
            };
        let Placement { left, top, resized, .. } = fitted;
        let ImageSize { width, height } = input;
        Self {
            x: span(left, resized.width, zoom * widen, width, window_x, limits.flip_horizontal),
            y: span(top, resized.height, zoom / widen, height, window_y, limits.flip_vertical),
        }
    }

    /// Adds what is in view of the `annotations` of a picture of size `image` to `truths`, or for
    /// crowds and boxes of which less than `min_visible` is left, to `ignored`.
    pub(crate) fn place_labels(
        &self,
        annotations: &[Annotation],
        image: ImageSize,
        min_visible: f32,
        truths: &mut Vec<Truth>,
        ignored: &mut Vec<Rect>,
    ) {
        let [left, right] = self.x.window;
        let [top, bottom] = self.y.window;
        let window = Rect::from([left, top, right, bottom].map(|edge| edge as f32));
        let Size { width, height } = image.into();
        for &Annotation { class_id, bounds, crowd, .. } in annotations {
            let labelled = Rect::from(bounds).clip(image);
            let [x1, x2] = self.x.land(labelled.x1 / width, labelled.x2 / width);
            let [y1, y2] = self.y.land(labelled.y1 / height, labelled.y2 / height);
            let whole = Rect::new(x1, y1, x2, y2);
            let rect = whole.intersection(window);
            if labelled.is_empty() || rect.is_empty() {
                continue;
            }
            let sliver = |seen: f32, all: f32| seen < THINNEST.min(0.9 * all);
            let cut_away = rect.area() < min_visible * whole.area()
                || sliver(rect.size().width, x2 - x1)
                || sliver(rect.size().height, y2 - y1);
            if crowd || cut_away {
                ignored.push(rect)
            } else {
                truths.push(Truth { class_id, rect })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crowds_and_boxes_mostly_cut_away_become_ignored_regions() {
        // Doubled and mirrored: the picture's x from 0 to 50 lands from 100 back to 0.
        let (x, y) =
            (Span::new(-100.0, 200.0, true, [0, 100]), Span::new(0.0, 100.0, false, [0, 100]));
        let label = |x1: f32, x2: f32| Annotation::new(3, Rect::new(x1, 25.0, x2, 50.0));
        let crowd = Annotation { crowd: true, ..label(0.0, 25.0) };
        let labels =
            [label(25.0, 75.0), label(43.75, 100.0), label(75.0, 100.0), label(9.0, 3.0), crowd];

        let (mut truths, mut ignored) = (Vec::new(), Vec::new());
        Tile { x, y }.place_labels(&labels, ImageSize::square(100), 0.3, &mut truths, &mut ignored);
        let seen = |x1: f32, x2: f32| Rect::new(x1, 25.0, x2, 50.0);
        assert_eq!(truths, [Truth { class_id: 3, rect: seen(0.0, 50.0) }]);
        assert_eq!(ignored, [seen(0.0, 12.5), seen(50.0, 100.0)]);
    }
}
