//! Each op and activation of a folded graph as ONNX operators.

use gridsight_model::{Activation, Attention, Conv, Node, Op, Pool, Shape};

use super::writer::Writer;
use crate::proto::Attribute;
use crate::windows::windows;

impl Writer {
    /// Adds a `node` of a folded graph. It reads `inputs`, the first of shape `from`, and gives `to`.
    pub(super) fn layer(&mut self, node: &Node, inputs: &[&str], from: Shape, to: Shape) -> String {
        let x = inputs[0];
        let value = match node.op {
            Op::Input { mean, std } if (mean, std) == ([0.0; 3], [1.0; 3]) => x.into(),
            Op::Input { mean, std } => {
                let [mean, std] = [mean, std].map(|values| self.floats(&[3, 1, 1], &values));
                let centred = self.op("Sub", &[x, &mean], &[]);
                self.op("Div", &[&centred, &std], &[])
            }
            Op::Conv(Conv { filters, size, stride, padding, dilation, groups }) => {
                let kernel = [filters, from.channels / groups, size, size];
                let [weight, bias] = self.weights(&node.name, [&kernel, &[filters]]);
                let geometry = [
                    Attribute::integers("kernel_shape", &[size; 2]),
                    Attribute::integers("strides", &stride),
                    Attribute::integers("pads", &[padding; 4]),
                    Attribute::integers("dilations", &[dilation; 2]),
                    Attribute::integer("group", groups),
                ];
                self.op("Conv", &[x, &weight, &bias], &geometry)
            }
            Op::Local { filters, size, stride, padding } => {
                let places = to.rows * to.cols;
                let taps = from.channels * size * size;
                let [weight, bias] =
                    self.weights(&node.name, [&[places, filters, taps], &axes(to)]);
                let windows = self.gather(x, from, windows(from, to, size, stride, padding));
                let windows = self.reshape(&windows, &[places, taps]);
                // One product for each place, with the batch as its columns.
                let columns = self.transpose(&windows, &[1, 2, 0]);
                let products = self.op("MatMul", &[&weight, &columns], &[]);
                let planes = self.transpose(&products, &[2, 1, 0]);
                let map = self.reshape(&planes, &axes(to));
                self.op("Add", &[&map, &bias], &[])
            }
            Op::Dense { outputs } => {
                let flat = self.reshape(x, &[from.values()]);
                let [weight, bias] =
                    self.weights(&node.name, [&[outputs, from.values()], &[outputs]]);
                let sums =
                    self.op("Gemm", &[&flat, &weight, &bias], &[Attribute::integer("transB", 1)]);
                self.reshape(&sums, &axes(to))
            }
            Op::MaxPool(Pool { size, stride, pad_before, pad_after }) => {
                let window = [
                    Attribute::integers("kernel_shape", &[size; 2]),
                    Attribute::integers("strides", &stride),
                    Attribute::integers("pads", &[pad_before, pad_before, pad_after, pad_after]),
                ];
                self.op("MaxPool", &[x], &window)
            }
            Op::AveragePool { size, stride } => {
                let window = [
                    Attribute::integers("kernel_shape", &[size; 2]),
                    Attribute::integers("strides", &[stride; 2]),
                ];
                self.op("AveragePool", &[x], &window)
            }
            Op::Shuffle { groups } => {
                let grouped = self.reshape(x, &[groups, to.channels / groups, to.rows, to.cols]);
                let interleaved = self.transpose(&grouped, &[0, 2, 1, 3, 4]);
                self.reshape(&interleaved, &axes(to))
            }
            Op::Attention(attention) => self.attention(x, attention, to),
            Op::GlobalMean => self.op("GlobalAveragePool", &[x], &[]),
            Op::Upsample { factor } => {
                let scales = self.floats(&[4], &[1.0, 1.0, factor as f32, factor as f32]);
                let nearest = [
                    Attribute::string("mode", "nearest"),
                    Attribute::string("coordinate_transformation_mode", "asymmetric"),
                    Attribute::string("nearest_mode", "floor"),
                ];
                self.op("Resize", &[x, "", &scales], &nearest)
            }
            Op::Concat => self.concat(inputs, 1),
            Op::Slice { start, channels } => self.slice(x, 1, start..start + channels),
            Op::Add => self.op("Add", inputs, &[]),
            Op::Multiply => self.op("Mul", inputs, &[]),
            Op::Scale { factor } => self.with_scalar("Mul", x, factor),
            Op::Rearrange { order } => {
                let sources = order.sources(from).into_iter().map(|at| at.map(|at| at as usize));
                let moved = self.gather(x, from, sources);
                self.reshape(&moved, &axes(to))
            }
            Op::Dropout { .. } => x.into(),
        };
        self.activate(&value, node.activation)
    }

