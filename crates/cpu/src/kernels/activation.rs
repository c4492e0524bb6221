//! Activations. The piecewise linear ones run inside other kernels, on values that are still in
//! registers. The curved ones run over values that were just stored and are still in cache.

use fearless_simd::prelude::*;
use gridsight_model::Activation;

use super::simd::{Vectors, vectorized};
use super::{Processor, Rows};

/// min(max(x, `slope`·x), `cap`). It is data, so that no kernel is compiled for each activation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Ramp {
    slope: f32,
    cap: f32,
}

/// Whether other kernels can apply `activation` themselves. These also commute with max pooling.
pub(crate) fn is_ramp(activation: Activation) -> bool {
    Ramp::of(activation).is_some()
}

impl Ramp {
    pub(super) const IDENTITY: Self = Self { slope: 1.0, cap: f32::INFINITY };

    fn of(activation: Activation) -> Option<Self> {
        let uncapped = |slope| Some(Self { slope, ..Self::IDENTITY });
        match activation {
            Activation::Linear => uncapped(1.0),
            Activation::Relu => uncapped(0.0),
            Activation::Leaky => uncapped(0.1),
            Activation::Relie => uncapped(0.01),
            Activation::Relu6 => Some(Self { slope: 0.0, cap: 6.0 }),
            _ => None,
        }
    }

    /// `activation` as a ramp, followed by what is left for [`activate`] to do.
    pub(super) fn split(activation: Activation) -> (Self, Activation) {
        Self::of(activation).map_or((Self::IDENTITY, activation), |ramp| (ramp, Activation::Linear))
    }

    #[inline(always)]
    pub(super) fn apply<S: Vectors>(self, simd: S, x: S::f32s) -> S::f32s {
        // x86 returns the second operand if either is NaN, so this order keeps NaNs.
        simd.splat(self.cap).min(x.max(x * self.slope))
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
    let ramp = Ramp::of(activation).unwrap_or(Ramp::IDENTITY);
    for row in 0..count {
        for vector in 0..channels.div_ceil(S::LANES) {
            let place = rows.at(row, vector * S::LANES);
            // SAFETY: inside the rows that `activate` was given.
            unsafe { simd.store(place, evaluate(simd, activation, ramp, simd.load(place))) };
        }
    }
}

#[inline(always)]
fn evaluate<S: Vectors>(simd: S, activation: Activation, ramp: Ramp, x: S::f32s) -> S::f32s {
    use Activation::*;
    let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
    match activation {
        Linear | Relu | Relu6 | Leaky | Relie => ramp.apply(simd, x),
        Ramp => x.mul_add(0.1, x.max(zero)),
        Logistic => one / (exp(simd, -x) + 1.0),
        Loggy => simd.splat(2.0) / (exp(simd, -x) + 1.0) - 1.0,
        Tanh => simd.splat(2.0) / (exp(simd, x * -2.0) + 1.0) - 1.0,
        Elu => x.simd_gt(zero).select(x, exp(simd, x) - 1.0),
        Selu => {
            let below = (exp(simd, x) - 1.0) * Activation::SELU_ALPHA;
            x.simd_gt(zero).select(x, below) * Activation::SELU_SCALE
        }
        Swish => x / (exp(simd, -x) + 1.0),
        Mish => {
            // tanh(ln(1 + e)) is n / (n + 2), with n = e(e + 2).
            let e = exp(simd, x);
            let n = e * (e + 2.0);
            x * (n / (n + 2.0))
        }
        HardSigmoid => one.min(zero.max(x.mul_add(1.0 / 6.0, 0.5))),
        HardSwish => x * one.min(zero.max(x.mul_add(1.0 / 6.0, 0.5))),
    }
}

/// eˣ, for x clamped to ±40, where every activation has long been flat and e²ˣ is still finite.
#[inline(always)]
fn exp<S: Vectors>(simd: S, x: S::f32s) -> S::f32s {
    /// Adding it rounds to an integer, and leaves that plus f32's exponent bias in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let x = simd.splat(40.0).min(simd.splat(-40.0).max(x));
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-std::f32::consts::LN_2, x);
    let mut series = simd.splat(1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    series * S::f32s::from_bits(rounded.to_bits() << 23)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InstructionSet;

    #[test]
    fn all_follow_their_definitions_far_from_zero_too() {
        let inputs: Vec<f32> = (-512..512).map(|step| (step as f32 / 50.0).powi(3)).collect();
        for processor in InstructionSet::available().filter_map(Processor::new) {
            for activation in Activation::ALL {
                let mut values = inputs.clone();
                let rows = Rows { first: values.as_mut_ptr(), stride: 0 };
                // SAFETY: `values` is one row of whole vectors.
                unsafe { activate(processor, activation, rows, [1, inputs.len()]) };
                for (&x, found) in inputs.iter().zip(values) {
                    let expected = activation.apply(x);
                    let close = (found - expected).abs() <= 1e-6 * expected.abs().max(1.0);
                    assert!(close, "{activation:?}({x}) is {expected}, not {found}");
                }
            }
        }
    }
}
