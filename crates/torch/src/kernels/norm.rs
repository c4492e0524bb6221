//! Batch norm and its activation in two passes each way, where libtorch makes four.

use std::mem::MaybeUninit;

use gridsight_model::Activation;
use tch::Tensor;

use super::chunking::{Chunking, PIECE, Piece};
use super::{activation, shape, to_nchw, to_nhwc, typed, vectorized};
use crate::activation::activate;
use crate::bridge::{Number, values, with_gradient, written};
use crate::error::Result;
use crate::norm::Norm;

/// Each channel's mean and unbiased variance over a batch.
pub(crate) struct BatchStatistics {
    pub(crate) mean: Vec<f32>,
    pub(crate) variance: Vec<f32>,
}

/// What each channel is normalized by.
struct Moments {
    mean: Vec<f64>,
    variance: Vec<f64>,
    /// Whether they are those of the input, so that its gradient passes through them too.
    are_of_input: bool,
}

/// Normalizes `x` by its own statistics, scales and shifts it as `norm` says, and activates it.
pub(crate) fn batch_norm(
    x: &Tensor,
    norm: &Norm,
    activation: Activation,
) -> Result<(Tensor, BatchStatistics)> {
    let nhwc = to_nhwc(x)?;
    let moments = typed!(x.kind(), measure(&nhwc))?;
    let count = (x.numel() / moments.mean.len()) as f64;
    let unbiased = |biased: &f64| (biased * count / (count - 1.0)) as f32;
    let statistics = BatchStatistics {
        mean: moments.mean.iter().map(|&mean| mean as f32).collect(),
        variance: moments.variance.iter().map(unbiased).collect(),
    };
    Ok((typed!(x.kind(), forward(x, nhwc, &moments, norm, activation))?, statistics))
}

/// The same, by the statistics that `norm` has stored.
pub(crate) fn stored_norm(x: &Tensor, norm: &Norm, activation: Activation) -> Result<Tensor> {
    // SAFETY: it is only read here.
    let read = |stored| unsafe { values::<f32>(stored) }.iter().map(|&it| f64::from(it)).collect();
    let moments =
        Moments { mean: read(&norm.mean), variance: read(&norm.variance), are_of_input: false };
    typed!(x.kind(), forward(x, to_nhwc(x)?, &moments, norm, activation))
}

