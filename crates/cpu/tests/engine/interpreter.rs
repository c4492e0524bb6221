//! Each op as its definition reads: one value at a time, summed in f64, with nothing fused.

use gridsight_model::{Attention, Conv, Model, Node, Op, Pool, Role, Shape};
use ndarray::{Array3, Array4, ArrayView3};

/// Every output of every image, in order.
pub(crate) fn interpret(model: &Model, images: &Array4<u8>) -> Vec<Array3<f32>> {
    let (graph, mut all) = (model.graph(), Vec::new());
    let shapes = graph.shapes(model.input()).unwrap();
    for image in images.outer_iter() {
        let mut values: Vec<Tensor> = Vec::new();
        for (node, &shape) in graph.nodes().iter().zip(&shapes) {
            let inputs: Vec<_> = node.inputs.iter().map(|&input| &values[input]).collect();
            values.push(evaluate(model, node, shape, &inputs, image));
        }
        all.extend(graph.outputs().iter().map(|output| {
            let Tensor { shape, values } = &values[output.node];
            Array3::from_shape_vec((shape.channels, shape.rows, shape.cols), values.clone())
                .unwrap()
        }));
    }
    all
}

struct Tensor {
    shape: Shape,
    values: Vec<f32>,
}

impl Tensor {
    /// An axis of length one is repeated.
    fn at(&self, channel: usize, y: usize, x: usize) -> f64 {
        let Shape { channels, rows, cols } = self.shape;
        f64::from(self.values[(channel % channels * rows + y % rows) * cols + x % cols])
    }

    /// Calls `visit` with the index and value of each tap that is not in the padding.
    fn window(
        &self,
        channel: usize,
        conv: &Conv,
        [y, x]: [usize; 2],
        mut visit: impl FnMut(usize, f64),
    ) {
        let Shape { rows, cols, .. } = self.shape;
        for tap in 0..conv.size * conv.size {
            let y =
                (y * conv.stride[0] + tap / conv.size * conv.dilation).wrapping_sub(conv.padding);
            let x =
                (x * conv.stride[1] + tap % conv.size * conv.dilation).wrapping_sub(conv.padding);
            if y < rows && x < cols {
                visit(tap, f64::from(self.values[(channel * rows + y) * cols + x]));
            }
        }
    }

    /// One filter's sum at one position. `weights` start with that filter's.
    fn convolve(&self, conv: &Conv, filter: usize, position: [usize; 2], weights: &[f32]) -> f64 {
        let in_group = self.shape.channels / conv.groups;
        let first = filter / (conv.filters / conv.groups) * in_group;
        let mut sum = 0.0;
        for (input, taps) in weights.chunks(conv.size * conv.size).take(in_group).enumerate() {
            self.window(first + input, conv, position, |tap, value| {
                sum += value * f64::from(taps[tap])
            });
        }
        sum
    }

    /// Self-attention, as `[head][channel][pixel]`.
    fn attend(&self, attention: Attention) -> Vec<f64> {
        let Attention { heads, key_channels, value_channels, scale } = attention;
        let pixels = self.shape.rows * self.shape.cols;
        let mut result = vec![0.0; heads * value_channels * pixels];
        for head in 0..heads {
            let first = head * (2 * key_channels + value_channels);
            let at = |channel, pixel| f64::from(self.values[(first + channel) * pixels + pixel]);
            for query in 0..pixels {
                let score = |key| {
                    let products =
                        (0..key_channels).map(|c| at(c, query) * at(key_channels + c, key));
                    f64::from(scale) * products.sum::<f64>()
                };
                let scores: Vec<f64> = (0..pixels).map(score).collect();
                let largest = scores.iter().copied().fold(f64::MIN, f64::max);
                let weights: Vec<f64> =
                    scores.iter().map(|score| (score - largest).exp()).collect();
                let total: f64 = weights.iter().sum();
                for channel in 0..value_channels {
                    let terms =
                        (0..pixels).map(|key| weights[key] * at(2 * key_channels + channel, key));
                    result[(head * value_channels + channel) * pixels + query] =
                        terms.sum::<f64>() / total;
                }
            }
        }
        result
    }
}

