//! Finds the layers whose products would lose accuracy in 16-bit integers.
//!
//! A pixel's channels share one scale, and so do a filter's weights. That is harmless until some
//! channels are far larger than others and the weights make up for it: the small channels then
//! matter as much as the large ones, but keep only a few bits.
//!
//! No picture is needed to see this. Each channel's typical size follows from the weights, if
//! channels are taken to be independent. The estimate drifts from layer to layer, but only the
//! ratios between the channels of one tensor are used.

use std::borrow::Cow;

use gridsight_model::{Activation, Model, Node, Op, Role, Shape};
use rayon::prelude::*;

/// How many times more rounding noise a layer may have than one with even channels. At this limit
/// int16 is about as exact as bf16.
const MOST_AMPLIFICATION: f64 = 16.0;

/// For each node, whether integers keep its products accurate.
pub(super) fn balanced_nodes(model: &Model, shapes: &[Shape]) -> Vec<bool> {
    // The root mean square of each channel of each node.
    let mut sizes: Vec<Vec<f64>> = Vec::new();
    let mut balanced = Vec::new();
    for (node, shape) in model.graph().nodes().iter().zip(shapes) {
        let inputs: Vec<&[f64]> = node.inputs.iter().map(|&input| &sizes[input][..]).collect();
        let own = match node.op {
            Op::Conv(_) | Op::Dense { .. } | Op::Local { .. } => {
                let filters = estimate_filters(model, node, inputs[0], shape.channels);
                let noise = mean(filters.iter().map(|filter| filter.amplification.powi(2))).sqrt();
                balanced.push(noise <= MOST_AMPLIFICATION);
                let size = |filter: &FilterEstimate| {
                    activated_size(node.activation, filter.mean, filter.deviation)
                };
                filters[..shape.channels].iter().map(size).collect()
            }
            _ => {
                balanced.push(true);
                let size = |size| activated_size(node.activation, 0.0, size);
                unweighted_sizes(&node.op, &inputs, shape.channels).into_iter().map(size).collect()
            }
        };
        sizes.push(own);
    }
    balanced
}

/// One filter's result, before its activation.
struct FilterEstimate {
    mean: f64,
    deviation: f64,
    /// Its rounding noise, as a multiple of what it would be if all channels were of one size.
    amplification: f64,
}

/// An estimate for each filter of `node`, which has `channels` of output and reads `input`.
fn estimate_filters(
    model: &Model,
    node: &Node,
    input: &[f64],
    channels: usize,
) -> Vec<FilterEstimate> {
    /// Below this many weights, waking other threads costs more than they save.
    const PARALLEL_WEIGHTS: usize = 1 << 18;
    let tensor = |role| match model.weights().get(&node.name, role) {
        Some(tensor) => {
            tensor.as_slice().map_or_else(|| tensor.iter().copied().collect(), Cow::from)
        }
        None => Cow::default(),
    };
    let weights = tensor(Role::Weight);
    // What each sum is multiplied by, and what is then added.
    let offsets: Vec<(f64, f64)> = match node.norm {
        None => tensor(Role::Bias).iter().map(|&bias| (1.0, f64::from(bias))).collect(),
        Some(norm) => {
            let [scale, shift, mean, variance] =
                [Role::Scale, Role::Shift, Role::Mean, Role::Variance].map(tensor);
            let folded = |channel: usize| {
                let gain = scale[channel] / (variance[channel] + norm.epsilon).sqrt();
                (f64::from(gain), f64::from(shift[channel] - gain * mean[channel]))
            };
            (0..channels).map(folded).collect()
        }
    };

    let (groups, depth) = match node.op {
        Op::Conv(conv) => (conv.groups, weights.len() / channels),
        Op::Local { size, .. } => (1, input.len() * size * size),
        _ => (1, weights.len() / channels),
    };
    // The size of the value under each weight, group by group, with the largest as one.
    let largest = input.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let taps = groups * depth / input.len();
    let relative = |size: &f64| std::iter::repeat_n((size / largest) as f32, taps);
    let values: Vec<f32> = input.iter().flat_map(relative).collect();
    let typical = |group: &[f32]| mean(group.iter().map(|&it| f64::from(it).powi(2))).sqrt();
    let typical_values: Vec<f64> = values.chunks(depth).map(typical).collect();

    let estimate = |(index, filter): (usize, &[f32])| {
        let channel = index % channels;
        let group = channel / (channels / groups);
        let (filter_length, spread) = lengths(filter, &values[group * depth..][..depth]);
        let (gain, mean) = offsets[channel * (offsets.len() / channels)];
        let deviation = gain.abs() * spread * largest;
        let even_deviation = gain.abs() * filter_length * typical_values[group] * largest;
        // A filter that is all but dead gives its bias, however its products are rounded.
        let amplification = even_deviation / length(deviation, mean).max(f64::MIN_POSITIVE);
        FilterEstimate { mean, deviation, amplification }
    };
    match weights.len() < PARALLEL_WEIGHTS {
        true => weights.chunks(depth).enumerate().map(estimate).collect(),
        false => weights.par_chunks(depth).enumerate().map(estimate).collect(),
    }
}

