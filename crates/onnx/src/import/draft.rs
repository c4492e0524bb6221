//! The imported network in the making.
//!
//! Layers never change. Fusing an activation or a bias adds a changed copy, and whatever no head
//! depends on is dropped at the end. So no step needs to know who else reads a layer.

use std::collections::HashSet;

use gridsight_encoding::Head;
use gridsight_geometry::ImageSize;
use gridsight_model::{Activation, Conv, Graph, Node, NodeId, Op, Output, Role, Shape, Weights};
use ndarray::{ArrayD, Axis};

use super::node::{Problem, require};
use super::tensor::{Array, Budget};
use crate::{Error, limits};

/// The longest name that a layer keeps, in characters. It leaves room for a number.
const NAME_LENGTH: usize = 60;
/// Each node of a file makes a few layers at most, most of which are dropped.
const MOST_LAYERS: usize = 4 * limits::NODES;

#[derive(Clone)]
pub(super) struct Layer {
    pub(super) node: Node,
    pub(super) shape: Shape,
    pub(super) parameters: Option<Parameters>,
}

#[derive(Clone)]
pub(super) struct Parameters {
    pub(super) weight: Array<f32>,
    pub(super) bias: ArrayD<f32>,
}

pub(super) struct Draft {
    layers: Vec<Layer>,
    /// What new layers are called.
    name: String,
}

impl Draft {
    /// The file's input, with its values as the file takes them.
    pub(super) const INPUT: NodeId = 0;

    pub(super) fn new(input: ImageSize) -> Result<Self, Error> {
        let name = String::from("input");
        let node = plain(&name, Op::Input { mean: [0.0; 3], std: [1.0; 3] }, &[]);
        let input = Layer { node, shape: Shape::of_input(input)?, parameters: None };
        Ok(Self { layers: vec![input], name })
    }

    pub(super) fn layer(&self, id: NodeId) -> &Layer {
        &self.layers[id]
    }

    pub(super) fn shape(&self, id: NodeId) -> Shape {
        self.layers[id].shape
    }

    /// Names the layers that follow after a file's node: `/model.2/cv1/conv/Conv` gives
    /// `model.2.cv1.conv`.
    pub(super) fn name_after(&mut self, label: &str) {
        let path = label.rsplit_once('/').map(|(path, _)| path).filter(|path| !path.is_empty());
        let name = path.unwrap_or(label).trim_start_matches('/');
        self.name = name.chars().take(NAME_LENGTH).collect::<String>().replace('/', ".");
    }

    pub(super) fn push(&mut self, layer: Layer) -> Result<NodeId, Problem> {
        require(self.layers.len() < MOST_LAYERS, "the network is over the limit of layers")?;
        self.layers.push(layer);
        Ok(self.layers.len() - 1)
    }

    pub(super) fn op(&mut self, op: Op, inputs: &[NodeId]) -> Result<NodeId, Problem> {
        self.weighted(op, inputs, None)
    }

    pub(super) fn weighted(
        &mut self,
        op: Op,
        inputs: &[NodeId],
        parameters: Option<Parameters>,
    ) -> Result<NodeId, Problem> {
        let node = plain(&self.name, op, inputs);
        let shapes: Vec<Shape> = inputs.iter().map(|&id| self.shape(id)).collect();
        let shape = node.shape(&shapes).map_err(|error| match error {
            gridsight_model::Error::Layer { problem, .. } => problem,
            other => other.to_string(),
        })?;
        self.push(Layer { node, shape, parameters })
    }

    /// `activation` of layer `id`.
    pub(super) fn activated(
        &mut self,
        id: NodeId,
        activation: Activation,
    ) -> Result<NodeId, Problem> {
        if activation == Activation::Linear {
            return Ok(id);
        }
        let Node { op, activation: own, .. } = self.layers[id].node;
        // A layer has room for one activation. A second gets a layer that does nothing else.
        let is_free = own == Activation::Linear && !matches!(op, Op::Input { .. });
        let id = if is_free { id } else { self.op(Op::Scale { factor: 1.0 }, &[id])? };
        let mut layer = self.layers[id].clone();
        layer.node.activation = activation;
        self.push(layer)
    }

