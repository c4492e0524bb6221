//! Each kernel against libtorch's own operators in f64, on seeded shapes.

use gridsight_model::{Activation, Conv};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::{Device, Kind, Tensor};

use super::split::Sizes;
use super::*;
use crate::bridge::OpenMp;
use crate::convolution::{Window, convolve, depthwise};
use crate::norm::Norm;
use crate::transfer::dims;

/// Each type, and its error as a share of the largest value.
const KINDS: [(Kind, f64); 2] = [(Kind::Float, 1e-4), (Kind::BFloat16, 2e-2)];

fn random(rng: &mut ChaCha8Rng, shape: &[usize], kind: Kind) -> Tensor {
    let values: Vec<f32> =
        (0..shape.iter().product()).map(|_| rng.random_range(-4.0..4.0)).collect();
    Tensor::from_slice(&values).view(&dims(shape)[..]).to_kind(kind)
}

fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64, case: &str) {
    assert_eq!(found.size(), expected.size(), "{case}");
    let [error, scale] = [&(found - expected), expected].map(|it| it.abs().max().double_value(&[]));
    assert!(error <= tolerance * scale, "{case}: off by {error} in {scale}");
}

/// Compares what `ours` makes of `inputs`, and their gradients, with `truth`.
fn compare(
    inputs: &[Tensor],
    tolerance: f64,
    case: &str,
    ours: impl Fn(&[Tensor]) -> Result<Tensor>,
    truth: impl Fn(&[Tensor]) -> Result<Tensor>,
) {
    let results = |function: &dyn Fn(&[Tensor]) -> Result<Tensor>, kind: Option<Kind>| {
        let leaf =
            |it: &Tensor| it.to_kind(kind.unwrap_or(it.kind())).detach().requires_grad_(true);
        let leaves: Vec<_> = inputs.iter().map(leaf).collect();
        let y = function(&leaves).unwrap();
        let weights =
            random(&mut ChaCha8Rng::seed_from_u64(0), &shape(&y).unwrap(), Kind::BFloat16);
        let loss = (y.to_kind(Kind::Double) * weights).sum(None);
        let mut results = Tensor::run_backward(&[loss], &leaves, false, false);
        results.push(y);
        results
    };
    for (found, expected) in results(&ours, None).iter().zip(results(&truth, Some(Kind::Double))) {
        assert_close(found, &expected, tolerance, case);
    }
}

#[test]
fn depthwise_gradients_are_libtorchs_for_any_window() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (kind, tolerance) in KINDS.repeat(30) {
        let [batch, channels, size, down, across, dilation] =
            [1..4, 2..80, 1..6, 1..4, 1..4, 1..3].map(|range| rng.random_range(range));
        let (padding, span) = (rng.random_range(0..=size), (size - 1) * dilation + 1_usize);
        let least = span.saturating_sub(2 * padding).max(1);
        let [rows, cols] = [0; 2].map(|_| rng.random_range(least..least + 9));
        let conv = Conv {
            stride: [down, across],
            padding,
            dilation,
            groups: channels,
            ..Conv::new(channels, size, 1)
        };
        let inputs = [[batch, channels, rows, cols], [channels, 1, size, size]]
            .map(|shape| random(&mut rng, &shape, kind));
        compare(
            &inputs,
            tolerance,
            &format!("{conv:?} on {rows}x{cols} in {kind:?}"),
            |it| depthwise(&it[0], &it[1], None, conv),
            |it| Window::from(conv).convolve(&it[0], &it[1], None),
        );
    }
}

#[test]
fn conv_gradients_are_libtorchs_however_they_are_split() {
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    let open_mp = OpenMp::find().unwrap();
    for (case, (kind, tolerance)) in KINDS.repeat(12).into_iter().enumerate() {
        let [batch, inputs, filters, size, stride, groups] =
            [1..6, 1..20, 1..70, 1..4, 1..3, 1..3].map(|range| rng.random_range(range));
        let conv = Conv { groups, ..Conv::new(filters * groups, size, stride) };
        let mut tensors = vec![
            random(&mut rng, &[batch, inputs * groups, 6, 5], kind),
            random(&mut rng, &[conv.filters, inputs, size, size], kind),
        ];
        if case % 3 == 0 {
            tensors.push(random(&mut rng, &[conv.filters], kind));
        }
        let bias = |it: &[Tensor]| it.get(2).map(Tensor::shallow_clone);
        let threads = 2 + case % 5;
        open_mp.with_threads(threads, || {
            compare(
                &tensors,
                tolerance,
                &format!("{conv:?} on {batch} pictures and {threads} threads in {kind:?}"),
                |it| convolve(&it[0], &it[1], bias(it), conv),
                |it| Window::from(conv).convolve(&it[0], &it[1], bias(it)),
            );
            // With no gradient for the input, even so small a layer's weights are shared out.
            let x = &tensors[0];
            let bias = |it: &[Tensor]| it.get(1).map(Tensor::shallow_clone);
            compare(
                &tensors[1..],
                tolerance,
                &format!("the weights of {conv:?} on {batch} pictures and {threads} threads"),
                |it| convolve(x, &it[0], bias(it), conv),
                |it| Window::from(conv).convolve(&x.to_kind(Kind::Double), &it[0], bias(it)),
            );
        });
    }
}

