//! Writing a graph down node by node.

use gridsight_encoding::Head;

use crate::{Activation, Conv, Error, Graph, Node, NodeId, Norm, Op, Output};

/// A graph in the making. Nothing is checked until [`Builder::finish`].
///
/// ```
/// use gridsight_encoding::Head;
/// use gridsight_geometry::{ImageSize, Size};
/// use gridsight_model::{Activation, Builder, Conv, Op};
///
/// let head = Head::v3([Size::new(20.0, 30.0)], 2);
/// let mut net = Builder::new();
/// let stem = net.conv("stem", Builder::INPUT, Conv::new(16, 3, 2), Activation::Leaky);
/// let raw = net.op("head", Op::Conv(Conv::new(head.channels(), 1, 1)), &[stem]);
/// net.output(raw, head);
/// assert_eq!(net.finish()?.shapes(ImageSize::square(64))?[raw].to_string(), "7×32×32");
/// # Ok::<(), gridsight_model::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Builder {
    nodes: Vec<Node>,
    outputs: Vec<Output>,
}

impl Builder {
    /// The input node, which is called `input`.
    pub const INPUT: NodeId = 0;

    /// A network that takes each byte over 255.
    pub fn new() -> Self {
        Self::normalized([0.0; 3], [1.0; 3])
    }

    /// A network that takes (byte/255 − `mean`) / `std`.
    pub fn normalized(mean: [f32; 3], std: [f32; 3]) -> Self {
        let mut builder = Self { nodes: Vec::new(), outputs: Vec::new() };
        builder.op("input", Op::Input { mean, std }, &[]);
        builder
    }

    /// Appends any node.
    pub fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Appends an op with no norm and no activation.
    pub fn op(&mut self, name: impl Into<String>, op: Op, inputs: &[NodeId]) -> NodeId {
        self.activated(name, op, inputs, Activation::Linear)
    }

    /// Appends an op with an activation and no norm.
    pub fn activated(
        &mut self,
        name: impl Into<String>,
        op: Op,
        inputs: &[NodeId],
        activation: Activation,
    ) -> NodeId {
        self.push(Node { name: name.into(), op, inputs: inputs.into(), norm: None, activation })
    }

    /// Appends a convolution with the default batch norm and an activation.
    pub fn conv(
        &mut self,
        name: impl Into<String>,
        input: NodeId,
        conv: Conv,
        activation: Activation,
    ) -> NodeId {
        let op = Op::Conv(conv);
        let norm = Some(Norm::default());
        self.push(Node { name: name.into(), op, inputs: vec![input], norm, activation })
    }

    /// Makes `node` the next output.
    pub fn output(&mut self, node: NodeId, head: Head) {
        self.outputs.push(Output { node, head });
    }

    /// The nodes so far.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Checks the graph, as [`Graph::new`] does.
    pub fn finish(self) -> Result<Graph, Error> {
        Graph::new(self.nodes, self.outputs)
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}
