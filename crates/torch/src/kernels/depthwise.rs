//! A depthwise convolution's gradients. oneDNN has fast ones only for some windows, and is twenty
//! times slower on the others.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use gridsight_model::Conv;
use ndarray::{Array3, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, s};
use tch::{Kind, Tensor};

use super::{shape, to_nchw, to_nhwc, typed, vectorized};
use crate::bridge::{Number, on_team, values, with_gradient, written};
use crate::error::Result;
use crate::transfer::{filled, reserved, tensor};

/// Channels that are worked on together: in bf16, a cache line.
const LANES: usize = 32;
type Lanes<S> = [f32x16<S>; LANES / 16];

/// Tells autograd that `y`, which has no history yet, is the convolution of `x` with `weight`.
pub(crate) fn with_depthwise_gradient(
    y: Tensor,
    x: &Tensor,
    weight: &Tensor,
    conv: Conv,
) -> Result<Tensor> {
    let saved_x = x.f_detach()?;
    let saved_weight = weight.f_detach()?;
    with_gradient(y, [x, weight], move |grad_y| {
        typed!(saved_x.kind(), backward(&saved_x, &saved_weight, grad_y, conv))
    })
}

/// The convolution along the rows or along the columns.
struct Extent {
    input: usize,
    output: usize,
    stride: usize,
    /// One for each of the kernel's taps.
    reaches: Vec<Reach>,
}

/// Where one tap reads the input and not the padding.
struct Reach {
    outputs: Range<usize>,
    /// What the first of those outputs reads.
    first_input: usize,
}

impl Extent {
    fn new(input: usize, output: usize, stride: usize, conv: Conv) -> Self {
        let reach = |tap: usize| {
            let offset = tap * conv.dilation;
            let first_to_read =
                |at: usize| (at + conv.padding).saturating_sub(offset).div_ceil(stride).min(output);
            let outputs = first_to_read(0)..first_to_read(input);
            let first_input = (outputs.start * stride + offset).saturating_sub(conv.padding);
            Reach { outputs, first_input: first_input.min(input) }
        };
        Self { input, output, stride, reaches: (0..conv.size).map(reach).collect() }
    }
}

/// Up to [`LANES`] channels of one picture. Each array has a row for each pixel or tap.
struct Job<'a, T> {
    x: ArrayView2<'a, T>,
    weight: ArrayView2<'a, f32>,
    grad_y: ArrayView2<'a, T>,
    grad_x: ArrayViewMut2<'a, MaybeUninit<T>>,
    grad_weight: ArrayViewMut2<'a, f32>,
}

/// The gradients of `x` and of `weight`.
fn backward<T: Number>(
    x: &Tensor,
    weight: &Tensor,
    grad_y: &Tensor,
    conv: Conv,
) -> Result<[Tensor; 2]> {
    let x = to_nhwc(x)?;
    let grad_y = to_nhwc(grad_y)?;
    let [batch, rows, cols, channels] = shape(&x)?;
    let [_, out_rows, out_cols, _] = shape(&grad_y)?;
    let rows = Extent::new(rows, out_rows, conv.stride[0], conv);
    let cols = Extent::new(cols, out_cols, conv.stride[1], conv);
    let taps = weight.f_flatten(1, -1)?.f_tr()?.f_to_kind(Kind::Float)?.f_contiguous()?;

    // SAFETY: they are only read here.
    let (inputs, gradients, weights) =
        unsafe { (values::<T>(&x), values::<T>(&grad_y), values::<f32>(&taps)) };
    let by_picture = |count: usize| (batch, count / batch / channels, channels);
    let fits = "the shapes are the tensors' own";
    let inputs = ArrayView3::from_shape(by_picture(inputs.len()), inputs).expect(fits);
    let gradients = ArrayView3::from_shape(by_picture(gradients.len()), gradients).expect(fits);
    let weights = ArrayView2::from_shape((conv.size.pow(2), channels), weights).expect(fits);
    let mut grad_weights = Array3::zeros(by_picture(batch * weights.len()));
    let write = |grad_x: &mut [MaybeUninit<T>]| {
        let mut grad_x = ArrayViewMut3::from_shape(inputs.dim(), grad_x).expect(fits);
        let pictures = grad_x.outer_iter_mut().zip(grad_weights.outer_iter_mut());
        let mut jobs = Vec::new();
        for (picture, (mut rest_of_x, mut rest_of_weight)) in pictures.enumerate() {
            for first in (0..channels).step_by(LANES) {
                let own = first..channels.min(first + LANES);
                let (grad_x, grad_weight);
                (grad_x, rest_of_x) = rest_of_x.split_at(Axis(1), own.len());
                (grad_weight, rest_of_weight) = rest_of_weight.split_at(Axis(1), own.len());
                jobs.push(Job {
                    x: inputs.slice(s![picture, .., own.clone()]),
                    weight: weights.slice(s![.., own.clone()]),
                    grad_y: gradients.slice(s![picture, .., own]),
                    grad_x,
                    grad_weight,
                });
            }
        }
        on_team(jobs.into_iter(), |mut job| vectorized!(|simd| job.run(simd, &rows, &cols)))
    };
    // SAFETY: the jobs cover every picture and channel, and each stores all of its part.
    let grad_x = unsafe { written(&x.size(), write) }?;
    let grad_weight = tensor(grad_weights.sum_axis(Axis(0)).view())?.f_tr()?;
    Ok([to_nchw(grad_x)?, grad_weight.f_reshape(weight.size())?.f_to_kind(weight.kind())?])
}