fn evaluate(
    model: &Model,
    node: &Node,
    shape: Shape,
    inputs: &[&Tensor],
    image: ArrayView3<'_, u8>,
) -> Tensor {
    let [weights, bias, scale, shift, mean, variance] =
        [Role::Weight, Role::Bias, Role::Scale, Role::Shift, Role::Mean, Role::Variance].map(
            |role| {
                model.weights().get(&node.name, role).map_or(&[][..], |it| it.as_slice().unwrap())
            },
        );
    let pixels = shape.rows * shape.cols;
    let sources = match node.op {
        Op::Rearrange { order } => order.sources(inputs[0].shape),
        _ => Vec::new(),
    };
    let attended = match node.op {
        Op::Attention(attention) => inputs[0].attend(attention),
        _ => Vec::new(),
    };
    let value = |index: usize| {
        let (c, y, x) = (index / pixels, index % pixels / shape.cols, index % shape.cols);
        let filter = |index: usize, filters: usize| &weights[index * (weights.len() / filters)..];
        let offset = |sum: f64| match node.norm {
            Some(norm) => {
                let deviation = f64::from(variance[c] + norm.epsilon).sqrt();
                (sum - f64::from(mean[c])) / deviation * f64::from(scale[c]) + f64::from(shift[c])
            }
            None => sum + f64::from(bias[c]),
        };
        match node.op {
            Op::Input { mean, std } => {
                f64::from((f32::from(image[[y, x, c]]) / 255.0 - mean[c]) / std[c])
            }
            Op::Conv(conv) => offset(inputs[0].convolve(&conv, c, [y, x], filter(c, conv.filters))),
            Op::Local { filters, size, stride, padding } => {
                let conv = Conv { padding, ..Conv::new(filters, size, stride) };
                let own = filter(index % pixels * filters + c, pixels * filters);
                inputs[0].convolve(&conv, c, [y, x], own) + f64::from(bias[index])
            }
            Op::Dense { outputs } => {
                let pairs = inputs[0].values.iter().zip(filter(c, outputs));
                offset(pairs.map(|(&value, &weight)| f64::from(value) * f64::from(weight)).sum())
            }
            Op::MaxPool(Pool { size, stride, pad_before, .. }) => {
                let window = Conv { stride, padding: pad_before, ..Conv::new(1, size, 1) };
                let mut largest = f64::NEG_INFINITY;
                inputs[0].window(c, &window, [y, x], |_, value| largest = largest.max(value));
                largest
            }
            Op::AveragePool { size, stride } => {
                let window = Conv { padding: 0, ..Conv::new(1, size, stride) };
                let mut sum = 0.0;
                inputs[0].window(c, &window, [y, x], |_, value| sum += value);
                sum / (size * size) as f64
            }
            Op::Shuffle { groups } => {
                inputs[0].at(c % groups * (shape.channels / groups) + c / groups, y, x)
            }
            Op::Attention(_) => attended[index],
            Op::GlobalMean => {
                let plane = inputs[0].values.len() / shape.channels;
                let values = inputs[0].values[c * plane..][..plane].iter();
                values.map(|&value| f64::from(value)).sum::<f64>() / plane as f64
            }
            Op::Upsample { factor } => inputs[0].at(c, y / factor, x / factor),
            Op::Concat => f64::from(*inputs.iter().flat_map(|it| &it.values).nth(index).unwrap()),
            Op::Slice { start, .. } => inputs[0].at(start + c, y, x),
            Op::Add => inputs[0].at(c, y, x) + inputs[1].at(c, y, x),
            Op::Multiply => inputs[0].at(c, y, x) * inputs[1].at(c, y, x),
            Op::Scale { factor } => inputs[0].at(c, y, x) * f64::from(factor),
            Op::Rearrange { .. } => {
                sources[index].map_or(0.0, |at| f64::from(inputs[0].values[at as usize]))
            }
            Op::Dropout { .. } => inputs[0].at(c, y, x),
        }
    };
    let values = (0..shape.values()).map(|index| node.activation.apply(value(index) as f32));
    Tensor { shape, values: values.collect() }
}
