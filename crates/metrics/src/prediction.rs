//! A detector's answer, in the precision that exact scores need.

use gridsight_geometry::{Detection, Xywh};

/// A box that a detector reported.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prediction {
    /// Index into the dataset's list of class names.
    pub class_id: usize,
    /// The box, in the same pixels as the truth.
    pub bounds: Xywh,
    /// Confidence on any scale; only its order matters. NaN ranks last.
    pub score: f64,
}

impl Prediction {
    /// A prediction from a `Rect`, or from `[x, y, width, height]`.
    pub fn new(class_id: usize, bounds: impl Into<Xywh>, score: f64) -> Self {
        Self { class_id, bounds: bounds.into(), score }
    }
}

impl From<Detection> for Prediction {
    fn from(Detection { class_id, score, rect }: Detection) -> Self {
        Self::new(class_id, rect, score.into())
    }
}

/// A score as an integer that sorts quickly: higher scores first, and NaN with the very lowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(i64);

impl Rank {
    #[inline]
    pub(crate) fn of(score: f64) -> Self {
        // Adding zero turns −0 into 0, so that the two tie.
        let score = score.max(f64::NEG_INFINITY) + 0.0;
        Self(!flip_negative(score.to_bits().cast_signed()))
    }

    pub(crate) fn score(self) -> f64 {
        f64::from_bits(flip_negative(!self.0).cast_unsigned())
    }
}

/// Between a float's bits and an integer of the same order, in either direction.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_rise_as_scores_fall_and_give_them_back() {
        let scores = [f64::INFINITY, 7.0, 0.5, 1e-300, 0.0, -1e-300, -3.0, f64::MIN];
        assert!(scores.map(Rank::of).is_sorted_by(|a, b| a < b));
        assert_eq!(scores.map(|score| Rank::of(score).score()), scores);
        assert_eq!(Rank::of(0.0), Rank::of(-0.0));
        assert!(Rank::of(f64::NAN) > Rank::of(f64::MIN));
    }
}