#[test]
fn a_large_layers_gradients_are_libtorchs() {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    let conv = Conv::new(64, 3, 1);
    let tensors =
        [[4, 64, 20, 20], [64, 64, 3, 3]].map(|shape| random(&mut rng, &shape, Kind::Float));
    OpenMp::find().unwrap().with_threads(4, || {
        let ours = |it: &[Tensor]| convolve(&it[0], &it[1], None, conv);
        compare(&tensors, 1e-4, "large", ours, |it| {
            Window::from(conv).convolve(&it[0], &it[1], None)
        });
    });
}

#[test]
fn early_layers_are_split_by_picture_and_late_ones_by_filter() {
    let parts = |side: usize, channels: usize, threads: usize| {
        let sizes = Sizes {
            batch: 8,
            filters: channels,
            inputs_per_picture: side * side * channels,
            outputs_per_filter: side * side,
            weights_per_filter: 9 * channels,
        };
        let split = sizes.best_split(threads, true);
        (split.pictures.len(), split.filters.len())
    };
    assert_eq!(parts(80, 64, 4), (4, 1));
    assert_eq!(parts(7, 512, 4), (1, 4));
    assert_eq!(parts(80, 64, 16), (8, 2));
}

fn norm(scale: &Tensor, shift: &Tensor) -> Norm {
    let [mean, variance] = [scale.zeros_like(), scale.ones_like()];
    Norm {
        scale: scale.shallow_clone(),
        shift: shift.shallow_clone(),
        mean,
        variance,
        epsilon: 1e-5,
    }
}

#[test]
fn norm_and_its_gradients_are_libtorchs() {
    use Activation::*;
    compare_norms(&[Linear, Relu, Relu6, Leaky, HardSwish, Tanh], &[true]);
}

#[test]
fn norm_with_silu_is_libtorchs_by_stored_statistics_too() {
    compare_norms(&[Activation::Swish], &[true, false]);
}

/// `statistics` says for each comparison whether they are the batch's.
fn compare_norms(activations: &[Activation], statistics: &[bool]) {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for (kind, tolerance) in KINDS {
        for &activation in activations {
            // The last is several jobs.
            for shape in [[2, 3, 5, 7], [3, 88, 4, 3], [2, 24, 41, 37]] {
                let [scale, shift] = [0; 2].map(|_| random(&mut rng, &shape[1..2], Kind::Float));
                let inputs = [random(&mut rng, &shape, kind), scale, shift];
                for &from_batch in statistics {
                    compare(
                        &inputs,
                        tolerance,
                        &format!("{activation:?} on {shape:?} in {kind:?}, {from_batch}"),
                        |it| norm(&it[1], &it[2]).apply(&it[0], activation, from_batch),
                        |it| norm(&it[1], &it[2]).on_libtorch(&it[0], activation, from_batch),
                    );
                }
            }
        }
    }
}

#[test]
fn running_statistics_are_libtorchs_even_far_from_zero() {
    let x = random(&mut ChaCha8Rng::seed_from_u64(3), &[2, 5, 9, 9], Kind::Float) + 1e4;
    let [ours, truth] = [Kind::Float, Kind::Double].map(|kind| {
        let ones = Tensor::ones([5], (kind, Device::Cpu));
        let norm = norm(&ones, &ones);
        let _ = norm.apply(&x.to_kind(kind), Activation::Linear, true).unwrap();
        norm
    });
    assert_close(&ours.mean, &truth.mean, 1e-6, "the mean");
    assert_close(&ours.variance, &truth.variance, 1e-5, "the variance");
}

#[test]
fn pooling_is_libtorchs_with_ties_too() {
    let mut rng = ChaCha8Rng::seed_from_u64(4);
    for (kind, _) in KINDS {
        for shape in [[1, 16, 2, 2], [3, 48, 6, 10], [2, 32, 50, 38]] {
            let x = random(&mut rng, &shape, kind).round();
            assert!(can_pool_2x2(&x));
            let truth = |it: &[Tensor]| Ok(it[0].max_pool2d([2; 2], [2; 2], [0; 2], [1; 2], false));
            compare(&[x], 0.0, &format!("{shape:?} in {kind:?}"), |it| max_pool_2x2(&it[0]), truth);
        }
    }
}

#[test]
fn bytes_are_scaled_in_f32_and_rounded_once() {
    let bytes = Tensor::arange(3 * 7 * 11 * 3, (Kind::Int64, Device::Cpu))
        .to_kind(Kind::Uint8)
        .view([3, 7, 11, 3]);
    let (scale, shift) = ([0.017_f32, 0.02, 0.3], [-2.1_f32, 0.0, 0.4]);
    let exact =
        (&bytes * Tensor::from_slice(&scale) + Tensor::from_slice(&shift)).permute([0, 3, 1, 2]);
    for (kind, _) in KINDS {
        assert_eq!(scale_bytes(&bytes, scale, shift, kind).unwrap(), exact.to_kind(kind));
    }
}

#[test]
fn a_nan_is_never_hidden() {
    for (kind, _) in KINDS {
        for corner in 0..4 {
            let x = Tensor::ones([1, 16, 2, 2], (kind, Device::Cpu));
            let _ = x.view(-1).get(corner).fill_(f64::NAN);
            let ones = Tensor::ones([16], (Kind::Float, Device::Cpu));
            for y in [max_pool_2x2(&x), norm(&ones, &ones).apply(&x, Activation::Relu, true)] {
                assert!(y.unwrap().double_value(&[0; 4]).is_nan());
            }
        }
    }
}
