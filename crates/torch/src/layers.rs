//! The one walk over a graph, which both training and inference use.
//!
//! Values are `[batch, channels, rows, cols]` tensors with channels last in memory.

use gridsight_model::{Activation, Graph, Model, Node, NodeId, Op, Pool, Role, Shape};
use tch::{Kind, Tensor};

use crate::activation::activate;
use crate::bridge::{forbid_tf32, keep_freed_memory};
use crate::convolution::{Packed, Window, unshared};
use crate::device::Compute;
use crate::error::{Error, Result};
use crate::transfer::{dims, expect_shape, tensor};

/// How much of each batch's statistics goes into batch norm's running ones.
const NORM_MOMENTUM: f64 = 0.1;

/// Computes a node from its inputs.
type Function = Box<dyn Fn(&[&Tensor], Mode) -> Result<Tensor> + Send>;

/// Which layers behave as they do in training.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mode {
    pub(crate) dropout: bool,
    pub(crate) batch_statistics: bool,
}

struct Layer {
    name: String,
    inputs: Vec<NodeId>,
    function: Function,
    /// The nodes that nothing reads after this one, whose memory can be used again.
    last_reads: Vec<NodeId>,
}

/// A graph bound to tensors.
pub(crate) struct Layers {
    layers: Vec<Layer>,
    outputs: Vec<NodeId>,
    input: Shape,
}

impl Layers {
    /// Binds `model` for about `batch` pictures at a time. `live` gives the tensors of the nodes
    /// that learn. Every other node gets a fixed copy of the model's own, with batch norm folded.
    pub(crate) fn new(
        model: &Model,
        compute: Compute,
        batch: usize,
        live: impl Fn(NodeId, Role) -> Option<Tensor>,
    ) -> Result<Self> {
        keep_freed_memory();
        if compute.device.is_cuda() && compute.kind == Kind::Float {
            forbid_tf32()?;
        }
        let (graph, shapes) = (model.graph(), model.graph().shapes(model.input())?);
        let mut layers = Vec::new();
        for (id, (node, last_reads)) in graph.nodes().iter().zip(last_reads(graph)).enumerate() {
            let input = shapes[node.inputs.first().copied().unwrap_or(id)];
            let site = Site { node, input, output: shapes[id], compute };
            let function = match live(id, Role::Weight) {
                Some(weight) => site.learning(weight, |role| live(id, role)),
                None => site.fixed(model, batch),
            };
            let function = function.map_err(in_layer(&node.name))?;
            let (name, inputs) = (node.name.clone(), node.inputs.clone());
            layers.push(Layer { name, inputs, function, last_reads });
        }
        let outputs = graph.outputs().iter().map(|output| output.node).collect();
        Ok(Self { layers, outputs, input: shapes[0] })
    }

    /// The raw outputs for RGB bytes of shape `[batch, rows, cols, 3]`, on the layers' device.
    pub(crate) fn forward(&self, images: &Tensor, mode: Mode) -> Result<Vec<Tensor>> {
        let batch = images.size().first().map_or(0, |&batch| batch as usize);
        expect_shape(
            "a batch of images",
            images,
            &dims(&[batch, self.input.rows, self.input.cols, 3]),
        )?;
        let mut values: Vec<Tensor> = Vec::with_capacity(self.layers.len());
        for layer in &self.layers {
            let inputs = match &layer.inputs[..] {
                [] => vec![images],
                ids => ids.iter().map(|&id| &values[id]).collect(),
            };
            let value = (layer.function)(&inputs, mode).map_err(in_layer(&layer.name))?;
            values.push(value);
            layer.last_reads.iter().for_each(|&id| values[id] = Tensor::new());
        }
        Ok(self.outputs.iter().map(|&id| values[id].shallow_clone()).collect())
    }
}

fn in_layer(name: &str) -> impl FnOnce(Error) -> Error {
    move |cause| Error::Layer { layer: name.into(), cause: cause.into() }
}

