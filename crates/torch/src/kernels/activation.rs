//! The activations that batch norm applies as it goes, and their derivatives.
//!
//! Each is one or two short loops over a piece. One long loop would keep the processor waiting for
//! each value's chain of steps.

use gridsight_model::Activation::{self, HardSwish, Leaky, Linear, Relu, Relu6, Swish};

use super::chunking::PIECE;

/// Whether [`apply`] and [`differentiate`] know `activation`.
pub(super) fn is_known(activation: Activation) -> bool {
    matches!(activation, Linear | Relu | Relu6 | Leaky | HardSwish | Swish)
}

/// Replaces each of up to [`PIECE`] values with `activation` of it.
#[inline(always)]
pub(super) fn apply(activation: Activation, values: &mut [f32]) {
    match activation {
        Relu => replace(values, |x| Relu.apply(x)),
        Relu6 => replace(values, |x| Relu6.apply(x)),
        Leaky => replace(values, |x| Leaky.apply(x)),
        HardSwish => replace(values, |x| HardSwish.apply(x)),
        Swish => replace_by_sigmoid(values, |x, inverse| x / inverse),
        _ => {}
    }
}

/// Replaces each of up to [`PIECE`] values with the derivative of `activation` there.
#[inline(always)]
pub(super) fn differentiate(activation: Activation, values: &mut [f32]) {
    match activation {
        Relu => replace(values, |x| if x <= 0.0 { 0.0 } else { 1.0 }),
        Relu6 => replace(values, |x| if x <= 0.0 || x >= 6.0 { 0.0 } else { 1.0 }),
        Leaky => replace(values, |x| if x <= 0.0 { Activation::LEAKY_SLOPE } else { 1.0 }),
        HardSwish => replace(values, |x| match x {
            ..=-3.0 => 0.0,
            3.0.. => 1.0,
            _ => x * (1.0 / 3.0) + 0.5,
        }),
        Swish => replace_by_sigmoid(values, |x, inverse| {
            let sigmoid = 1.0 / inverse;
            sigmoid * (1.0 + x - x * sigmoid)
        }),
        _ => values.fill(1.0),
    }
}

#[inline(always)]
fn replace(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

/// As [`replace`], for a `function` of x and 1/σ(x).
#[inline(always)]
fn replace_by_sigmoid(values: &mut [f32], function: impl Fn(f32, f32) -> f32) {
    let mut powers = [0.0; PIECE];
    for (power, x) in powers.iter_mut().zip(&*values) {
        *power = exp2(-std::f32::consts::LOG2_E * x);
    }
    for (value, power) in values.iter_mut().zip(&powers) {
        *value = function(*value, 1.0 + power);
    }
}

/// 2ˣ to five digits, for x within ±60. It has no call and no branch, so loops over it vectorize.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    /// Adding this rounds a number to an integer, which lands in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let x = x.clamp(-60.0, 60.0);
    let rounded = x + ROUNDER;
    let rest = x - (rounded - ROUNDER);
    let square = rest * rest;
    let high = 0.240_223_5 + 0.055_921_976 * rest + 0.009_666_368 * square;
    let power_of_rest = 1.0 + 0.693_121 * rest + high * square;
    f32::from_bits(power_of_rest.to_bits().wrapping_add(rounded.to_bits() << 23))
}
