//! Batch norm and its activation in two passes each way, where libtorch makes four.

use gridsight_model::Activation;
use tch::Tensor;

use super::walk::Walk;
use super::{pixels, shape, typed, vectorized};
use crate::activation::activate;
use crate::bridge::{Number, values, with_gradient};
use crate::error::Result;
use crate::norm::{MOMENTUM, Norm};

/// Runs `$body` with `$name` as a constant, if it is an activation that [`slope`] knows.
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

/// Normalizes `x` by its own statistics, activates it, and moves `norm`'s running statistics.
pub(crate) fn normalize(x: &Tensor, norm: &Norm, activation: Activation) -> Result<Tensor> {
    let fused = specialized!(activation, activation);
    let y = typed!(x.kind(), forward(x, norm, fused))?;
    if fused == activation { Ok(y) } else { activate(y, activation) }
}

/// What the backward pass needs. The activation's argument is `gain`·(x − `mean`) + `shift`.
struct Saved {
    x: Tensor,
    walk: Walk,
    activation: Activation,
    mean: Vec<f32>,
    gain: Vec<f32>,
    shift: Vec<f32>,
    inverse_deviation: Vec<f64>,
}

fn forward<T: Number>(input: &Tensor, norm: &Norm, activation: Activation) -> Result<Tensor> {
    let tensor = pixels(input)?;
    let (x, [.., channels]) = (values::<T>(&tensor), shape(&tensor)?);
    let walk = Walk::new(x.len(), channels);
    // Sums are of distances from the first pixel, so that a large mean cannot swamp the variance.
    let origin = walk.repeated(|channel| x[channel].widen().into());
    let [sums, squares] = walk.sums(|start, sums, squares| {
        vectorized!(|_| {
            for (((x, origin), sum), square) in
                x[start..].iter().zip(&origin).zip(sums).zip(squares)
            {
                let distance = x.widen() - origin;
                *sum += distance;
                *square += distance * distance;
            }
        })
    });
    let count = walk.pixels();
    let mean = walk.repeated(|channel| f64::from(origin[channel]) + sums[channel] / count);
    let variance =
        |channel: usize| (squares[channel] / count - (sums[channel] / count).powi(2)).abs();
    let inverse_deviation: Vec<_> = (0..channels)
        .map(|channel| (variance(channel) + f64::from(norm.epsilon)).sqrt().recip())
        .collect();
    let unbiased: Vec<_> =
        (0..channels).map(|channel| (variance(channel) * count / (count - 1.0)) as f32).collect();
    for (running, batch) in [(&norm.mean, &mean[..channels]), (&norm.variance, &unbiased)] {
        let _ = running.shallow_clone().f_lerp_(&Tensor::f_from_slice(batch)?, MOMENTUM)?;
    }

    let [scale, shift] = [&norm.scale, &norm.shift].map(values::<f32>);
    let gain = walk.repeated(|channel| f64::from(scale[channel]) * inverse_deviation[channel]);
    let shift = walk.repeated(|channel| shift[channel].into());
    let output = walk.map(&tensor, |start, y: &mut [T]| {
        let (x, [mean, gain, shift]) =
            (&x[start..][..y.len()], [&mean, &gain, &shift].map(|all| &all[..y.len()]));
        vectorized!(|_| specialized!(activation, {
            for at in 0..y.len() {
                y[at] =
                    T::narrow(activation.apply(gain[at] * (x[at].widen() - mean[at]) + shift[at]));
            }
        }))
    })?;
    let saved = Saved { x: tensor, walk, activation, mean, gain, shift, inverse_deviation };
    with_gradient(output, [input, &norm.scale, &norm.shift], move |gradient| {
        backward::<T>(&saved, gradient)
    })
}

/// The gradients of the input, the scale and the shift.
fn backward<T: Number>(saved: &Saved, gradient: &Tensor) -> Result<[Tensor; 3]> {
    let Saved { walk, activation, ref mean, ref gain, ref shift, ref inverse_deviation, .. } =
        *saved;
    let gradient = pixels(gradient)?;
    let [x, gradient] = [&saved.x, &gradient].map(values::<T>);
    let [sums, products] = walk.sums(|start, sums, products| {
        let count = sums.len();
        let [x, gradient] = [x, gradient].map(|all| &all[start..][..count]);
        let ([mean, gain, shift], products) =
            ([mean, gain, shift].map(|all| &all[..count]), &mut products[..count]);
        vectorized!(|_| specialized!(activation, {
            for at in 0..count {
                let centered = x[at].widen() - mean[at];
                let inner =
                    gradient[at].widen() * slope(activation, gain[at] * centered + shift[at]);
                sums[at] += inner;
                products[at] += inner * centered;
            }
        }))
    });

    // What reaches each input through the batch's mean, and through its variance.
    let by_mean = walk.repeated(|channel| sums[channel] / walk.pixels());
    let by_variance = walk
        .repeated(|channel| products[channel] * inverse_deviation[channel].powi(2) / walk.pixels());
    let of_input = walk.map(&saved.x, |start, result: &mut [T]| {
        let count = result.len();
        let [x, gradient] = [x, gradient].map(|all| &all[start..][..count]);
        let [mean, gain, shift, by_mean, by_variance] =
            [mean, gain, shift, &by_mean, &by_variance].map(|all| &all[..count]);
        vectorized!(|_| specialized!(activation, {
            for at in 0..count {
                let centered = x[at].widen() - mean[at];
                let inner =
                    gradient[at].widen() * slope(activation, gain[at] * centered + shift[at]);
                result[at] =
                    T::narrow(gain[at] * (inner - by_mean[at] - centered * by_variance[at]));
            }
        }))
    })?;
    let of_scale: Vec<_> = products
        .iter()
        .zip(inverse_deviation)
        .map(|(product, inverse)| (product * inverse) as f32)
        .collect();
    let of_shift: Vec<_> = sums.iter().map(|&sum| sum as f32).collect();
    Ok([of_input, Tensor::f_from_slice(&of_scale)?, Tensor::f_from_slice(&of_shift)?])
}
