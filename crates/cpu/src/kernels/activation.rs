//! Activations. The common ones are fused into other kernels, and run on values that are still in
//! registers. The others run over values that were just stored and are still in cache.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;
use gridsight_model::Activation;

use super::layout::Rows;
use super::simd::{Accuracy, Processor, Vectors, unrolled, vectorized};

/// An activation that other kernels apply themselves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FusedActivation {
    Identity,
    /// min(max(x, `slope`·x), `cap`), which covers every kind of ReLU.
    PiecewiseLinear {
        slope: f32,
        cap: f32,
    },
    Swish,
    HardSwish,
}

/// Whether other kernels can apply `activation` themselves.
pub(crate) fn is_fusible(activation: Activation) -> bool {
    FusedActivation::of(activation).is_some()
}

/// Whether `activation` is linear or a kind of ReLU. These never fall, so they give the same
/// result before max pooling as after it.
pub(crate) fn is_piecewise_linear(activation: Activation) -> bool {
    use FusedActivation::*;
    matches!(FusedActivation::of(activation), Some(Identity | PiecewiseLinear { .. }))
}

impl FusedActivation {
    fn of(activation: Activation) -> Option<Self> {
        let leaky = |slope| Self::PiecewiseLinear { slope, cap: f32::INFINITY };
        Some(match activation {
            Activation::Linear => Self::Identity,
            Activation::Relu => leaky(0.0),
            Activation::Leaky => leaky(Activation::LEAKY_SLOPE),
            Activation::Relie => leaky(Activation::RELIE_SLOPE),
            Activation::Relu6 => Self::PiecewiseLinear { slope: 0.0, cap: 6.0 },
            Activation::Swish => Self::Swish,
            Activation::HardSwish => Self::HardSwish,
            _ => return None,
        })
    }

    /// The part of `activation` that is fused, and the part that is left for [`activate`]. One of
    /// the two does nothing.
    pub(super) fn split(activation: Activation) -> (Self, Activation) {
        match Self::of(activation) {
            Some(fused) => (fused, Activation::Linear),
            None => (Self::Identity, activation),
        }
    }

    /// Activates a block of registers, with one branch for all of them.
    #[inline(always)]
    pub(super) fn apply<S: Vectors, const HEIGHT: usize, const WIDTH: usize>(
        self,
        simd: S,
        accuracy: Accuracy,
        block: &mut [[S::f32s; WIDTH]; HEIGHT],
    ) {
        macro_rules! map {
            (|$x:ident| $result:expr) => {
                unrolled!(for row in 0..HEIGHT {
                    for column in 0..WIDTH {
                        let $x = block[row][column];
                        block[row][column] = $result;
                    }
                })
            };
        }
        match self {
            Self::Identity => {}
            Self::PiecewiseLinear { slope, cap } => map!(|x| piecewise_linear(simd, x, slope, cap)),
            Self::Swish => match accuracy {
                Accuracy::Full => map!(|x| swish(simd, x, Accuracy::Full)),
                Accuracy::Half => map!(|x| swish(simd, x, Accuracy::Half)),
            },
            Self::HardSwish => map!(|x| x * hard_sigmoid(simd, x)),
        }
    }
}

/// Applies `activation` in place to `count` rows of `channels`, rounded up to whole vectors.
///
/// # Safety
/// Those values are the caller's to read and write.
#[inline]
pub(super) unsafe fn activate(
    processor: Processor,
    activation: Activation,
    rows: Rows,
    [count, channels]: [usize; 2],
) {
    if activation != Activation::Linear {
        // SAFETY: passed on to the caller.
        vectorized!(processor, |simd| unsafe { map_rows(simd, activation, rows, count, channels) });
    }
}

