//! The forward pass over a graph, which both training and inference use.
//!
//! Values are NCHW tensors, `[batch, channels, rows, cols]`, that lie in memory as NHWC.

use gridsight_model::{Graph, Model, NodeId, Role, Shape};
use tch::Tensor;

use crate::binding::{Binding, Function, Mode};
use crate::device::Compute;
use crate::error::Result;
use crate::transfer::{dims, expect_shape};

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
        let graph = model.graph();
        let shapes = graph.shapes(model.input())?;
        let mut layers = Vec::new();
        for (id, (node, last_reads)) in graph.nodes().iter().zip(last_reads(graph)).enumerate() {
            let input = shapes[node.inputs.first().copied().unwrap_or(id)];
            let binding = Binding { node, input, output: shapes[id], compute };
            let function = match live(id, Role::Weight) {
                Some(weight) => binding.trainable(weight, |role| live(id, role)),
                None => binding.frozen(model, batch),
            };
            layers.push(Layer {
                name: node.name.clone(),
                inputs: node.inputs.clone(),
                function: function.map_err(|error| error.in_layer(&node.name))?,
                last_reads,
            });
        }
        let outputs = graph.outputs().iter().map(|output| output.node).collect();
        Ok(Self { layers, outputs, input: shapes[0] })
    }

    /// The raw outputs for RGB bytes of shape `[batch, rows, cols, 3]`, on the layers' device.
    pub(crate) fn forward(&self, images: &Tensor, mode: Mode) -> Result<Vec<Tensor>> {
        self.forward_through(images, mode, |_, value| Ok(value))
    }

    /// As [`Self::forward`], with each node's value passed through `hook` before it is used.
    pub(crate) fn forward_through(
        &self,
        images: &Tensor,
        mode: Mode,
        mut hook: impl FnMut(NodeId, Tensor) -> Result<Tensor>,
    ) -> Result<Vec<Tensor>> {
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
            let value =
                (layer.function)(&inputs, mode).map_err(|error| error.in_layer(&layer.name))?;
            values.push(hook(values.len(), value)?);
            for &id in &layer.last_reads {
                values[id] = Tensor::new();
            }
        }
        Ok(self.outputs.iter().map(|&id| values[id].shallow_clone()).collect())
    }
}

/// For each node, the inputs that no later node reads and that are not outputs.
fn last_reads(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut is_needed_later = vec![false; graph.nodes().len()];
    for output in graph.outputs() {
        is_needed_later[output.node] = true;
    }
    let mut reads = vec![Vec::new(); graph.nodes().len()];
    for (id, node) in graph.nodes().iter().enumerate().rev() {
        for &input in &node.inputs {
            if !is_needed_later[input] {
                is_needed_later[input] = true;
                reads[id].push(input);
            }
        }
    }
    reads
}
