//! The tensors that a node stores.

use std::fmt;

use crate::{Node, NodeId, Op, Shape};

/// What a tensor is to its node. Displayed in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// The kernel or matrix.
    Weight,
    /// Added by an op that has no norm.
    Bias,
    /// Batch norm's factor, γ.
    Scale,
    /// Batch norm's offset, β.
    Shift,
    /// Batch norm's running mean.
    Mean,
    /// Batch norm's running variance.
    Variance,
}

impl Role {
    /// Whether gradients change it, as opposed to running statistics.
    pub fn is_learned(self) -> bool {
        !matches!(self, Self::Mean | Self::Variance)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Weight => "weight",
            Self::Bias => "bias",
            Self::Scale => "scale",
            Self::Shift => "shift",
            Self::Mean => "mean",
            Self::Variance => "variance",
        })
    }
}

/// One tensor that a graph needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    /// The node that it belongs to.
    pub node: NodeId,
    /// What it is to that node.
    pub role: Role,
    /// Its axes, as each [`Op`] lists them. Batch norm's tensors are `[channels]`.
    pub shape: Vec<usize>,
}

impl Parameter {
    /// How many numbers it holds. Saturates rather than overflows.
    pub fn values(&self) -> usize {
        self.shape.iter().fold(1, |product, &side| product.saturating_mul(side))
    }
}

impl Node {
    /// The tensors of this node as node `id`, between these shapes.
    pub(crate) fn parameters(&self, id: NodeId, input: Shape, output: Shape) -> Vec<Parameter> {
        let Some(weight) = self.op.weight_shape(input, output) else { return Vec::new() };
        let offsets = if matches!(self.op, Op::Local { .. }) {
            vec![output.channels, output.rows, output.cols]
        } else {
            vec![output.channels]
        };
        let roles: &[Role] = match self.norm {
            Some(_) => &[Role::Scale, Role::Shift, Role::Mean, Role::Variance],
            None => &[Role::Bias],
        };
        let tensors = roles.iter().map(|&role| (role, offsets.clone()));
        let tensors = [(Role::Weight, weight)].into_iter().chain(tensors);
        tensors.map(|(role, shape)| Parameter { node: id, role, shape }).collect()
    }
}
