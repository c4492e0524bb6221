//! Looking at a large picture piece by piece, so that small objects keep their pixels.

use gridsight_geometry::ImageSize;
use serde::{Deserialize, Serialize};

use crate::error::Error;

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

    /// The tiles across and down a `picture`, for a network of this `input`.
    pub(crate) fn axes(self, picture: ImageSize, input: ImageSize) -> [Axis; 2] {
        let longer = u64::from(input.width.max(input.height));
        let tile = |input_side: u32| (u64::from(self.side) * u64::from(input_side) / longer) as u32;
        [
            Axis::new(picture.width, tile(input.width), self.overlap),
            Axis::new(picture.height, tile(input.height), self.overlap),
        ]
    }
}

/// How much of a box one tile sees, along one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    Whole,
    /// The box reaches a seam, so the object may go on beyond it.
    Cut,
    /// It is cut, but the next tile sees all of it.
    WholeInNeighbour,
}

/// Evenly spaced tiles along one side of a picture, from edge to edge.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Axis {
    picture: u32,
    pub(crate) tile: u32,
    pub(crate) count: u32,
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

    pub(crate) fn start(self, index: u32) -> u32 {
        let travel = u64::from(self.picture.saturating_sub(self.tile));
        (travel * u64::from(index) / u64::from(self.count - 1).max(1)) as u32
    }

    /// The longest object that is clear of the edges of some tile, wherever it lies.
    pub(crate) fn always_whole(self) -> f32 {
        self.shared as f32 - 2.0 * self.margin
    }

    /// How tile `index` sees a box that spans `low..high`.
    pub(crate) fn coverage(self, index: u32, low: f32, high: f32) -> Coverage {
        let start = |index| self.start(index) as f32;
        let end = |index| start(index) + self.tile as f32;
        let at_start = index > 0 && low < start(index) + self.margin;
        let at_end = index + 1 < self.count && high > end(index) - self.margin;
        // The doubled margin keeps two tiles from each leaving a box to the other.
        let left_to_previous = at_start && high < end(index - 1) - 2.0 * self.margin;
        let left_to_next = at_end && low > start(index + 1) + 2.0 * self.margin;
        if left_to_previous || left_to_next {
            Coverage::WholeInNeighbour
        } else if at_start || at_end {
            Coverage::Cut
        } else {
            Coverage::Whole
        }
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
