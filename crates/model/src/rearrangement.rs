//! Ops that only move values.

use serde::{Deserialize, Serialize};

use crate::Shape;

/// A fixed movement of values, by a stride s. Backends run every kind from its table of sources.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rearrangement {
    /// YOLOv2's reorg, to `[C·s², H/s, W/s]`. It is not space-to-depth.
    Reorg(usize),
    /// Reorg with `reverse=1`, to `[C/s², H·s, W·s]`.
    ReverseReorg(usize),
    /// Space-to-depth, to `[C·s², H/s, W/s]`.
    SpaceToDepth(usize),
    /// Every value moved to s times its row and column, with zeros between: `[C, H·s, W·s]`.
    Spread(usize),
}

impl Rearrangement {
    /// s.
    pub fn stride(self) -> usize {
        let (Self::Reorg(s) | Self::ReverseReorg(s) | Self::SpaceToDepth(s) | Self::Spread(s)) =
            self;
        s
    }

    /// The shape that it gives; `None` if `input` does not divide by the stride.
    pub(crate) fn shape(self, input: Shape) -> Option<Shape> {
        let Shape { channels, rows, cols } = input;
        let s = self.stride();
        let part = |whole: usize, by: usize| whole.checked_div(by).filter(|q| q * by == whole);
        let area = s.checked_mul(s)?;
        let deeper =
            || Some(Shape::new(channels.checked_mul(area)?, part(rows, s)?, part(cols, s)?));
        let wider = |channels| Shape::new(channels, rows.saturating_mul(s), cols.saturating_mul(s));
        match self {
            Self::Reorg(_) => part(channels, area).and_then(|_| deeper()),
            Self::ReverseReorg(_) => part(channels, area).map(wider),
            Self::SpaceToDepth(_) => deeper(),
            Self::Spread(_) => Some(wider(channels)),
        }
    }

    /// For each value of the output, flattened as `[channel][row][col]`, the flat index of the
    /// input value that it copies; `None` is a zero. Empty if `input` does not fit the stride.
    pub fn sources(self, input: Shape) -> Vec<Option<u32>> {
        let Some(output) = self.shape(input) else { return Vec::new() };
        let s = self.stride();
        let mut sources = vec![None; output.values()];
        // Where flat value `at` of `deep` lies once each s² channels are one, s times as large.
        let unpacked = |deep: Shape, planes: usize, at: usize| {
            let channel = at / (deep.rows * deep.cols);
            let row = at / deep.cols % deep.rows;
            let phase = channel / planes;
            let plane = channel % planes;
            let y = row * s + phase / s;
            let x = at % deep.cols * s + phase % s;
            (plane * deep.rows * s + y) * deep.cols * s + x
        };
        for at in 0..input.values() {
            let (to, from) = match self {
                Self::Reorg(_) => (at, unpacked(input, input.channels / (s * s), at)),
                Self::ReverseReorg(_) => (unpacked(input, output.channels, at), at),
                Self::SpaceToDepth(_) => (at, unpacked(output, input.channels, at)),
                Self::Spread(_) => (unpacked(input, input.channels, at), at),
            };
            sources[to] = Some(from as u32);
        }
        sources
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(order: Rearrangement, input: Shape) -> Vec<i64> {
        order.sources(input).into_iter().map(|from| from.map_or(-1, i64::from)).collect()
    }

    #[test]
    fn reorg_moves_values_as_darknet_does_and_its_reverse_moves_them_back() {
        let forward = table(Rearrangement::Reorg(2), Shape::new(4, 2, 2));
        assert_eq!(forward, [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]);
        let back = table(Rearrangement::ReverseReorg(2), Shape::new(4, 2, 2));
        assert!(back.iter().map(|&from| forward[from as usize]).eq(0..16));
    }

    #[test]
    fn space_to_depth_orders_channels_by_phase_and_spread_leaves_zeros() {
        let packed = table(Rearrangement::SpaceToDepth(2), Shape::new(2, 2, 4));
        assert_eq!(packed, [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]);
        let spread = table(Rearrangement::Spread(2), Shape::new(2, 1, 2));
        assert_eq!(spread, [0, -1, 1, -1, -1, -1, -1, -1, 2, -1, 3, -1, -1, -1, -1, -1]);
        assert!(Rearrangement::Reorg(2).sources(Shape::new(3, 2, 2)).is_empty());
    }
}