impl<T: Number> Job<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, rows: &Extent, cols: &Extent) -> Result<()> {
        let x = load(simd, self.x)?;
        let grad_y = load(simd, self.grad_y)?;
        let weight = load(simd, self.weight)?;
        let zero = [f32x16::splat(simd, 0.0); LANES / 16];
        let mut grad_x = filled(zero, x.len())?;
        let mut grad_weight = vec![zero; weight.len()];
        let stride = cols.stride;
        for (out_row, grad_y) in grad_y.chunks(cols.output).enumerate() {
            for (tap_row, down) in rows.reaches.iter().enumerate() {
                if !down.outputs.contains(&out_row) {
                    continue;
                }
                let row = down.first_input + (out_row - down.outputs.start) * rows.stride;
                for (tap_col, across) in cols.reaches.iter().enumerate() {
                    let tap = tap_row * cols.reaches.len() + tap_col;
                    let pixels = row * cols.input + across.first_input..(row + 1) * cols.input;
                    let x = &x[pixels.clone()];
                    let grad_x = &mut grad_x[pixels];
                    let weight = weight[tap];
                    let mut sum = grad_weight[tap];
                    let mut at = 0;
                    for &grad_y in &grad_y[across.outputs.clone()] {
                        add_product(&mut sum, grad_y, x[at]);
                        add_product(&mut grad_x[at], grad_y, weight);
                        at += stride;
                    }
                    grad_weight[tap] = sum;
                }
            }
        }
        store(
            &grad_x,
            &mut self.grad_x,
            #[inline(always)]
            |value| MaybeUninit::new(T::narrow(value)),
        );
        store(&grad_weight, &mut self.grad_weight, f32::narrow);
        Ok(())
    }
}

#[inline(always)]
fn add_product<S: Simd>(sum: &mut Lanes<S>, a: Lanes<S>, b: Lanes<S>) {
    *sum = [a[0].mul_add(b[0], sum[0]), a[1].mul_add(b[1], sum[1])];
}

/// Each row, with zeros for the channels that it lacks.
#[inline(always)]
fn load<S: Simd, T: Number>(simd: S, from: ArrayView2<'_, T>) -> Result<Vec<Lanes<S>>> {
    let mut vectors = reserved(from.nrows())?;
    for index in 0..from.nrows() {
        let row = from.row(index).to_slice().expect("channels are adjacent");
        let mut lanes = [0.0; LANES];
        // Both arms do the same, but a known length vectorizes best.
        match row.as_array::<LANES>() {
            Some(whole) => (0..LANES).for_each(|lane| lanes[lane] = whole[lane].widen()),
            None => lanes.iter_mut().zip(row).for_each(|(lane, value)| *lane = value.widen()),
        }
        let (low, high) = lanes.split_at(LANES / 2);
        vectors.push([f32x16::from_slice(simd, low), f32x16::from_slice(simd, high)]);
    }
    Ok(vectors)
}

#[inline(always)]
fn store<S: Simd, T>(
    vectors: &[Lanes<S>],
    to: &mut ArrayViewMut2<'_, T>,
    narrow: impl Fn(f32) -> T,
) {
    for (index, &[low, high]) in vectors.iter().enumerate() {
        let row = to.row_mut(index).into_slice().expect("channels are adjacent");
        let halves: [[f32; LANES / 2]; 2] = [low.into(), high.into()];
        let lanes = halves.as_flattened();
        match row.as_mut_array::<LANES>() {
            Some(whole) => (0..LANES).for_each(|lane| whole[lane] = narrow(lanes[lane])),
            None => row.iter_mut().zip(lanes).for_each(|(value, &lane)| *value = narrow(lane)),
        }
    }
}