fn measure<T: Number>(nhwc: &Tensor) -> Result<Moments> {
    let [.., channels] = shape(nhwc)?;
    // SAFETY: it is only read here.
    let x = unsafe { values::<T>(nhwc) };
    let chunking = Chunking::new(x.len(), channels);
    // Sums are of distances from the first pixel, so that a large mean cannot swamp the variance.
    let origin = chunking.repeated(|channel| x[channel].widen().into());
    let [sums, squares] = chunking.sums(&mut vec![(); x.len()], |piece, _, [sums, squares]| {
        vectorized!(|_| {
            let inputs = piece.of(x).iter().zip(piece.of_channels(&origin));
            for ((x, origin), (sum, square)) in inputs.zip(sums.iter_mut().zip(squares)) {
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
    let (mean, variance) = (0..channels).map(of_channel).unzip();
    Ok(Moments { mean, variance, are_of_input: true })
}

/// The activation's argument, `gain`·(x − `mean`) + `shift`, with each number [repeated](Chunking::repeated).
struct Affine {
    mean: Vec<f32>,
    gain: Vec<f32>,
    shift: Vec<f32>,
}

impl Affine {
    /// Its value for each of the piece's `x`, in the start of `buffer`.
    #[inline(always)]
    fn of<'a, T: Number>(
        &self,
        piece: Piece,
        x: &[T],
        buffer: &'a mut [f32; PIECE],
    ) -> &'a mut [f32] {
        let x = piece.of(x);
        let results = &mut buffer[..x.len()];
        let mean = piece.of_channels(&self.mean);
        let line = piece.of_channels(&self.gain).iter().zip(piece.of_channels(&self.shift));
        for ((result, (x, mean)), (gain, shift)) in
            results.iter_mut().zip(x.iter().zip(mean)).zip(line)
        {
            *result = gain * (x.widen() - mean) + shift;
        }
        results
    }
}

/// What the backward pass needs.
struct Saved {
    x: Tensor,
    chunking: Chunking,
    activation: Activation,
    affine: Affine,
    inverse_deviation: Vec<f64>,
    moments_are_of_input: bool,
}

fn forward<T: Number>(
    input: &Tensor,
    nhwc: Tensor,
    moments: &Moments,
    norm: &Norm,
    activation: Activation,
) -> Result<Tensor> {
    let fused = if activation::is_known(activation) { activation } else { Activation::Linear };
    // SAFETY: they are only read here.
    let (x, scales, shifts) =
        unsafe { (values::<T>(&nhwc), values::<f32>(&norm.scale), values::<f32>(&norm.shift)) };
    let chunking = Chunking::new(x.len(), scales.len());
    let inverse = |variance: &f64| (variance + f64::from(norm.epsilon)).sqrt().recip();
    let inverse_deviation: Vec<_> = moments.variance.iter().map(inverse).collect();
    let affine = Affine {
        mean: chunking.repeated(|channel| moments.mean[channel]),
        gain: chunking.repeated(|channel| f64::from(scales[channel]) * inverse_deviation[channel]),
        shift: chunking.repeated(|channel| shifts[channel].into()),
    };
    let write = |piece: Piece, y: &mut [MaybeUninit<T>]| {
        vectorized!(|_| {
            let mut buffer = [0.0; PIECE];
            let results = affine.of(piece, x, &mut buffer);
            activation::apply(fused, results);
            for (y, &result) in y.iter_mut().zip(&*results) {
                y.write(T::narrow(result));
            }
        })
    };
    // SAFETY: `write` sets the whole of its piece.
    let y = unsafe { chunking.map(&nhwc, write) }?;

    let moments_are_of_input = moments.are_of_input;
    let saved = Saved {
        x: nhwc,
        chunking,
        activation: fused,
        affine,
        inverse_deviation,
        moments_are_of_input,
    };
    let y = with_gradient(y, [input, &norm.scale, &norm.shift], move |grad_y| {
        saved.backward::<T>(grad_y)
    })?;
    if fused == activation { Ok(y) } else { activate(y, activation) }
}

impl Saved {
    /// The gradients of the input, the scale and the shift.
    fn backward<T: Number>(&self, grad_y: &Tensor) -> Result<[Tensor; 3]> {
        let grad_y = to_nhwc(grad_y)?;
        // SAFETY: they are only read here.
        let (x, grad_y) = unsafe { (values::<T>(&self.x), values::<T>(&grad_y)) };
        let mut totals = [Vec::new(), Vec::new()];
        let write = |grad_x: &mut [MaybeUninit<T>]| {
            totals = self.through_activation(x, grad_y, grad_x)?;
            // SAFETY: that has set every value.
            self.through_norm(x, &totals, unsafe { grad_x.assume_init_mut() })
        };
        // SAFETY: as above.
        let grad_x = to_nchw(unsafe { written(&self.x.size(), write) }?)?;
        let [sums, products] = totals;
        let scaled = products.iter().zip(&self.inverse_deviation);
        let grad_scale: Vec<_> =
            scaled.map(|(product, inverse)| (product * inverse) as f32).collect();
        let grad_shift: Vec<_> = sums.iter().map(|&sum| sum as f32).collect();
        Ok([grad_x, Tensor::f_from_slice(&grad_scale)?, Tensor::f_from_slice(&grad_shift)?])
    }

    /// Sets all of `grad` to the gradient of the activation's argument. Gives each channel's sum
    /// of it, and of it times x − mean.
    fn through_activation<T: Number>(
        &self,
        x: &[T],
        grad_y: &[T],
        grad: &mut [MaybeUninit<T>],
    ) -> Result<[Vec<f64>; 2]> {
        let Self { activation, ref affine, .. } = *self;
        self.chunking.sums(grad, |piece, grad, [sums, products]| {
            vectorized!(|_| {
                let mut buffer = [0.0; PIECE];
                let results = affine.of(piece, x, &mut buffer);
                activation::differentiate(activation, results);
                for ((result, grad_y), grad) in results.iter_mut().zip(piece.of(grad_y)).zip(grad) {
                    *result *= grad_y.widen();
                    grad.write(T::narrow(*result));
                }
                let inputs = piece.of(x).iter().zip(piece.of_channels(&affine.mean)).zip(&*results);
                for (((x, mean), result), (sum, product)) in
                    inputs.zip(sums.iter_mut().zip(products))
                {
                    *sum += result;
                    *product += result * (x.widen() - mean);
                }
            })
        })
    }

    /// Turns that gradient into the input's.
    fn through_norm<T: Number>(
        &self,
        x: &[T],
        [sums, products]: &[Vec<f64>; 2],
        grad: &mut [T],
    ) -> Result<()> {
        let Self { chunking, ref affine, ref inverse_deviation, .. } = *self;
        // What reaches each input through the batch's mean, and through its variance.
        let share = if self.moments_are_of_input { chunking.pixels().recip() } else { 0.0 };
        let through_moments = Affine {
            mean: affine.mean.clone(),
            gain: chunking.repeated(|at| share * products[at] * inverse_deviation[at].powi(2)),
            shift: chunking.repeated(|at| share * sums[at]),
        };
        chunking.for_each(grad, |piece, grad| {
            vectorized!(|_| {
                let mut buffer = [0.0; PIECE];
                let indirect = through_moments.of(piece, x, &mut buffer);
                for ((grad, indirect), gain) in
                    grad.iter_mut().zip(indirect).zip(piece.of_channels(&affine.gain))
                {
                    *grad = T::narrow(gain * (grad.widen() - *indirect));
                }
            })
        })
    }
}
