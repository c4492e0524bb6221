//! A depthwise convolution's gradients. oneDNN has fast ones only for some windows, and is twenty
//! times slower on the others.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use gridsight_model::Conv;
use ndarray::{Array3, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, s};
use tch::{Kind, Tensor};

use super::{pixels, planes, shape, typed, vectorized};
use crate::bridge::{Number, in_parallel, values, with_gradient, written};
use crate::error::Result;
use crate::transfer::tensor;

/// Channels that are worked on together: in bf16, a cache line.
const LANES: usize = 32;
type Lanes<S> = [f32x16<S>; LANES / 16];

/// `y`, which has no history, as the convolution of `x` with `weight`.
pub(crate) fn with_depthwise_gradient(
    y: Tensor,
    x: &Tensor,
    weight: &Tensor,
    conv: Conv,
) -> Result<Tensor> {
    let (input, kernels) = (x.f_detach()?, weight.f_detach()?);
    with_gradient(y, [x, weight], move |gradient| {
        typed!(input.kind(), backward(&input, &kernels, gradient, conv))
    })
}

/// The sizes along the rows or the columns.
#[derive(Clone, Copy)]
struct Extent {
    input: usize,
    output: usize,
    stride: usize,
}

impl Extent {
    /// The outputs whose `tap` is not in the padding, and the input that the first of them reads.
    fn reach(self, tap: usize, conv: Conv) -> (Range<usize>, usize) {
        let offset = tap * conv.dilation;
        let first_at = |input: usize| {
            (input + conv.padding).saturating_sub(offset).div_ceil(self.stride).min(self.output)
        };
        let (first, end) = (first_at(0), first_at(self.input));
        (first..end, (first * self.stride + offset).saturating_sub(conv.padding).min(self.input))
    }
}

/// Up to [`LANES`] channels of one picture. Each array has a row for each pixel or tap.
struct Job<'a, T> {
    x: ArrayView2<'a, T>,
    weight: ArrayView2<'a, f32>,
    gradient: ArrayView2<'a, T>,
    of_x: ArrayViewMut2<'a, T>,
    of_weight: ArrayViewMut2<'a, f32>,
}

fn backward<T: Number>(
    x: &Tensor,
    weight: &Tensor,
    gradient: &Tensor,
    conv: Conv,
) -> Result<[Tensor; 2]> {
    let (x, gradient) = (pixels(x)?, pixels(gradient)?);
    let ([batch, rows, cols, channels], [_, out_rows, out_cols, _]) =
        (shape(&x)?, shape(&gradient)?);
    let rows = Extent { input: rows, output: out_rows, stride: conv.stride[0] };
    let cols = Extent { input: cols, output: out_cols, stride: conv.stride[1] };
    let reaches = [rows, cols]
        .map(|extent| (0..conv.size).map(|tap| extent.reach(tap, conv)).collect::<Vec<_>>());
    let taps = weight.f_flatten(1, -1)?.f_tr()?.f_to_kind(Kind::Float)?.f_contiguous()?;

    let by_picture = |count: usize| (batch, count / batch / channels, channels);
    let fits = "the tensors are whole pictures";
    let [inputs, gradients] = [&x, &gradient]
        .map(|it| ArrayView3::from_shape(by_picture(it.numel()), values::<T>(it)).expect(fits));
    let weights =
        ArrayView2::from_shape((conv.size.pow(2), channels), values::<f32>(&taps)).expect(fits);
    let mut of_weight = Array3::zeros(by_picture(batch * weights.len()));
    let of_x = written(&x.size(), |of_x: &mut [T]| {
        let mut of_x = ArrayViewMut3::from_shape(inputs.dim(), of_x).expect(fits);
        let mut jobs = Vec::new();
        for (picture, (mut of_x, mut of_weight)) in
            of_x.outer_iter_mut().zip(of_weight.outer_iter_mut()).enumerate()
        {
            for first in (0..channels).step_by(LANES) {
                let end = channels.min(first + LANES);
                let (own_x, own_weight);
                (own_x, of_x) = of_x.split_at(Axis(1), end - first);
                (own_weight, of_weight) = of_weight.split_at(Axis(1), end - first);
                let [x, gradient] =
                    [&inputs, &gradients].map(|all| all.slice(s![picture, .., first..end]));
                let weight = weights.slice(s![.., first..end]);
                jobs.push(Job { x, weight, gradient, of_x: own_x, of_weight: own_weight });
            }
        }
        in_parallel(jobs.into_iter(), |mut job| {
            vectorized!(|simd| job.run(simd, [rows, cols], &reaches))
        });
    })?;
    let of_weight = tensor(of_weight.sum_axis(Axis(0)).view())?;
    Ok([planes(of_x)?, of_weight.f_tr()?.f_reshape(weight.size())?.f_to_kind(weight.kind())?])
}