    fn attention(&mut self, x: &str, attention: Attention, to: Shape) -> String {
        let Attention { heads, key_channels, value_channels, scale } = attention;
        let by_head = self.reshape(x, &[heads, attention.head_channels(), to.rows * to.cols]);
        let [queries, keys, values] =
            self.split(&by_head, 2, [key_channels, key_channels, value_channels]);
        let queries = self.transpose(&queries, &[0, 1, 3, 2]);
        let products = self.op("MatMul", &[&queries, &keys], &[]);
        let logits = self.with_scalar("Mul", &products, scale);
        let weights = self.op("Softmax", &[&logits], &[Attribute::integer("axis", 3)]);
        let weights = self.transpose(&weights, &[0, 1, 3, 2]);
        let means = self.op("MatMul", &[&values, &weights], &[]);
        self.reshape(&means, &axes(to))
    }

    /// For each picture, the values of `x` at these flat indices; `None` is a zero.
    fn gather(
        &mut self,
        x: &str,
        shape: Shape,
        sources: impl Iterator<Item = Option<usize>>,
    ) -> String {
        let zero_at = shape.values();
        let indices: Vec<usize> = sources.map(|source| source.unwrap_or(zero_at)).collect();
        let mut flat = self.reshape(x, &[shape.values()]);
        if indices.contains(&zero_at) {
            let one_more = self.integers(&[0, 0, 0, 1]);
            flat = self.op("Pad", &[&flat, &one_more], &[]);
        }
        let indices = self.integers(&indices);
        self.op("Gather", &[&flat, &indices], &[Attribute::integer("axis", 1)])
    }

    pub(super) fn activate(&mut self, x: &str, activation: Activation) -> String {
        let alpha = |value| Attribute::real("alpha", value);
        match activation {
            Activation::Linear => x.into(),
            Activation::Relu => self.op("Relu", &[x], &[]),
            Activation::Relu6 => {
                let [least, most] = [0.0, 6.0].map(|bound| self.floats(&[], &[bound]));
                self.op("Clip", &[x, &least, &most], &[])
            }
            Activation::Leaky => self.op("LeakyRelu", &[x], &[alpha(Activation::LEAKY_SLOPE)]),
            Activation::Relie => self.op("LeakyRelu", &[x], &[alpha(Activation::RELIE_SLOPE)]),
            Activation::Ramp => {
                let relu = self.op("Relu", &[x], &[]);
                let slope = self.with_scalar("Mul", x, Activation::LEAKY_SLOPE);
                self.op("Add", &[&relu, &slope], &[])
            }
            Activation::Logistic => self.op("Sigmoid", &[x], &[]),
            Activation::Loggy => {
                // 2σ(x) − 1 is tanh(x/2).
                let half = self.with_scalar("Mul", x, 0.5);
                self.op("Tanh", &[&half], &[])
            }
            Activation::Tanh => self.op("Tanh", &[x], &[]),
            Activation::Elu => self.op("Elu", &[x], &[]),
            Activation::Selu => {
                let gamma = Attribute::real("gamma", Activation::SELU_SCALE);
                self.op("Selu", &[x], &[alpha(Activation::SELU_ALPHA), gamma])
            }
            Activation::Swish => {
                let gate = self.op("Sigmoid", &[x], &[]);
                self.op("Mul", &[x, &gate], &[])
            }
            Activation::Mish => {
                let soft = self.op("Softplus", &[x], &[]);
                let gate = self.op("Tanh", &[&soft], &[]);
                self.op("Mul", &[x, &gate], &[])
            }
            Activation::HardSigmoid => self.op("HardSigmoid", &[x], &[alpha(1.0 / 6.0)]),
            Activation::HardSwish => self.op("HardSwish", &[x], &[]),
        }
    }
}

pub(super) fn axes(shape: Shape) -> [usize; 3] {
    [shape.channels, shape.rows, shape.cols]
}