/// The Euclidean lengths of `weights`, and of `weights` × `values`.
fn lengths(weights: &[f32], values: &[f32]) -> (f64, f64) {
    /// Separate sums let the compiler use vectors.
    const SUMS: usize = 16;
    let mut plain = [0.0; SUMS];
    let mut weighted = [0.0; SUMS];
    let mut add = |weights: &[f32], values: &[f32]| {
        for (lane, (weight, value)) in weights.iter().zip(values).enumerate() {
            plain[lane] += weight * weight;
            weighted[lane] += (weight * value) * (weight * value);
        }
    };
    let (weight_runs, last_weights) = weights.as_chunks::<SUMS>();
    let (value_runs, last_values) = values.as_chunks::<SUMS>();
    for (weights, values) in weight_runs.iter().zip(value_runs) {
        add(weights, values);
    }
    add(last_weights, last_values);
    let length = |squares: [f32; SUMS]| f64::from(squares.iter().sum::<f32>()).sqrt();
    (length(plain), length(weighted))
}

/// The size of each of the `channels` that an op with no weights gives.
fn unweighted_sizes(op: &Op, inputs: &[&[f64]], channels: usize) -> Vec<f64> {
    let size = |channel: usize| match *op {
        Op::Input { mean, std } => {
            let (mean, std) = (f64::from(mean[channel]), f64::from(std[channel]));
            mean.abs().max((1.0 - mean).abs()) / std.abs()
        }
        Op::Slice { start, .. } => inputs[0][start + channel],
        Op::Shuffle { groups } => {
            inputs[0][channel % groups * (channels / groups) + channel / groups]
        }
        Op::Attention(attention) => {
            let head = channel / attention.value_channels;
            inputs[0][2 * attention.key_channels * (head + 1) + channel]
        }
        Op::Add => length(inputs[0][channel], inputs[1][channel]),
        Op::Multiply => inputs[0][channel] * inputs[1][channel % inputs[1].len()],
        Op::Scale { factor } => inputs[0][channel] * f64::from(factor.abs()),
        // Exact for pooling, upsampling and space-to-depth, and a fair sample for Darknet's reorg.
        _ => inputs[0][channel % inputs[0].len()],
    };
    match op {
        Op::Concat => inputs.concat(),
        _ => (0..channels).map(size).collect(),
    }
}

/// The root mean square of `activation` at one deviation on either side of `mean`.
fn activated_size(activation: Activation, mean: f64, deviation: f64) -> f64 {
    let at = |x: f64| f64::from(activation.apply(x as f32));
    length(at(mean - deviation), at(mean + deviation)) / std::f64::consts::SQRT_2
}

/// As `hypot`, which is several times slower.
fn length(a: f64, b: f64) -> f64 {
    (a * a + b * b).sqrt()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}
