//! The one walk over a graph, which both training and inference use.
//!
//! Values are `[batch, channels, rows, cols]` tensors with channels last in memory.

use gridsight_model::{Graph, Model, NodeId, Role, Shape};
use tch::{Kind, Tensor};

use crate::bridge::{forbid_tf32, keep_freed_memory};
use crate::device::Compute;
use crate::error::{Error, Result};
use crate::site::{Function, Mode, Site};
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

/// Outputs as one f32 tensor, with a row for each picture that holds each output in turn as
/// `[rows, cols, channels]`.
pub(crate) fn flatten(outputs: &[Tensor]) -> Result<Tensor> {
    let rows = outputs.iter().map(|output| output.f_permute([0, 2, 3, 1])?.f_flatten(1, -1));
    Ok(Tensor::f_cat(&rows.collect::<std::result::Result<Vec<_>, _>>()?, 1)?
        .f_to_kind(Kind::Float)?)
}
