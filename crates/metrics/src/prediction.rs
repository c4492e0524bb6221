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

/// An integer that sorts higher scores first, both zeros together, and NaN last.
#[inline]
pub(crate) fn rank_key(score: f64) -> u64 {
    const SIGN: u64 = 1 << 63;
    let bits = (score + 0.0).to_bits();
    if score.is_nan() {
        u64::MAX
    } else if bits & SIGN == 0 {
        !bits ^ SIGN
    } else {
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_fall_as_scores_rise() {
        let scores = [f64::INFINITY, 7.0, 0.5, 1e-300, 0.0, -1e-300, -3.0, f64::MIN, f64::NAN];
        assert!(scores.map(rank_key).is_sorted_by(|a, b| a < b));
        assert_eq!(rank_key(0.0), rank_key(-0.0));
    }
}