impl<T: Number> Job<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(
        &mut self,
        simd: S,
        [rows, cols]: [Extent; 2],
        [row_reaches, col_reaches]: &[Vec<(Range<usize>, usize)>; 2],
    ) {
        let (x, gradient, weight) =
            (load(simd, self.x), load(simd, self.gradient), load(simd, self.weight));
        let zero = [f32x16::splat(simd, 0.0); LANES / 16];
        let (mut of_x, mut of_weight) = (vec![zero; x.len()], vec![zero; weight.len()]);
        for (out_row, gradient) in gradient.chunks(cols.output).enumerate() {
            for (tap_row, (out_rows, first_row)) in row_reaches.iter().enumerate() {
                if !out_rows.contains(&out_row) {
                    continue;
                }
                let row = first_row + (out_row - out_rows.start) * rows.stride;
                for (tap, (out_cols, first_col)) in (tap_row * col_reaches.len()..).zip(col_reaches)
                {
                    let pixels = row * cols.input + first_col..(row + 1) * cols.input;
                    let (x, of_x) = (&x[pixels.clone()], &mut of_x[pixels]);
                    let (weight, mut sum, mut at) = (weight[tap], of_weight[tap], 0);
                    for &gradient in &gradient[out_cols.clone()] {
                        add_product(&mut sum, gradient, x[at]);
                        add_product(&mut of_x[at], gradient, weight);
                        at += cols.stride;
                    }
                    of_weight[tap] = sum;
                }
            }
        }
        store(&of_x, &mut self.of_x);
        store(&of_weight, &mut self.of_weight);
    }
}

#[inline(always)]
fn add_product<S: Simd>(sum: &mut Lanes<S>, a: Lanes<S>, b: Lanes<S>) {
    *sum = [a[0].mul_add(b[0], sum[0]), a[1].mul_add(b[1], sum[1])];
}

/// Each row, with zeros for the channels that it lacks.
#[inline(always)]
fn load<S: Simd, T: Number>(simd: S, from: ArrayView2<'_, T>) -> Vec<Lanes<S>> {
    let mut vectors = Vec::with_capacity(from.nrows());
    for index in 0..from.nrows() {
        let row = from.row(index).to_slice().unwrap_or_default();
        let mut lanes = [0.0; LANES];
        // The same twice over, since a known length vectorizes best.
        match row.as_array::<LANES>() {
            Some(whole) => (0..LANES).for_each(|lane| lanes[lane] = whole[lane].widen()),
            None => lanes.iter_mut().zip(row).for_each(|(lane, value)| *lane = value.widen()),
        }
        let (low, high) = lanes.split_at(LANES / 2);
        vectors.push([f32x16::from_slice(simd, low), f32x16::from_slice(simd, high)]);
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, T: Number>(vectors: &[Lanes<S>], to: &mut ArrayViewMut2<'_, T>) {
    for (index, &[low, high]) in vectors.iter().enumerate() {
        let row = to.row_mut(index).into_slice().unwrap_or_default();
        let halves: [[f32; LANES / 2]; 2] = [low.into(), high.into()];
        let lanes = halves.as_flattened();
        match row.as_mut_array::<LANES>() {
            Some(whole) => (0..LANES).for_each(|lane| whole[lane] = T::narrow(lanes[lane])),
            None => row.iter_mut().zip(lanes).for_each(|(value, &lane)| *value = T::narrow(lane)),
        }
    }
}