fn last_reads(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut needed = vec![false; graph.nodes().len()];
    graph.outputs().iter().for_each(|output| needed[output.node] = true);
    let mut newly_needed = |id: &NodeId| !std::mem::replace(&mut needed[*id], true);
    let mut reads: Vec<Vec<_>> = (graph.nodes().iter().rev())
        .map(|node| node.inputs.iter().copied().filter(&mut newly_needed).collect())
        .collect();
    reads.reverse();
    reads
}

/// A node, with the shapes of its first input and of its output.
struct Site<'a> {
    node: &'a Node,
    input: Shape,
    output: Shape,
    compute: Compute,
}

impl Site<'_> {
    fn learning(&self, weight: Tensor, live: impl Fn(Role) -> Option<Tensor>) -> Result<Function> {
        let op = self.op(weight, live(Role::Bias))?;
        let Some(norm) = self.node.norm else { return Ok(self.activated(op)) };
        let [scale, shift, mean, variance] =
            [Role::Scale, Role::Shift, Role::Mean, Role::Variance].map(live);
        Ok(self.activated(Box::new(move |x, mode| {
            let y = op(x, mode)?;
            // One value a channel has no variance, as when a single picture is pooled.
            let from_batch = mode.batch_statistics && y.numel() as i64 > y.size()[1];
            let [scale, shift, mean, variance] =
                [&scale, &shift, &mean, &variance].map(Option::as_ref);
            let epsilon = norm.epsilon.into();
            Ok(y.f_batch_norm(
                scale,
                shift,
                mean,
                variance,
                from_batch,
                NORM_MOMENTUM,
                epsilon,
                true,
            )?)
        })))
    }

    fn fixed(&self, model: &Model, batch: usize) -> Result<Function> {
        let Some((weight, bias)) = model.folded_node(&self.node.name) else {
            return Ok(self.activated(self.op(Tensor::new(), None)?));
        };
        let (weight, bias) =
            (self.place(tensor(weight.view())?)?, self.place(tensor(bias.view())?)?);
        let Op::Conv(conv) = self.node.op else {
            return Ok(self.activated(self.op(weight, Some(bias))?));
        };
        if !self.compute.fuses_convolutions() {
            return Ok(self.activated(self.op(channels_last(&weight)?, Some(bias))?));
        }
        let packed =
            Packed::new(conv.into(), [weight, bias], self.node.activation, batch, self.input)?;
        Ok(Box::new(move |x, _| packed.convolve(x[0])))
    }

    fn place(&self, tensor: Tensor) -> Result<Tensor> {
        Ok(tensor.f_to_device(self.compute.device)?.f_to_kind(self.compute.kind)?)
    }

    fn activated(&self, function: Function) -> Function {
        // These may return their input's own memory, which an activation must not overwrite.
        let shares = matches!(self.node.op, Op::Slice { .. } | Op::Dropout { .. });
        match self.node.activation {
            Activation::Linear => function,
            activation if shares => {
                Box::new(move |x, mode| activate(function(x, mode)?.f_mul_scalar(1)?, activation))
            }
            activation => Box::new(move |x, mode| activate(function(x, mode)?, activation)),
        }
    }

    /// The node's op alone. `weight` is undefined if it has none.
    fn op(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Function> {
        let kind = self.compute.kind;
        // Biases that learn are f32, whatever the activations are.
        let bias = move || bias.as_ref().map(|bias| bias.f_to_kind(kind)).transpose();
        let [channels, rows, cols] =
            [self.output.channels, self.output.rows, self.output.cols].map(|size| size as i64);
        Ok(match self.node.op {
            Op::Input { mean, std } => {
                // A whole row of each, so that the inner loop is longer than three values.
                let row = |values: [f32; 3]| {
                    self.place(Tensor::f_from_slice(&values)?.f_repeat([cols, 1])?)
                };
                let scale = row(std.map(|std| 1.0 / (255.0 * std)))?;
                let shift = row([0, 1, 2].map(|channel| -mean[channel] / std[channel]))?;
                Box::new(move |x, _| {
                    Ok(shift.f_addcmul(&x[0].f_to_kind(kind)?, &scale)?.f_permute([0, 3, 1, 2])?)
                })
            }
            Op::Conv(conv) => {
                Box::new(move |x, _| Window::from(conv).convolve(x[0], &weight, bias()?))
            }
            Op::Local { size, stride, padding, .. } => Box::new(move |x, _| {
                let window = [size, stride, padding].map(|pixels| pixels as i64);
                channels_last(&unshared(x[0], &weight, &bias()?.unwrap_or_default(), window)?)
            }),
            Op::Dense { .. } => Box::new(move |x, _| {
                Ok(x[0]
                    .f_flatten(1, -1)?
                    .f_linear(&weight, bias()?)?
                    .f_view([-1, channels, 1, 1])?)
            }),
            Op::MaxPool(pool) => self.max_pool(pool),
            Op::GlobalMean => Box::new(|x, _| Ok(x[0].f_adaptive_avg_pool2d([1, 1])?)),
            Op::Upsample { .. } => {
                Box::new(move |x, _| Ok(x[0].f_upsample_nearest2d([rows, cols], None, None)?))
            }
            Op::Concat => Box::new(|x, _| Ok(Tensor::f_cat(x, 1)?)),
            Op::Slice { start, .. } => {
                Box::new(move |x, _| channels_last(&x[0].f_narrow(1, start as i64, channels)?))
            }
            Op::Add => Box::new(|x, _| Ok(x[0].f_add(x[1])?)),
            Op::Multiply => Box::new(|x, _| Ok(x[0].f_mul(x[1])?)),
            Op::Scale { factor } => Box::new(move |x, _| Ok(x[0].f_mul_scalar(f64::from(factor))?)),
            Op::Rearrange { order } => {
                // Values with no source read a zero that is appended to the input.
                let zero = self.input.values() as i64;
                let sources = order.sources(self.input);
                let sources: Vec<_> = sources.iter().map(|at| at.map_or(zero, i64::from)).collect();
                let sources = Tensor::f_from_slice(&sources)?.f_to_device(self.compute.device)?;
                Box::new(move |x, _| {
                    let flat = x[0].f_flatten(1, -1)?.f_constant_pad_nd([0, 1])?;
                    channels_last(
                        &flat.f_index_select(1, &sources)?.f_view([-1, channels, rows, cols])?,
                    )
                })
            }
            Op::Dropout { probability } => {
                Box::new(move |x, mode| Ok(x[0].f_dropout(probability.into(), mode.dropout)?))
            }
        })
    }

    fn max_pool(&self, pool: Pool) -> Function {
        let (size, before) = (pool.size as i64, pool.pad_before as i64);
        let stride = pool.stride.map(|stride| stride as i64);
        // The padding that the last window really reaches into, below and to the right.
        let [below, right] = [
            (self.input.rows, self.output.rows, stride[0]),
            (self.input.cols, self.output.cols, stride[1]),
        ]
        .map(|(input, output, stride)| {
            ((output as i64 - 1) * stride + size - input as i64 - before).max(0)
        });
        // libtorch pads both sides alike, by at most half a window.
        let symmetric =
            pool.pad_before <= pool.pad_after && below.max(right) <= before && before <= size / 2;
        Box::new(move |x, _| {
            Ok(if symmetric {
                x[0].f_max_pool2d([size; 2], stride, [before; 2], [1; 2], false)?
            } else {
                let padded =
                    x[0].f_pad([before, right, before, below], "constant", f64::NEG_INFINITY)?;
                padded.f_max_pool2d([size; 2], stride, [0; 2], [1; 2], false)?
            })
        })
    }
}

/// The same 4-d tensor, with its channels last in memory.
fn channels_last(x: &Tensor) -> Result<Tensor> {
    Ok(x.f_permute([0, 2, 3, 1])?.f_contiguous()?.f_permute([0, 3, 1, 2])?)
}

/// Outputs as one f32 tensor, with a row for each picture that holds each output in turn as
/// `[rows, cols, channels]`.
pub(crate) fn flatten(outputs: &[Tensor]) -> Result<Tensor> {
    let rows = outputs.iter().map(|output| output.f_permute([0, 2, 3, 1])?.f_flatten(1, -1));
    Ok(Tensor::f_cat(&rows.collect::<std::result::Result<Vec<_>, _>>()?, 1)?
        .f_to_kind(Kind::Float)?)
}
