//! Box coding, in both directions.
//!
//! A box has three forms:
//!
//! - the *raw* numbers that a network outputs, such as `(tx, ty, tw, th)`;
//! - its *location*, the four numbers that losses compare: the same after any sigmoid of tx and
//!   ty, or four distances;
//! - its `Rect`.

use gridsight_geometry::{Rect, Size};

use crate::{BoxCoding, Grid, Head, Layout, Slot};

/// The cap on tw and th where a side is e^t: about 22,000 times the anchor, which no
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
    /// How many of a slot's raw outputs describe its box.
    #[inline]
    pub fn outputs(self) -> usize {
        match self {
            Self::Exponential { .. }
            | Self::Squared { .. }
            | Self::Direct { .. }
            | Self::Offsets => 4,
            Self::Distances { bins } => bins.saturating_mul(4),
        }
    }

    /// How many cells wide the range of a slot's centre is.
    #[inline]
    pub fn scale_xy(self) -> f32 {
        match self {
            Self::Exponential { scale_xy } | Self::Squared { scale_xy } => scale_xy,
            Self::Direct { .. } | Self::Offsets | Self::Distances { .. } => 1.0,
        }
    }

    /// The location that four raw outputs stand for. For bins, see
    /// [`Predictions::location`](crate::Predictions::location).
    #[inline]
    pub fn location(self, [tx, ty, tw, th]: [f32; 4]) -> [f32; 4] {
        match self {
            Self::Exponential { .. } | Self::Squared { .. } => [sigmoid(tx), sigmoid(ty), tw, th],
            Self::Direct { .. } | Self::Offsets | Self::Distances { .. } => [tx, ty, tw, th],
        }
    }

    /// The raw outputs that give `location`.
    pub fn raw(self, [x, y, tw, th]: [f32; 4]) -> [f32; 4] {
        match self {
            Self::Exponential { .. } | Self::Squared { .. } => [logit(x), logit(y), tw, th],
            Self::Direct { .. } | Self::Offsets | Self::Distances { .. } => [x, y, tw, th],
        }
    }

    /// How many cells a centre can lie outside its own.
    #[inline]
    pub(crate) fn reach(self) -> f32 {
        (self.scale_xy() - 1.0) / 2.0
    }

    /// Whether a box as large as `size` can be predicted from `anchor`. Only [`Self::Squared`]
    /// ties a limit to the anchor that real boxes meet: four times each side.
    pub fn can_express(self, anchor: Size, size: Size) -> bool {
        match self {
            Self::Squared { .. } => {
                size.width < SQUARED_LIMIT * anchor.width
                    && size.height < SQUARED_LIMIT * anchor.height
            }
            Self::Exponential { .. }
            | Self::Direct { .. }
            | Self::Offsets
            | Self::Distances { .. } => true,
        }
    }

    /// Codes a side, given as a multiple of the prior's.
    #[inline]
    fn encode_side(self, ratio: f32) -> f32 {
        match self {
            Self::Exponential { .. } | Self::Offsets => {
                ratio.max(f32::MIN_POSITIVE).ln().min(MAX_EXPONENT)
            }
            Self::Squared { .. } => logit(ratio.sqrt() / 2.0),
            Self::Direct { sqrt: true } => ratio.sqrt(),
            Self::Direct { sqrt: false } | Self::Distances { .. } => ratio,
        }
    }

    #[inline]
    fn decode_side(self, coded: f32) -> f32 {
        match self {
            // Unlike `min`, `clamp` passes NaN on, so that it is noticed.
            Self::Exponential { .. } | Self::Offsets => coded.clamp(f32::MIN, MAX_EXPONENT).exp(),
            Self::Squared { .. } => (2.0 * sigmoid(coded)).powi(2),
            Self::Direct { sqrt: true } => coded * coded,
            Self::Direct { sqrt: false } | Self::Distances { .. } => coded,
        }
    }
}

impl Head {
    /// The location that `slot` should predict for `rect`. A box that the slot cannot express gets
    /// the location of the nearest one that it can.
    #[inline]
    pub fn encode(&self, grid: Grid, slot: Slot, rect: Rect) -> [f32; 4] {
        let coding = self.coding;
        let cell = self.cell(grid);
        // A point's place in the slot's cell, in cells.
        let across = |x: f32| x / cell.width - slot.col as f32;
        let down = |y: f32| y / cell.height - slot.row as f32;
        let [x, y] = rect.center();
        let offsets = [across(x), down(y)];
        let [x, y] = match coding {
            BoxCoding::Exponential { .. }
            | BoxCoding::Squared { .. }
            | BoxCoding::Direct { .. } => {
                offsets.map(|cells| ((cells + coding.reach()) / coding.scale_xy()).clamp(0.0, 1.0))
            }
            BoxCoding::Offsets => offsets,
            BoxCoding::Distances { bins } => {
                let Rect { x1, y1, x2, y2 } = rect;
                let [left, top, right, bottom] = self.origins(grid, slot);
                let distances =
                    [left - across(x1), top - down(y1), across(x2) - right, down(y2) - bottom];
                return match bins {
                    0 | 1 => distances,
                    _ => distances.map(|distance| distance.clamp(0.0, (bins - 1) as f32)),
                };
            }
        };
        let size = rect.size();
        let prior = self.prior(grid, slot);
        let tw = coding.encode_side(size.width / prior.width);
        let th = coding.encode_side(size.height / prior.height);
        [x, y, tw, th]
    }

    /// The box at a location, in input pixels and unclipped: the inverse of [`Self::encode`].
    #[inline]
    pub fn rect(&self, grid: Grid, slot: Slot, location: [f32; 4]) -> Rect {
        let coding = self.coding;
        let cell = self.cell(grid);
        let at =
            |index: usize, offset: f32| index as f32 + offset * coding.scale_xy() - coding.reach();
        let x_at = |offset: f32| at(slot.col, offset) * cell.width;
        let y_at = |offset: f32| at(slot.row, offset) * cell.height;
        if let BoxCoding::Distances { .. } = coding {
            let [left, top, right, bottom] = location;
            let [x1, y1, x2, y2] = self.origins(grid, slot);
            return Rect::new(x_at(x1 - left), y_at(y1 - top), x_at(x2 + right), y_at(y2 + bottom));
        }
        let [x, y, tw, th] = location;
        let prior = self.prior(grid, slot);
        let width = prior.width * coding.decode_side(tw);
        let height = prior.height * coding.decode_side(th);
        Rect::from_center([x_at(x), y_at(y)], Size::new(width, height))
    }

    /// The input pixels between this head's cells on `grid`.
    #[inline]
    pub fn cell(&self, grid: Grid) -> Size {
        match self.layout {
            Layout::Anchored { .. } | Layout::Cellwise { .. } => grid.cell(),
            Layout::AnchorFree { stride, .. } => Size::new(stride as f32, stride as f32),
        }
    }

    /// The shape that a slot's size is a multiple of: its anchor, its cell or the whole input.
    #[inline]
    pub fn prior(&self, grid: Grid, slot: Slot) -> Size {
        let input = grid.input.into();
        match (&self.layout, self.coding) {
            (Layout::Cellwise { .. }, _) | (_, BoxCoding::Direct { .. }) => input,
            (Layout::Anchored { anchors }, _) => anchors.get(slot.anchor).copied().unwrap_or(input),
            (Layout::AnchorFree { .. }, _) => self.cell(grid),
        }
    }
}
