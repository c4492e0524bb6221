//! A network as a list of nodes.

use gridsight_encoding::Head;
use serde::{Deserialize, Serialize};

use crate::{Activation, Op};

/// A node's position in its graph.
pub type NodeId = usize;

/// The extent of one image's values at a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Feature channels.
    pub channels: usize,
    /// Height.
    pub rows: usize,
    /// Width.
    pub cols: usize,
}

/// One step of a network: its op, then its batch norm if it has one, then its activation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// Unique in the graph. Errors and weights go by it.
    pub name: String,
    /// What it computes.
    pub op: Op,
    /// The earlier nodes that it reads.
    pub inputs: Vec<NodeId>,
    /// Batch norm. An op with weights has a bias exactly when it has no norm.
    pub norm: Option<Norm>,
    /// Applied last.
    pub activation: Activation,
}

/// Batch norm: (x − mean) / √(variance + `epsilon`) × scale + shift, for each channel.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Norm {
    /// Keeps the divisor above zero.
    pub epsilon: f32,
}

/// A node whose values are predictions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// The node.
    pub node: NodeId,
    /// What its values mean.
    pub head: Head,
}

/// A network without its weights or input size. Each node reads only earlier ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    nodes: Vec<Node>,
    outputs: Vec<Output>,
}

impl Graph {
    /// The nodes in running order; the first is the input.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The outputs, in the order that backends return them.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }
}
