//! Looking at a large picture piece by piece, so that small objects keep their pixels.

use gridsight_geometry::{Detection, ImageSize, Rect};
use gridsight_image::Frame;
use serde::{Deserialize, Serialize};

use crate::seams::{self, Sighting};
use crate::{Detections, Detector, Error};

/// Overlapping tiles, looked at as well as the whole picture, and merged across their seams.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiling {
    /// A tile's longer side, in the picture's pixels; at least 32. It has the input's shape.
    pub side: u32,
    /// The least fraction of a tile that its neighbour shares, from 0.05 to 0.75. An object that
    /// is smaller than this is whole in some tile.
    pub overlap: f32,
    /// The most boxes kept for the whole picture.
    pub max_detections: Option<usize>,
}

impl Tiling {
    /// Tiles of `side` pixels that overlap by a quarter, with no limit for the whole picture.
    pub fn new(side: u32) -> Self {
        Self { side, overlap: 0.25, max_detections: None }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        if self.side < 32 {
            return Err(Error::setting("a tile's side", "at least 32 pixels", self.side));
        }
        if !(0.05..=0.75).contains(&self.overlap) {
            return Err(Error::setting("the tiles' overlap", "from 0.05 to 0.75", self.overlap));
        }
        Ok(())
    }

    pub(crate) fn detect(self, detector: &Detector, frame: Frame<'_>) -> Result<Detections, Error> {
        let mut plain = detector.clone();
        plain.settings.tiling = None;
        let (size, input) = (frame.size(), detector.input());
        let axis = |picture: u32, input_side: u32| {
            let tile = u64::from(self.side) * u64::from(input_side);
            Axis::new(
                picture,
                (tile / u64::from(input.width.max(input.height))) as u32,
                self.overlap,
            )
        };
        let (across, down) = (axis(size.width, input.width), axis(size.height, input.height));
        let tile = ImageSize::new(across.tile, down.tile);

        let mut found = plain.detect(frame)?;
        if tile != size {
            // The tiles see small objects far better, and a rough second box would be a double.
            let large = found.iter().filter(|detection| {
                let size = detection.rect.size();
                size.width > across.always_whole() || size.height > down.always_whole()
            });
            let view = Rect::new(0.0, 0.0, size.width as f32, size.height as f32);
            let mut sightings: Vec<_> = large
                .map(|&detection| Sighting { detection, view, in_tile: false, cut: false })
                .collect();

            let places =
                (0..down.count).flat_map(|row| (0..across.count).map(move |col| (col, row)));
            let tiles: Vec<_> = places
                .filter_map(|(col, row)| {
                    Some((col, row, frame.crop(across.start(col), down.start(row), tile)?))
                })
                .collect();
            plain.stream(
                tiles,
                |(_, _, tile)| tile.into(),
                |(col, row, _), in_tile| {
                    let sighting = |detection| sighting(detection, (across, col), (down, row));
                    in_tile
                        .map(|in_tile| sightings.extend(in_tile.into_iter().filter_map(sighting)))
                },
            )?;
            found.detections = seams::merge(sightings, tile, detector.settings.across_classes);
        }
        found.detections.truncate(self.max_detections.unwrap_or(usize::MAX));
        Ok(found)
    }
}

/// A tile's `detection` in the picture's pixels; `None` if a neighbour has a better view of it.
fn sighting(
    detection: Detection,
    (across, col): (Axis, u32),
    (down, row): (Axis, u32),
) -> Option<Sighting> {
    let (x, y) = (across.start(col) as f32, down.start(row) as f32);
    let Rect { x1, y1, x2, y2 } = detection.rect;
    let rect = Rect::new(x + x1, y + y1, x + x2, y + y2);
    let cut = across.cuts(col, rect.x1, rect.x2)? | down.cuts(row, rect.y1, rect.y2)?;
    let view = Rect::new(x, y, x + across.tile as f32, y + down.tile as f32);
    Some(Sighting { detection: Detection { rect, ..detection }, view, in_tile: true, cut })
}

/// Evenly spaced tiles along one side of a picture, from edge to edge.
#[derive(Debug, Clone, Copy)]
struct Axis {
    picture: u32,
    tile: u32,
    count: u32,
    /// How near to a tile's edge a box must come to be taken as cut by it.
    margin: f32,
    /// Pixels that neighbours share, at least.
    shared: u32,
}

impl Axis {
    fn new(picture: u32, tile: u32, overlap: f32) -> Self {
        let tile = tile.min(picture).max(1);
        let shared = (tile as f32 * overlap) as u32;
        let count = picture.saturating_sub(tile).div_ceil(tile - shared) + 1;
        Self { picture, tile, count, margin: shared as f32 / 10.0, shared }
    }

    fn start(self, index: u32) -> u32 {
        let travel = u64::from(self.picture.saturating_sub(self.tile));
        (travel * u64::from(index) / u64::from(self.count - 1).max(1)) as u32
    }

    /// The longest object that is clear of the edges of some tile, wherever it lies.
    fn always_whole(self) -> f32 {
        self.shared as f32 - 2.0 * self.margin
    }

    /// Whether a seam of tile `index` cuts a box that spans `low..high`. It is `None` if the
    /// neighbour across that seam sees all of the box, with room to spare: the two cannot then
    /// each leave it to the other.
    fn cuts(self, index: u32, low: f32, high: f32) -> Option<bool> {
        let start = |index| self.start(index) as f32;
        let end = |index| start(index) + self.tile as f32;
        let at_start = index > 0 && low < start(index) + self.margin;
        let at_end = index + 1 < self.count && high > end(index) - self.margin;
        let left_to_previous = at_start && high < end(index - 1) - 2.0 * self.margin;
        let left_to_next = at_end && low > start(index + 1) + 2.0 * self.margin;
        (!left_to_previous && !left_to_next).then_some(at_start || at_end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_reach_both_edges_and_share_at_least_the_overlap() {
        for picture in (1..2000).step_by(37) {
            let axis = Axis::new(picture, 320, 0.25);
            assert_eq!((axis.start(0), axis.start(axis.count - 1) + axis.tile), (0, picture));
            assert!((1..axis.count).all(|index| axis.start(index) - axis.start(index - 1) <= 240));
        }
    }
}
