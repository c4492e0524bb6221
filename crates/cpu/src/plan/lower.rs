//! Turns each node of the graph into layers that the engine has kernels for.

use gridsight_model::{Activation, Conv, Graph, Node, NodeId, Op, Pool, Shape};

use super::Target;
use super::layer::{Layer, Method, Network, Tensor, Weighted, Work};
use crate::kernels::{Arithmetic, Format, LINE, Pixels, Window, has_sliding_kernel};

pub(super) fn lower(graph: &Graph, shapes: &[Shape], target: Target) -> Network {
    let mut lowering = Lowering { layers: Vec::new(), node: 0, target };
    let mut tensors: Vec<Tensor> = Vec::new();
    for (id, node) in graph.nodes().iter().enumerate() {
        lowering.node = id;
        let inputs = node.inputs.iter().map(|&input| tensors[input]).collect();
        let pooled = graph.nodes().get(id + 1).is_some_and(|next| {
            matches!(next.op, Op::MaxPool(Pool { size: 2, stride: [2, 2], .. }))
        });
        tensors.push(lowering.lower(node, inputs, shapes[id], pooled));
    }
    Network {
        slots: lowering.layers.into_iter().map(Some).collect(),
        outputs: graph.outputs().iter().map(|output| tensors[output.node]).collect(),
    }
}

struct Lowering {
    layers: Vec<Layer>,
    /// The node being lowered.
    node: NodeId,
    target: Target,
}

impl Lowering {
    fn push(&mut self, work: Work, inputs: Vec<Tensor>, shape: Shape) -> Tensor {
        let (node, then) = (self.node, Activation::Linear);
        self.layers.push(Layer { node, work, inputs, residual: None, then, shape });
        self.layers.len() - 1
    }

    /// `pooled` is a hint that a 2×2 maximum follows.
    fn lower(&mut self, node: &Node, inputs: Vec<Tensor>, shape: Shape, pooled: bool) -> Tensor {
        let input = inputs.first().map_or(shape, |&input| self.layers[input].shape);
        let weighted = |window: Window| Weighted {
            node: self.node,
            window,
            inputs: input.channels,
            filters: 0..shape.channels,
            groups: 1,
            activation: node.activation,
            format: Format::Float,
            prelude: None,
        };
        let work = match node.op {
            Op::Conv(Conv { size, stride, padding, dilation, groups, .. }) => {
                let filter = weighted(Window { size: [size; 2], stride, padding, dilation });
                return match groups {
                    1 => self.convolve(filter, inputs[0], shape, pooled),
                    _ => self.convolve_groups(Weighted { groups, ..filter }, inputs[0], shape),
                };
            }
            Op::Dense { .. } => {
                let filter = weighted(Window { size: [input.rows, input.cols], ..Window::POINT });
                return self.convolve(filter, inputs[0], shape, false);
            }
            Op::Local { size, stride, padding, .. } => {
                let window = Window { size: [size; 2], stride: [stride; 2], padding, dilation: 1 };
                let format = self.target.format(input.channels, window.taps(), shape.channels);
                let filter = Weighted { format, ..weighted(window) };
                return self.push(Work::Local(filter), inputs, shape);
            }
            Op::Dropout { .. } => return inputs[0],
            Op::Input { mean, std } => Work::Normalize(Pixels {
                shape,
                scale: std.map(|std| 1.0 / (255.0 * std)),
                offset: std::array::from_fn(|colour| -mean[colour] / std[colour]),
            }),
            Op::MaxPool(Pool { size, stride, pad_before, .. }) => {
                Work::MaxPool(Window { size: [size; 2], stride, padding: pad_before, dilation: 1 })
            }
            Op::GlobalMean => Work::Mean,
            Op::Upsample { factor } => Work::Upsample(factor),
            Op::Concat => Work::Concat,
            Op::Slice { start, .. } => Work::Slice(start),
            Op::Add => Work::Arithmetic(Arithmetic::Add(())),
            Op::Multiply => Work::Arithmetic(Arithmetic::Multiply(())),
            Op::Scale { factor } => Work::Arithmetic(Arithmetic::Scale(factor)),
            Op::Rearrange { order } => Work::Rearrange(order),
        };
        let activates = matches!(work, Work::Arithmetic(_));
        let mut tensor = match work {
            Work::Concat if inputs.len() == 1 => inputs[0],
            _ => self.push(work, inputs, shape),
        };
        if node.activation != Activation::Linear {
            if !activates {
                tensor = self.push(Work::Arithmetic(Arithmetic::Scale(1.0)), vec![tensor], shape);
            }
            self.layers[tensor].then = node.activation;
        }
        tensor
    }

    fn convolve(&mut self, filter: Weighted, input: Tensor, shape: Shape, pooled: bool) -> Tensor {
        let ((method, format), inputs) = match self.layers[input].work {
            Work::Normalize(pixels) if filter.window.dilation == 1 => {
                ((Method::Stem(pixels), self.target.stem_format(&filter)), Vec::new())
            }
            _ => (self.target.method(&filter, shape, pooled), vec![input]),
        };
        let filter = Weighted { format, ..filter };
        self.push(Work::Convolve { filter, method, pooled: false }, inputs, shape)
    }

    /// Unless it is depthwise, runs a grouped convolution as ungrouped ones on slices. Each takes
    /// enough groups to fill whole vectors, so that their results join without a copy.
    fn convolve_groups(&mut self, filter: Weighted, input: Tensor, shape: Shape) -> Tensor {
        let (inputs, outputs) = (filter.inputs / filter.groups, shape.channels / filter.groups);
        if (inputs, outputs) == (1, 1) {
            let depthwise = Weighted { inputs: 1, groups: 1, ..filter };
            let work = match has_sliding_kernel(&depthwise.window) {
                true => Work::Bottleneck { expand: None, depthwise, project: None },
                false => Work::Depthwise(depthwise),
            };
            return self.push(work, vec![input], shape);
        }
        let merged = LINE >> outputs.trailing_zeros().min(LINE.ilog2());
        let parts = (0..filter.groups).step_by(merged).map(|first| {
            let groups = merged.min(filter.groups - first);
            let sliced = Shape { channels: groups * inputs, ..self.layers[input].shape };
            let slice = self.push(Work::Slice(first * inputs), vec![input], sliced);
            let filters = first * outputs..(first + groups) * outputs;
            let part = Weighted { inputs: sliced.channels, filters, groups, ..filter.clone() };
            self.convolve(part, slice, Shape { channels: groups * outputs, ..shape }, false)
        });
        let parts = parts.collect();
        self.push(Work::Concat, parts, shape)
    }
}