#[inline(always)]
unsafe fn map_rows<S: Vectors>(
    simd: S,
    activation: Activation,
    rows: Rows,
    count: usize,
    channels: usize,
) {
    macro_rules! map {
        (|$x:ident| $result:expr) => {
            for row in 0..count {
                for vector in 0..channels.div_ceil(S::LANES) {
                    let place = rows.at(row, vector * S::LANES);
                    // SAFETY: inside the rows that `activate` was given.
                    let $x = unsafe { simd.load(place) };
                    // SAFETY: the same place.
                    unsafe { simd.store(place, $result) };
                }
            }
        };
    }
    use Activation::*;
    match activation {
        Linear | Relu | Relu6 | Leaky | Relie => {
            if let Some(FusedActivation::PiecewiseLinear { slope, cap }) =
                FusedActivation::of(activation)
            {
                map!(|x| piecewise_linear(simd, x, slope, cap));
            }
        }
        Ramp => map!(|x| x.mul_add(Activation::LEAKY_SLOPE, x.max(simd.splat(0.0)))),
        Logistic => map!(|x| logistic(simd, x)),
        Loggy => map!(|x| logistic(simd, x).mul_add(2.0, -1.0)),
        Tanh => map!(|x| logistic(simd, x * 2.0).mul_add(2.0, -1.0)),
        Elu => map!(|x| elu(simd, x, 1.0)),
        Selu => map!(|x| elu(simd, x, Activation::SELU_ALPHA) * Activation::SELU_SCALE),
        Swish => map!(|x| swish(simd, x, Accuracy::Full)),
        Mish => map!(|x| mish(simd, x)),
        HardSigmoid => map!(|x| hard_sigmoid(simd, x)),
        HardSwish => map!(|x| x * hard_sigmoid(simd, x)),
    }
}

#[inline(always)]
fn piecewise_linear<S: Vectors>(simd: S, x: S::f32s, slope: f32, cap: f32) -> S::f32s {
    S::at_most(S::at_least(x * slope, x), simd.splat(cap))
}

#[inline(always)]
fn logistic<S: Vectors>(simd: S, x: S::f32s) -> S::f32s {
    simd.splat(1.0) / (simd.exp2(x * -LOG2_E, Accuracy::Full) + 1.0)
}

#[inline(always)]
fn swish<S: Vectors>(simd: S, x: S::f32s, accuracy: Accuracy) -> S::f32s {
    x / (simd.exp2(x * -LOG2_E, accuracy) + 1.0)
}

#[inline(always)]
fn elu<S: Vectors>(simd: S, x: S::f32s, alpha: f32) -> S::f32s {
    x.simd_gt(simd.splat(0.0)).select(x, (simd.exp2(x * LOG2_E, Accuracy::Full) - 1.0) * alpha)
}

#[inline(always)]
fn mish<S: Vectors>(simd: S, x: S::f32s) -> S::f32s {
    // tanh(ln(1 + e)) is n / (n + 2), with n = e(e + 2). The cap keeps n finite.
    let e = simd.exp2(S::at_most(x, simd.splat(40.0)) * LOG2_E, Accuracy::Full);
    let n = e * (e + 2.0);
    x * (n / (n + 2.0))
}

#[inline(always)]
fn hard_sigmoid<S: Vectors>(simd: S, x: S::f32s) -> S::f32s {
    S::at_most(S::at_least(x.mul_add(1.0 / 6.0, 0.5), simd.splat(0.0)), simd.splat(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InstructionSet;

    #[test]
    fn the_quick_swish_is_within_a_ten_thousandth() {
        fn quick<S: Vectors>(simd: S, x: f32) -> f32 {
            swish(simd, simd.splat(x), Accuracy::Half)[0]
        }
        for processor in InstructionSet::available().filter_map(Processor::new) {
            for x in (-3000..3000).map(|step| step as f32 / 100.0) {
                let found = vectorized!(processor, |simd| quick(simd, x));
                let expected = Activation::Swish.apply(x);
                assert!((found - expected).abs() <= 1e-4 * expected.abs(), "{found} at {x}");
            }
        }
    }

    #[test]
    fn all_follow_their_definitions_far_from_zero_too_and_keep_nan() {
        let mut inputs: Vec<f32> = (-512..512).map(|step| (step as f32 / 50.0).powi(3)).collect();
        inputs[1] = f32::NAN;
        for processor in InstructionSet::available().filter_map(Processor::new) {
            for activation in Activation::ALL {
                let mut values = inputs.clone();
                let rows = Rows { first: values.as_mut_ptr(), stride: 0 };
                // SAFETY: `values` is one row of whole vectors.
                unsafe { activate(processor, activation, rows, [1, inputs.len()]) };
                for (&x, found) in inputs.iter().zip(values) {
                    let expected = activation.apply(x);
                    let close = (found - expected).abs() <= 1e-6 * expected.abs().max(1.0);
                    let agrees = if x.is_nan() { found.is_nan() } else { close };
                    assert!(agrees, "{activation:?}({x}) is {expected}, not {found}");
                }
            }
        }
    }
}
