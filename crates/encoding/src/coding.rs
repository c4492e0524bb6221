//! Box coding, in both directions.
//!
//! A box has three forms: the *raw* `(tx, ty, tw, th)` that a network outputs, its *location*,
//! which is the same after the sigmoid of tx and ty and is what losses compare, and its `Rect`.

use gridsight_geometry::{Rect, Size};

use crate::{BoxCoding, Grid, Head, Slot};

/// The cap on tw and th under [`BoxCoding::Exponential`]: about 22,000 times the anchor, which no
/// real box reaches and whose area is far from overflowing.
pub const MAX_EXPONENT: f32 = 10.0;

/// How many times its anchor's side a box stays below under [`BoxCoding::Squared`].
pub(crate) const SQUARED_LIMIT: f32 = 4.0;

#[inline]
pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The inverse of [`sigmoid`], kept finite at 0 and 1.
#[inline]
pub(crate) fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(f32::MIN_POSITIVE, 1.0 - f32::EPSILON);
    (probability / (1.0 - probability)).ln()
}

impl BoxCoding {
    /// How many cells wide the range of a slot's centre is.
    #[inline]
    pub fn scale_xy(self) -> f32 {
        match self {
            Self::Exponential { scale_xy } | Self::Squared { scale_xy } => scale_xy,
            Self::Direct { .. } => 1.0,
        }
    }

    /// The location that raw outputs stand for.
    #[inline]
    pub fn location(self, [tx, ty, tw, th]: [f32; 4]) -> [f32; 4] {
        match self {
            Self::Exponential { .. } | Self::Squared { .. } => [sigmoid(tx), sigmoid(ty), tw, th],
            Self::Direct { .. } => [tx, ty, tw, th],
        }
    }

    /// The raw outputs that give `location`.
    pub fn raw(self, [x, y, tw, th]: [f32; 4]) -> [f32; 4] {
        match self {
            Self::Exponential { .. } | Self::Squared { .. } => [logit(x), logit(y), tw, th],
            Self::Direct { .. } => [x, y, tw, th],
        }
    }

    /// How many cells a centre can lie outside its own.
    #[inline]
    pub(crate) fn reach(self) -> f32 {
        (self.scale_xy() - 1.0) / 2.0
    }

    /// Whether a box as large as `size` can be predicted from `anchor`. Only [`Self::Squared`]
    /// has a limit that real boxes meet: four times each side.
    pub fn can_express(self, anchor: Size, size: Size) -> bool {
        match self {
            Self::Squared { .. } => {
                size.width < SQUARED_LIMIT * anchor.width
                    && size.height < SQUARED_LIMIT * anchor.height
            }
            Self::Exponential { .. } | Self::Direct { .. } => true,
        }
    }

    /// Codes a side, given as a multiple of the prior's.
    #[inline]
    fn encode_side(self, ratio: f32) -> f32 {
        match self {
            Self::Exponential { .. } => ratio.max(f32::MIN_POSITIVE).ln().min(MAX_EXPONENT),
            Self::Squared { .. } => logit(ratio.sqrt() / 2.0),
            Self::Direct { sqrt: true } => ratio.sqrt(),
            Self::Direct { sqrt: false } => ratio,
        }
    }

    #[inline]
    fn decode_side(self, coded: f32) -> f32 {
        match self {
            // Unlike `min`, `clamp` passes NaN on, so that such a box is dropped.
            Self::Exponential { .. } => coded.clamp(f32::MIN, MAX_EXPONENT).exp(),
            Self::Squared { .. } => (2.0 * sigmoid(coded)).powi(2),
            Self::Direct { sqrt: true } => coded * coded,
            Self::Direct { sqrt: false } => coded,
        }
    }
}

impl Head {
    /// The location that `slot` should predict for `rect`: the targets for σ(tx), σ(ty), tw and
    /// th, or under [`BoxCoding::Direct`] for the four outputs themselves. A box that the slot
    /// cannot express gets the location of the nearest one that it can.
    #[inline]
    pub fn encode(&self, grid: Grid, slot: Slot, rect: Rect) -> [f32; 4] {
        let coding = self.coding;
        let cell = grid.cell();
        let prior = self.prior(grid, slot);
        let [x, y] = rect.center();
        let size = rect.size();
        let offset = |cells: f32| ((cells + coding.reach()) / coding.scale_xy()).clamp(0.0, 1.0);
        [
            offset(x / cell.width - slot.col as f32),
            offset(y / cell.height - slot.row as f32),
            coding.encode_side(size.width / prior.width),
            coding.encode_side(size.height / prior.height),
        ]
    }

    /// The box at a location, in input pixels and unclipped: the inverse of [`Self::encode`].
    #[inline]
    pub fn rect(&self, grid: Grid, slot: Slot, [x, y, tw, th]: [f32; 4]) -> Rect {
        let coding = self.coding;
        let cell = grid.cell();
        let prior = self.prior(grid, slot);
        let cells = |index: usize, at: f32| index as f32 + at * coding.scale_xy() - coding.reach();
        Rect::from_center(
            [cells(slot.col, x) * cell.width, cells(slot.row, y) * cell.height],
            Size::new(prior.width * coding.decode_side(tw), prior.height * coding.decode_side(th)),
        )
    }

    /// The shape that a slot's size is a multiple of: its anchor, or else the whole input.
    #[inline]
    fn prior(&self, grid: Grid, slot: Slot) -> Size {
        match (self.coding, self.anchors().get(slot.anchor)) {
            (BoxCoding::Direct { .. }, _) | (_, None) => grid.input.into(),
            (_, Some(&anchor)) => anchor,
        }
    }
}