    /// Layer `id` times `gains` plus `offsets`, which have one number for each channel.
    pub(super) fn affine(
        &mut self,
        id: NodeId,
        gains: &[f32],
        offsets: &[f32],
        budget: &Budget,
    ) -> Result<NodeId, Problem> {
        let mut layer = self.layers[id].clone();
        let is_linear = layer.node.activation == Activation::Linear;
        match (&mut layer.node.op, &mut layer.parameters) {
            (Op::Input { mean, std }, _) => {
                for channel in 0..3 {
                    std[channel] /= gains[channel];
                    mean[channel] -= offsets[channel] * std[channel];
                }
            }
            (Op::Conv(_) | Op::Dense { .. }, Some(Parameters { weight, bias })) if is_linear => {
                budget.spend::<f32>(bias.shape())?;
                for (channel, bias) in bias.iter_mut().enumerate() {
                    *bias = *bias * gains[channel] + offsets[channel];
                }
                if gains.iter().any(|&gain| gain != 1.0) {
                    budget.spend::<f32>(weight.shape())?;
                    for (mut filter, &gain) in weight.outer_iter_mut().zip(gains) {
                        filter *= gain;
                    }
                }
            }
            _ => return self.affine_layer(id, gains, offsets),
        }
        self.push(layer)
    }

    fn affine_layer(
        &mut self,
        id: NodeId,
        gains: &[f32],
        offsets: &[f32],
    ) -> Result<NodeId, Problem> {
        let factor = gains[0];
        if gains.iter().all(|&gain| gain == factor) && offsets.iter().all(|&it| it == 0.0) {
            return self.op(Op::Scale { factor }, &[id]);
        }
        let channels = gains.len();
        let weight = ArrayD::from_shape_fn(vec![channels, 1, 1, 1], |at| gains[at[0]]).into();
        let bias = ndarray::arr1(offsets).into_dyn();
        let depthwise = Conv { groups: channels, ..Conv::new(channels, 1, 1) };
        self.weighted(Op::Conv(depthwise), &[id], Some(Parameters { weight, bias }))
    }

    /// Convolution `id` with its first `count` filters moved to the end.
    pub(super) fn rotated(&mut self, id: NodeId, count: usize) -> Result<NodeId, Problem> {
        let mut layer = self.layers[id].clone();
        let order: Vec<usize> = (count..layer.shape.channels).chain(0..count).collect();
        let (Op::Conv(Conv { groups: 1, .. }), Some(Parameters { weight, bias })) =
            (layer.node.op, &mut layer.parameters)
        else {
            return Err("its classes come before its boxes, and it is no plain convolution".into());
        };
        *weight = weight.select(Axis(0), &order).into();
        *bias = bias.select(Axis(0), &order);
        self.push(layer)
    }

    /// The graph of all that `heads` depend on, and its weights.
    pub(super) fn finish(self, heads: Vec<(NodeId, Head)>) -> Result<(Graph, Weights), Error> {
        let mut is_used = vec![false; self.layers.len()];
        for &(id, _) in &heads {
            is_used[id] = true;
        }
        for (id, layer) in self.layers.iter().enumerate().rev() {
            for &input in &layer.node.inputs {
                is_used[input] |= is_used[id];
            }
        }
        let mut new_ids = vec![0; self.layers.len()];
        let mut names = HashSet::new();
        let mut nodes = Vec::new();
        let mut weights = Weights::new();
        let used = self.layers.into_iter().enumerate().filter(|(id, _)| is_used[*id]);
        for (id, Layer { mut node, parameters, .. }) in used {
            new_ids[id] = nodes.len();
            node.inputs = node.inputs.iter().map(|&input| new_ids[input]).collect();
            if !names.insert(node.name.clone()) {
                node.name = format!("{}#{}", node.name, nodes.len());
            }
            if let Some(Parameters { weight, bias }) = parameters {
                weights.insert(&node.name, Role::Weight, weight.into_owned());
                weights.insert(&node.name, Role::Bias, bias);
            }
            nodes.push(node);
        }
        let outputs = heads.into_iter().map(|(id, head)| Output { node: new_ids[id], head });
        Ok((Graph::new(nodes, outputs.collect())?, weights))
    }
}

fn plain(name: &str, op: Op, inputs: &[NodeId]) -> Node {
    Node {
        name: name.into(),
        op,
        inputs: inputs.into(),
        norm: None,
        activation: Activation::Linear,
    }
}
