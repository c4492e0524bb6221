//! Merging what overlapping views of one picture found, so that each object is there once.

use gridsight_geometry::{Detection, Rect, RectIndex};

/// Boxes from two views are one object above this IoU, within the part that both views see.
const SAME_OBJECT: f32 = 0.4;
/// A box may be a piece of another that covers more than this fraction of it.
const PIECE_OF: f32 = 0.6;

/// An object as one view saw it, in the picture's pixels.
pub(crate) struct Sighting {
    pub(crate) detection: Detection,
    /// The part of the picture that was looked at.
    pub(crate) view: Rect,
    /// Whether the view was a tile rather than the whole picture.
    pub(crate) in_tile: bool,
    /// Whether the object may go on beyond the view.
    pub(crate) cut: bool,
}

/// One detection for each object, best first. A whole sighting wins over cut ones, and cut ones
/// that no whole one explains are joined. `sightings` lists the tiles in reading order.
pub(crate) fn merge(mut sightings: Vec<Sighting>, across_classes: bool) -> Vec<Detection> {
    // Pieces stay in reading order, so that each one touches what has been joined before it.
    let priority =
        |sighting: &Sighting| if sighting.cut { f32::MIN } else { sighting.detection.score };
    sightings.sort_by(|a, b| priority(b).total_cmp(&priority(a)));

    let index = RectIndex::new(sightings.iter().map(|it| it.detection.rect).zip(0..));
    let mut kept: Vec<Sighting> = Vec::new();
    // For each sighting so far, the one in `kept` that it became or was joined to.
    let mut kept_as: Vec<Option<usize>> = Vec::new();
    for sighting in sightings {
        let Detection { class_id, rect, .. } = sighting.detection;
        let same_object = (index.intersecting(rect))
            .filter_map(|&near: &usize| *kept_as.get(near)?)
            .filter(|&object| across_classes || kept[object].detection.class_id == class_id)
            .filter(|&object| kept[object].explains(&sighting))
            .min();
        match same_object {
            Some(object) if kept[object].cut => {
                kept[object].join(&sighting);
                kept_as.push(Some(object));
            }
            Some(_) => kept_as.push(None),
            None => {
                kept_as.push(Some(kept.len()));
                kept.push(sighting);
            }
        }
    }
    let mut detections: Vec<_> = kept.into_iter().map(|sighting| sighting.detection).collect();
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections
}

impl Sighting {
    /// Whether `other` is the same object, or a piece of it.
    fn explains(&self, other: &Self) -> bool {
        // Within one view, suppression has already decided.
        if self.view == other.view {
            return false;
        }
        let ours = self.detection.rect;
        let theirs = other.detection.rect;
        let covers = |inner: Rect| ours.intersection(theirs).area() > PIECE_OF * inner.area();
        let both_see = self.view.intersection(other.view);
        let our_part = ours.intersection(both_see);
        let their_part = theirs.intersection(both_see);
        // If both boxes lie where two tiles overlap, both tiles saw the same pixels. One box inside
        // the other is then one object that they sized differently, and not two objects.
        let same_pixels = self.in_tile && other.in_tile && our_part == ours && their_part == theirs;
        our_part.iou(their_part) > SAME_OBJECT
            || (other.cut || same_pixels) && covers(theirs)
            || same_pixels && covers(ours)
    }

    fn join(&mut self, piece: &Self) {
        let rect = self.detection.rect.enclosing(piece.detection.rect);
        let best = if piece.detection.score > self.detection.score {
            piece.detection
        } else {
            self.detection
        };
        self.detection = Detection { rect, ..best };
        self.view = self.view.enclosing(piece.view);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_within_another_stays_only_if_one_view_told_them_apart() {
        let left = Rect::new(0.0, 0.0, 100.0, 100.0);
        let right = Rect::new(50.0, 0.0, 150.0, 100.0);
        let outer = Rect::new(60.0, 10.0, 90.0, 70.0);
        let inner = Rect::new(70.0, 40.0, 85.0, 65.0);
        let merged = |seen: &[(Rect, Rect, f32)]| {
            let sightings = seen.iter().map(|&(view, rect, score)| {
                let detection = Detection { class_id: 0, score, rect };
                Sighting { detection, view, in_tile: true, cut: false }
            });
            let found = merge(sightings.collect(), false);
            found.into_iter().map(|found| found.rect).collect::<Vec<_>>()
        };
        assert_eq!(merged(&[(left, outer, 0.9), (right, inner, 0.5)]), [outer]);
        let both =
            [(left, outer, 0.9), (left, inner, 0.4), (right, outer, 0.8), (right, inner, 0.5)];
        assert_eq!(merged(&both), [outer, inner]);
    }
}
