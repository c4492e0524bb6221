//! Attention, channel shuffle and average pooling, against their definitions in f64.

use gridsight_model::Attention;
use ndarray::{Array3, ArrayView3, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::{Device, Kind};

use super::*;
use crate::transfer::array;

const INPUT: (usize, usize, usize) = (24, 5, 7);
const ATTENTION: Attention = Attention { heads: 2, key_channels: 3, value_channels: 6, scale: 0.6 };
const OPS: [Op; 7] = [
    Op::AveragePool { size: 2, stride: 1 },
    Op::AveragePool { size: 3, stride: 2 },
    Op::Shuffle { groups: 1 },
    Op::Shuffle { groups: 2 },
    Op::Shuffle { groups: 3 },
    Op::Attention(ATTENTION),
    // With equal sizes libtorch takes another path.
    Op::Attention(Attention { key_channels: 4, value_channels: 4, ..ATTENTION }),
];

/// `op` and then a ReLU, which must not overwrite anything that is still needed.
fn defined(op: Op, x: ArrayView3<'_, f64>) -> Array3<f64> {
    let (channels, rows, cols) = x.dim();
    let y = match op {
        Op::AveragePool { size, stride } => {
            let shape = (channels, (rows - size) / stride + 1, (cols - size) / stride + 1);
            Array3::from_shape_fn(shape, |(channel, row, col)| {
                let (top, left) = (row * stride, col * stride);
                x.slice(s![channel, top..top + size, left..left + size]).mean().unwrap()
            })
        }
        Op::Shuffle { groups } => Array3::from_shape_fn(x.dim(), |(channel, row, col)| {
            x[[channel % groups * (channels / groups) + channel / groups, row, col]]
        }),
        Op::Attention(Attention { heads, key_channels: keys, value_channels: values, scale }) => {
            Array3::from_shape_fn((heads * values, rows, cols), |(channel, row, col)| {
                let query = channel / values * (2 * keys + values);
                let value = x.slice(s![query + 2 * keys + channel % values, .., ..]);
                let (mut weighted, mut total) = (0.0, 0.0);
                for ((y, z), value) in value.indexed_iter() {
                    let product = |at| x[[query + at, row, col]] * x[[query + keys + at, y, z]];
                    let weight = (f64::from(scale) * (0..keys).map(product).sum::<f64>()).exp();
                    weighted += weight * value;
                    total += weight;
                }
                weighted / total
            })
        }
        _ => unreachable!(),
    };
    y.mapv(|value| value.max(0.0))
}

fn bound(op: Op, kind: Kind) -> Function {
    let activation = Activation::Relu;
    let node = Node { name: "op".into(), op, inputs: vec![0], norm: None, activation };
    let input = Shape::new(INPUT.0, INPUT.1, INPUT.2);
    let (channels, rows, cols) = defined(op, Array3::zeros(INPUT).view()).dim();
    let output = Shape::new(channels, rows, cols);
    let compute = Compute { device: Device::Cpu, kind };
    let binding = Binding { node: &node, input, output, compute };
    binding.activated(binding.op(Tensor::new(), None).unwrap())
}

#[test]
fn values_and_gradients_follow_the_definitions() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    // Odd multiples of 1/32, which every precision holds exactly.
    let mut random = |shape| {
        Array3::from_shape_simple_fn(shape, || {
            f64::from(rng.random_range(-24..24)) / 16.0 + 1.0 / 32.0
        })
    };
    for op in OPS {
        let pictures = [random(INPUT), random(INPUT)];
        let expected = pictures.each_ref().map(|x| defined(op, x.view()));
        let batch = Tensor::stack(&pictures.each_ref().map(|x| tensor(x.view()).unwrap()), 0);
        for (kind, tolerance) in [(Kind::Float, 1e-5), (Kind::Half, 3e-3), (Kind::BFloat16, 2e-2)] {
            let x = channels_last(&batch.to_kind(kind)).unwrap();
            let y = array(&bound(op, kind)(&[&x], Mode::default()).unwrap()).unwrap();
            assert_eq!(y.shape()[1..], *expected[0].shape(), "{op}");
            for (found, expected) in y.iter().zip(expected.iter().flatten()) {
                assert!((f64::from(*found) - expected).abs() < tolerance, "{op} in {kind:?}");
            }
            assert_eq!(x.to_kind(Kind::Double), batch, "{op} changed its input");
        }

        // The slope of the sum of squares, along a random direction.
        let direction = random(INPUT);
        let squares = |by: f64| defined(op, (&pictures[0] + &direction * by).view()).pow2().sum();
        let slope = (squares(1e-6) - squares(-1e-6)) / 2e-6;
        let leaf = batch.to_kind(Kind::Float).requires_grad_(true);
        let y = bound(op, Kind::Float)(&[&channels_last(&leaf).unwrap()], Mode::default()).unwrap();
        y.square().sum(None).backward();
        let along = leaf.grad().get(0) * tensor(direction.view()).unwrap();
        let found = along.sum(None).double_value(&[]);
        assert!((found - slope).abs() < 1e-3, "{op}: {found} for {slope}");
    }
}
