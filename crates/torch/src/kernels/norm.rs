//! Batch norm and its activation in two passes each way, where libtorch makes four.

use std::mem::MaybeUninit;

use gridsight_model::Activation;
use tch::Tensor;

use super::chunking::Chunking;
use super::{shape, to_nhwc, typed, vectorized};
use crate::activation::activate;
use crate::bridge::{Number, values, with_gradient};
use crate::error::Result;

/// Compiles `$body` once for each activation that [`slope`] knows, with `$name` as a constant. Any
/// other activation counts as `Linear`.
macro_rules! specialized {
    ($name:ident, $body:expr) => {
        specialized!($name, $body, Relu Relu6 Leaky HardSwish)
    };
    ($name:ident, $body:expr, $($known:ident)*) => {
        match $name {
            $(Activation::$known => {
                let $name = Activation::$known;
                $body
            })*
            _ => {
                let $name = Activation::Linear;
                $body
            }
        }
    };
}

/// The derivative of `activation` at `x`.
#[inline(always)]
fn slope(activation: Activation, x: f32) -> f32 {
    match activation {
        Activation::Relu if x <= 0.0 => 0.0,
        Activation::Relu6 if x <= 0.0 || x >= 6.0 => 0.0,
        Activation::Leaky if x <= 0.0 => 0.1,
        Activation::HardSwish if x <= -3.0 => 0.0,
        Activation::HardSwish if x < 3.0 => x * (1.0 / 3.0) + 0.5,
        _ => 1.0,
    }
}

/// Each channel's mean and unbiased variance over a batch.
pub(crate) struct BatchStatistics {
    pub(crate) mean: Vec<f32>,
    pub(crate) variance: Vec<f32>,
}

/// Normalizes `x` by its own statistics, applies the f32 `[channels]` tensors `scale` and `shift`,
/// and activates it.
pub(crate) fn batch_norm(
    x: &Tensor,
    scale: &Tensor,
    shift: &Tensor,
    epsilon: f32,
    activation: Activation,
) -> Result<(Tensor, BatchStatistics)> {
    let fused = specialized!(activation, activation);
    let (y, statistics) = typed!(x.kind(), forward(x, scale, shift, epsilon, fused))?;
    let y = if fused == activation { y } else { activate(y, activation)? };
    Ok((y, statistics))
}

/// What the backward pass needs. The activation's argument is `gain`·(x − `mean`) + `shift`.
struct Saved {
    x: Tensor,
    chunking: Chunking,
    activation: Activation,
    mean: Vec<f32>,
    gain: Vec<f32>,
    shift: Vec<f32>,
    inverse_deviation: Vec<f64>,
}

/// Each channel's mean and biased variance.
fn moments<T: Number>(x: &[T], chunking: Chunking) -> Result<(Vec<f64>, Vec<f64>)> {
    // Sums are of distances from the first pixel, so that a large mean cannot swamp the variance.
    let origin = chunking.repeated(|channel| x[channel].widen().into());
    let [sums, squares] = chunking.sums(|start, sums, squares| {
        vectorized!(|_| {
            for (((x, origin), sum), square) in
                x[start..].iter().zip(&origin).zip(sums).zip(squares)
            {
                let distance = x.widen() - origin;
                *sum += distance;
                *square += distance * distance;
            }
        })
    })?;
    let count = chunking.pixels();
    let of_channel = |channel: usize| {
        let distance = sums[channel] / count;
        (f64::from(origin[channel]) + distance, (squares[channel] / count - distance.powi(2)).abs())
    };
    Ok((0..sums.len()).map(of_channel).unzip())
}

