//! Turns each node of the graph into layers that the engine has kernels for.

use std::ops::Range;

use gridsight_model::{Activation, Conv, Graph, Node, NodeId, Op, Pool, Shape};

use super::layer::{FilterSpec, Layer, Method, Network, Tensor, Work};
use super::method::Target;
use crate::kernels::{
    Arithmetic, Format, LINE, Normalization, Reduction, Window, has_sliding_kernel,
};

/// `shapes` and `balanced` have an entry for each node.
pub(super) fn lower(graph: &Graph, shapes: &[Shape], balanced: &[bool], target: Target) -> Network {
    let mut lowering = Lowering { layers: Vec::new(), node: 0, balanced, target };
    let mut tensors: Vec<Tensor> = Vec::new();
    for (id, node) in graph.nodes().iter().enumerate() {
        if let Some(earlier) = same_shuffle(graph, id) {
            tensors.push(tensors[earlier]);
            continue;
        }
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

/// An earlier node that shuffles just as node `id` does. An imported network may shuffle one tensor
/// again for each of its readers.
fn same_shuffle(graph: &Graph, id: NodeId) -> Option<NodeId> {
    let node = &graph.nodes()[id];
    if !matches!(node.op, Op::Shuffle { .. }) {
        return None;
    }
    graph.nodes()[..id].iter().position(|other| {
        other.op == node.op && other.inputs == node.inputs && other.activation == node.activation
    })
}

struct Lowering<'a> {
    layers: Vec<Layer>,
    /// The node being lowered.
    node: NodeId,
    balanced: &'a [bool],
    target: Target,
}

impl Lowering<'_> {
    fn push(&mut self, work: Work, inputs: Vec<Tensor>, shape: Shape) -> Tensor {
        self.layers.push(Layer {
            node: self.node,
            work,
            inputs,
            residual: None,
            final_activation: Activation::Linear,
            shape,
        });
        self.layers.len() - 1
    }

    /// `pooled` is a hint that a 2×2 maximum follows.
    fn lower(&mut self, node: &Node, inputs: Vec<Tensor>, shape: Shape, pooled: bool) -> Tensor {
        let input = inputs.first().map_or(shape, |&input| self.layers[input].shape);
        let all_filters = |window: Window| FilterSpec {
            node: self.node,
            window,
            inputs: input.channels,
            partial: None,
            filters: 0..shape.channels,
            groups: 1,
            activation: node.activation,
            balanced: self.balanced[self.node],
            format: Format::Float,
            preceded_by: None,
        };
        let work = match node.op {
            Op::Conv(Conv { size, stride, padding, dilation, groups, .. }) => {
                let filter = all_filters(Window { size: [size; 2], stride, padding, dilation });
                return match groups {
                    1 => self.convolve(filter, inputs[0], shape, pooled),
                    _ => self.convolve_groups(FilterSpec { groups, ..filter }, inputs[0], shape),
                };
            }
            Op::Dense { .. } => {
                let window = Window { size: [input.rows, input.cols], ..Window::POINT };
                return self.convolve(all_filters(window), inputs[0], shape, false);
            }
            Op::Local { size, stride, padding, .. } => {
                let window = Window { size: [size; 2], stride: [stride; 2], padding, dilation: 1 };
                let mut filter = all_filters(window);
                filter.format = self.target.format(&filter, window.taps());
                return self.push(Work::Local(filter), inputs, shape);
            }
            Op::Dropout { .. } => return inputs[0],
            Op::Input { mean, std } => Work::Normalize(Normalization {
                shape,
                scale: std.map(|std| 1.0 / (255.0 * std)),
                offset: std::array::from_fn(|colour| -mean[colour] / std[colour]),
            }),
            Op::MaxPool(Pool { size, stride, pad_before, .. }) => {
                let window = Window { size: [size; 2], stride, padding: pad_before, dilation: 1 };
                Work::Pool(Reduction::Maximum, window)
            }
            Op::AveragePool { size, stride } => {
                let window = Window { size: [size; 2], stride: [stride; 2], ..Window::POINT };
                Work::Pool(Reduction::Mean, window)
            }
            Op::GlobalMean => Work::GlobalMean,
            Op::Attention(geometry) => Work::Attention(geometry),
            Op::Upsample { factor } => Work::Upsample(factor),
            Op::Concat => Work::Concat,
            Op::Slice { start, .. } => Work::Slice(start),
            Op::Shuffle { groups } => Work::Shuffle(groups),
            Op::Add => Work::Arithmetic(Arithmetic::Add),
            Op::Multiply => Work::Arithmetic(Arithmetic::Multiply),
            Op::Scale { factor } => Work::Arithmetic(Arithmetic::Scale(factor)),
            Op::Rearrange { order } => Work::Rearrange(order),
        };
        let can_activate = matches!(work, Work::Arithmetic(_));
        let mut tensor = match work {
            Work::Concat => self.concatenate(&inputs, shape),
            _ => self.push(work, inputs, shape),
        };
        if node.activation != Activation::Linear {
            if !can_activate {
                tensor = self.push(Work::Arithmetic(Arithmetic::Scale(1.0)), vec![tensor], shape);
            }
            self.layers[tensor].final_activation = node.activation;
        }
        tensor
    }

    /// Where both halves of a split tensor are joined again, as in a C2f block, takes that tensor
    /// in their place. It can then be written straight into the result.
    fn concatenate(&mut self, inputs: &[Tensor], shape: Shape) -> Tensor {
        let mut parts: Vec<Tensor> = Vec::new();
        for &input in inputs {
            match parts.last().and_then(|&before| self.rejoined(before, input)) {
                Some(whole) => *parts.last_mut().expect("it was just read") = whole,
                None => parts.push(input),
            }
        }
        match parts[..] {
            [only] => only,
            _ => self.push(Work::Concat, parts, shape),
        }
    }

    /// The tensor that `first` and `second` are the two slices of, if there is one.
    fn rejoined(&self, first: Tensor, second: Tensor) -> Option<Tensor> {
        let first = &self.layers[first];
        let second = &self.layers[second];
        let (Work::Slice(0), &Work::Slice(start)) = (&first.work, &second.work) else {
            return None;
        };
        let whole = first.inputs[0];
        let covers = second.inputs[0] == whole
            && start == first.shape.channels
            && start + second.shape.channels == self.layers[whole].shape.channels;
        covers.then_some(whole)
    }

    fn convolve(
        &mut self,
        filter: FilterSpec,
        input: Tensor,
        shape: Shape,
        pooled: bool,
    ) -> Tensor {
        if let Work::Normalize(normalization) = self.layers[input].work
            && filter.window.dilation == 1
        {
            let filter = FilterSpec { format: self.target.stem_format(&filter), ..filter };
            let work =
                Work::Convolve { filter, method: Method::Stem(normalization), pooled: false };
            return self.push(work, Vec::new(), shape);
        }
        if let Some(sum) = self.convolve_before_upsampling(&filter, input, shape) {
            return sum;
        }
        let (method, format) = self.target.method(&filter, shape, pooled);
        let filter = FilterSpec { format, ..filter };
        self.push(Work::Convolve { filter, method, pooled: false }, vec![input], shape)
    }

    /// A feature pyramid upsamples a tensor, joins it to another, and mixes both with a 1×1 filter.
    /// The small tensor's part of each sum is a quarter of the work if it comes before the
    /// upsampling, and the upsampled tensor is then never stored. `None` for any other pattern.
    fn convolve_before_upsampling(
        &mut self,
        filter: &FilterSpec,
        input: Tensor,
        shape: Shape,
    ) -> Option<Tensor> {
        let joined = &self.layers[input];
        let (Work::Concat, &[first, second]) = (&joined.work, &joined.inputs[..]) else {
            return None;
        };
        if filter.window != Window::POINT {
            return None;
        }
        let seam = self.layers[first].shape.channels;
        let mut parts = [(first, 0..seam), (second, seam..filter.inputs)];
        let is_upsampled = |tensor: Tensor| matches!(self.layers[tensor].work, Work::Upsample(2..));
        let place = parts.iter().position(|part| is_upsampled(part.0))?;
        parts.swap(0, place);
        let [(upsampled, small_channels), (large, large_channels)] = parts;

        let part = |channels: Range<usize>| FilterSpec {
            inputs: channels.len(),
            partial: Some(channels),
            activation: Activation::Linear,
            ..filter.clone()
        };
        let small = self.layers[upsampled].inputs[0];
        let small_shape = Shape { channels: shape.channels, ..self.layers[small].shape };
        let small_sum = self.multiply(part(small_channels), small, small_shape);
        let sum = self.multiply(part(large_channels), large, shape);
        self.layers[sum].residual = Some(small_sum);
        self.layers[sum].final_activation = filter.activation;
        Some(sum)
    }

    /// Adds a 1×1 `filter` as a plain matrix product.
    fn multiply(&mut self, filter: FilterSpec, input: Tensor, shape: Shape) -> Tensor {
        let filter = FilterSpec { format: self.target.format(&filter, 1), ..filter };
        let work = Work::Convolve { filter, method: Method::Product, pooled: false };
        self.push(work, vec![input], shape)
    }

    /// Unless it is depthwise, runs a grouped convolution as ungrouped ones on slices. Each takes
    /// enough groups to fill whole vectors, so that their results join without a copy.
    fn convolve_groups(&mut self, filter: FilterSpec, input: Tensor, shape: Shape) -> Tensor {
        let group_inputs = filter.inputs / filter.groups;
        let group_outputs = shape.channels / filter.groups;
        if group_inputs == 1 && group_outputs == 1 {
            let depthwise = FilterSpec { inputs: 1, groups: 1, ..filter };
            let work = match has_sliding_kernel(&depthwise.window) {
                true => Work::Bottleneck { expand: None, depthwise, project: None },
                false => Work::Depthwise(depthwise),
            };
            return self.push(work, vec![input], shape);
        }
        let fills_vectors = |groups: &usize| (groups * group_outputs).is_multiple_of(LINE);
        let together = (1..LINE).find(fills_vectors).unwrap_or(LINE);
        let mut parts = Vec::new();
        for first in (0..filter.groups).step_by(together) {
            let groups = together.min(filter.groups - first);
            let sliced = Shape { channels: groups * group_inputs, ..self.layers[input].shape };
            let slice = self.push(Work::Slice(first * group_inputs), vec![input], sliced);
            let filters = first * group_outputs..(first + groups) * group_outputs;
            let result = Shape { channels: filters.len(), ..shape };
            let part = FilterSpec { inputs: sliced.channels, filters, groups, ..filter.clone() };
            parts.push(self.convolve(part, slice, result, false));
        }
        self.push(Work::Concat, parts, shape)
    }
}
