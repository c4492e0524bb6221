//! Merging what overlapping views of one picture found, so that each object is there once.

use std::collections::HashMap;

use gridsight_geometry::{Detection, ImageSize, Rect};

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
pub(crate) fn merge(
    mut sightings: Vec<Sighting>,
    tile: ImageSize,
    across_classes: bool,
) -> Vec<Detection> {
    // Pieces stay in reading order, so that each one touches what has been joined before it.
    let priority =
        |sighting: &Sighting| if sighting.cut { f32::MIN } else { sighting.detection.score };
    sightings.sort_by(|a, b| priority(b).total_cmp(&priority(a)));

    let mut kept: Vec<Sighting> = Vec::new();
    let mut in_cell: HashMap<_, Vec<usize>> = HashMap::new();
    for sighting in sightings {
        let group = if across_classes { 0 } else { sighting.detection.class_id };
        let cells = || sighting.detection.rect.cells(tile).map(|cell| (group, cell));
        let near = cells().filter_map(|cell| in_cell.get(&cell)).flatten();
        let index = match near.copied().find(|&index| kept[index].explains(&sighting)) {
            Some(index) if !kept[index].cut => continue,
            Some(index) => index,
            None => kept.len(),
        };
        cells().for_each(|cell| in_cell.entry(cell).or_default().push(index));
        match kept.get_mut(index) {
            Some(piece) => piece.join(&sighting),
            None => kept.push(sighting),
        }
    }
    let mut detections: Vec<_> = kept.into_iter().map(|sighting| sighting.detection).collect();
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections
}

impl Sighting {
    fn explains(&self, other: &Self) -> bool {
        // Within one view, suppression has already decided.
        if self.view == other.view {
            return false;
        }
        let (ours, theirs) = (self.detection.rect, other.detection.rect);
        let covers = |inner: Rect| ours.intersection(theirs).area() > PIECE_OF * inner.area();
        let both_see = self.view.intersection(other.view);
        let (our_part, their_part) = (ours.intersection(both_see), theirs.intersection(both_see));
        // Two tiles that saw all of both boxes would each have reported two objects as two.
        let same_look = self.in_tile && other.in_tile && (our_part, their_part) == (ours, theirs);
        our_part.iou(their_part) > SAME_OBJECT
            || (other.cut || same_look) && covers(theirs)
            || same_look && covers(ours)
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
        let (left, right) = (Rect::new(0.0, 0.0, 100.0, 100.0), Rect::new(50.0, 0.0, 150.0, 100.0));
        let (outer, inner) = (Rect::new(60.0, 10.0, 90.0, 70.0), Rect::new(70.0, 40.0, 85.0, 65.0));
        let merged = |seen: &[(Rect, Rect, f32)]| {
            let sightings = seen.iter().map(|&(view, rect, score)| {
                let detection = Detection { class_id: 0, score, rect };
                Sighting { detection, view, in_tile: true, cut: false }
            });
            let found = merge(sightings.collect(), ImageSize::square(100), false);
            found.into_iter().map(|found| found.rect).collect::<Vec<_>>()
        };
        assert_eq!(merged(&[(left, outer, 0.9), (right, inner, 0.5)]), [outer]);
        let both =
            [(left, outer, 0.9), (left, inner, 0.4), (right, outer, 0.8), (right, inner, 0.5)];
        assert_eq!(merged(&both), [outer, inner]);
    }
}