fn forward<T: Number>(
    input: &Tensor,
    scale: &Tensor,
    shift: &Tensor,
    epsilon: f32,
    activation: Activation,
) -> Result<(Tensor, BatchStatistics)> {
    let nhwc = to_nhwc(input)?;
    let [.., channels] = shape(&nhwc)?;
    // SAFETY: they are only read here.
    let (x, scales, shifts) =
        unsafe { (values::<T>(&nhwc), values::<f32>(scale), values::<f32>(shift)) };
    let chunking = Chunking::new(x.len(), channels);
    let (means, variances) = moments(x, chunking)?;
    let count = chunking.pixels();
    let statistics = BatchStatistics {
        mean: means.iter().map(|&mean| mean as f32).collect(),
        variance: variances.iter().map(|biased| (biased * count / (count - 1.0)) as f32).collect(),
    };

    let inverse_deviation: Vec<_> =
        variances.iter().map(|variance| (variance + f64::from(epsilon)).sqrt().recip()).collect();
    let saved = Saved {
        x: nhwc.shallow_clone(),
        chunking,
        activation,
        mean: chunking.repeated(|channel| means[channel]),
        gain: chunking.repeated(|channel| f64::from(scales[channel]) * inverse_deviation[channel]),
        shift: chunking.repeated(|channel| shifts[channel].into()),
        inverse_deviation,
    };
    let per_channel = [&saved.mean, &saved.gain, &saved.shift];
    let write = |start: usize, y: &mut [MaybeUninit<T>]| {
        let count = y.len();
        let x = &x[start..][..count];
        let [mean, gain, shift] = per_channel.map(|all| &all[..count]);
        vectorized!(|_| specialized!(activation, {
            for at in 0..count {
                let normalized = gain[at] * (x[at].widen() - mean[at]) + shift[at];
                y[at].write(T::narrow(activation.apply(normalized)));
            }
        }))
    };
    // SAFETY: `write` sets the whole of its run.
    let y = unsafe { chunking.map(&nhwc, write) }?;
    let y = with_gradient(y, [input, scale, shift], move |grad_y| backward::<T>(&saved, grad_y))?;
    Ok((y, statistics))
}

/// The gradients of the input, the scale and the shift.
fn backward<T: Number>(saved: &Saved, grad_y: &Tensor) -> Result<[Tensor; 3]> {
    let Saved { chunking, activation, ref inverse_deviation, .. } = *saved;
    let per_channel = [&saved.mean, &saved.gain, &saved.shift];
    let grad_y = to_nhwc(grad_y)?;
    // SAFETY: they are only read here.
    let (x, grad_y) = unsafe { (values::<T>(&saved.x), values::<T>(&grad_y)) };
    let [sums, products] = chunking.sums(|start, sums, products| {
        let count = sums.len();
        let products = &mut products[..count];
        let [x, grad_y] = [x, grad_y].map(|all| &all[start..][..count]);
        let [mean, gain, shift] = per_channel.map(|all| &all[..count]);
        vectorized!(|_| specialized!(activation, {
            for at in 0..count {
                let centered = x[at].widen() - mean[at];
                let grad = grad_y[at].widen() * slope(activation, gain[at] * centered + shift[at]);
                sums[at] += grad;
                products[at] += grad * centered;
            }
        }))
    })?;

    // What reaches each input through the batch's mean, and through its variance.
    let pixels = chunking.pixels();
    let by_mean = chunking.repeated(|channel| sums[channel] / pixels);
    let by_variance = chunking
        .repeated(|channel| products[channel] * inverse_deviation[channel].powi(2) / pixels);
    let write = |start: usize, grad_x: &mut [MaybeUninit<T>]| {
        let count = grad_x.len();
        let [x, grad_y] = [x, grad_y].map(|all| &all[start..][..count]);
        let [mean, gain, shift] = per_channel.map(|all| &all[..count]);
        let (by_mean, by_variance) = (&by_mean[..count], &by_variance[..count]);
        vectorized!(|_| specialized!(activation, {
            for at in 0..count {
                let centered = x[at].widen() - mean[at];
                let grad = grad_y[at].widen() * slope(activation, gain[at] * centered + shift[at]);
                let direct = grad - by_mean[at] - centered * by_variance[at];
                grad_x[at].write(T::narrow(gain[at] * direct));
            }
        }))
    };
    // SAFETY: `write` sets the whole of its run.
    let grad_x = unsafe { chunking.map(&saved.x, write) }?;
    let grad_scale: Vec<_> = products
        .iter()
        .zip(inverse_deviation)
        .map(|(product, inverse)| (product * inverse) as f32)
        .collect();
    let grad_shift: Vec<_> = sums.iter().map(|&sum| sum as f32).collect();
    Ok([grad_x, Tensor::f_from_slice(&grad_scale)?, Tensor::f_from_slice(&grad_shift)?])
}
