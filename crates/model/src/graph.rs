//! A network as a list of nodes.

use gridsight_encoding::{Head, Layout, Level};
use gridsight_geometry::ImageSize;
use serde::{Deserialize, Serialize};

use crate::error::within;
use crate::{Activation, Error, Op, Parameter, Rearrangement, Shape, limits, validate};

/// A node's position in its graph.
pub type NodeId = usize;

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

impl Default for Norm {
    /// The epsilon of Darknet and of PyTorch.
    fn default() -> Self {
        Self { epsilon: 1e-5 }
    }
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
///
/// A graph is valid however it was made, deserialising included.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Graph {
    nodes: Vec<Node>,
    outputs: Vec<Output>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    nodes: Vec<Node>,
    outputs: Vec<Output>,
}

impl TryFrom<Unchecked> for Graph {
    type Error = Error;

    fn try_from(graph: Unchecked) -> Result<Self, Error> {
        Self::new(graph.nodes, graph.outputs)
    }
}

impl Graph {
    /// Checks all that does not depend on the input's size; [`Self::shapes`] checks the rest.
    ///
    /// Only convolutions and dense layers may have a norm, the input and dropout have no
    /// activation, and there is at least one output.
    pub fn new(nodes: Vec<Node>, outputs: Vec<Output>) -> Result<Self, Error> {
        validate::nodes(&nodes)?;
        validate::outputs(&nodes, &outputs)?;
        Ok(Self { nodes, outputs })
    }

    /// The nodes in running order; the first is the input.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The outputs, in the order that backends return them.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// The number of classes, which every head shares.
    pub fn classes(&self) -> usize {
        self.outputs[0].head.classes
    }

    /// Every node's shape for pictures of size `input`. Fails if two shapes do not fit each
    /// other, an output does not fit its head, or a [limit](limits) is passed.
    pub fn shapes(&self, input: ImageSize) -> Result<Vec<Shape>, Error> {
        let mut shapes = vec![Shape::of_input(input)?];
        let mut values = 0;
        let mut stored = 0_usize;
        for (id, node) in self.nodes.iter().enumerate().skip(1) {
            let inputs: Vec<Shape> = node.inputs.iter().map(|&from| shapes[from]).collect();
            shapes.push(node.shape(&inputs)?);
            values += shapes[id].values() as u64;
            for parameter in node.parameters(id, inputs[0], shapes[id]) {
                stored = stored.saturating_add(parameter.values());
            }
        }
        within("the number of parameters", stored, limits::PARAMETERS)?;
        if values > limits::GRAPH_VALUES {
            let what = "the number of values computed for one picture";
            return Err(Error::TooLarge { what, found: values, limit: limits::GRAPH_VALUES });
        }
        for Output { node, head } in &self.outputs {
            let shape = shapes[*node];
            let expected = match head.layout {
                Layout::Anchored { .. } | Layout::AnchorFree { .. } => {
                    Shape { channels: head.channels(), ..shape }
                }
                Layout::Cellwise { .. } => Shape::new(head.channels(), 1, 1),
            };
            if shape != expected {
                let classes = head.classes;
                let problem = format!("gives {shape}, but {classes} classes need {expected}");
                return Err(Error::layer(&self.nodes[*node].name, problem));
            }
        }
        Ok(shapes)
    }

    /// Every stored tensor, in the order of the nodes and then of [`Role`](crate::Role).
    pub fn parameters(&self, input: ImageSize) -> Result<Vec<Parameter>, Error> {
        let shapes = self.shapes(input)?;
        let nodes = self.nodes.iter().enumerate().skip(1);
        let lists = nodes.map(|(id, node)| node.parameters(id, shapes[node.inputs[0]], shapes[id]));
        Ok(lists.flatten().collect())
    }

    /// How many numbers training changes: all but batch norm's running statistics.
    pub fn parameter_count(&self, input: ImageSize) -> Result<usize, Error> {
        let parameters = self.parameters(input)?;
        Ok(parameters.iter().filter(|p| p.role.is_learned()).map(Parameter::values).sum())
    }

    /// Each node's floating-point operations for one picture: two for each multiply-add with a
    /// weight, and none for anything else.
    pub fn flops(&self, input: ImageSize) -> Result<Vec<u64>, Error> {
        let shapes = self.shapes(input)?;
        let of_node = |(node, shape): (&Node, &Shape)| {
            let fan_in = node.inputs.first().map_or(0, |&from| node.op.fan_in(shapes[from]));
            2 * fan_in as u64 * shape.values() as u64
        };
        Ok(self.nodes.iter().zip(&shapes).map(of_node).collect())
    }

    /// Each output's head with its grid.
    pub fn levels(&self, input: ImageSize) -> Result<Vec<Level>, Error> {
        let shapes = self.shapes(input)?;
        let level = |Output { node, head }: &Output| Level {
            head: head.clone(),
            grid: head.grid(input, shapes[*node].rows, shapes[*node].cols),
        };
        Ok(self.outputs.iter().map(level).collect())
    }

    /// The pixels between cells of the coarsest layer. Input sides are multiples of it.
    pub fn stride(&self) -> u32 {
        // A YOLOv1 head flattens its map by rearranging and concatenating, which is no coarser
        // grid. So those ops are left out: a real change of stride shows in the next layer too.
        let computes = |node: &Node| !matches!(node.op, Op::Rearrange { .. } | Op::Concat);
        let strides = self.nodes.iter().zip(self.strides()).filter(|(node, _)| computes(node));
        strides.flat_map(|(_, stride)| stride).max().unwrap_or(1)
    }

    /// Whether any head gives several boxes for one object, which suppression must thin out.
    pub fn needs_nms(&self) -> bool {
        self.outputs.iter().any(|output| output.head.needs_nms())
    }

    /// The input pixels between each node's cells, as `[y, x]`.
    pub(crate) fn strides(&self) -> Vec<[u32; 2]> {
        use Rearrangement::{Reorg, ReverseReorg, SpaceToDepth, Spread};
        let mut strides: Vec<[u32; 2]> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let from = node.inputs.first().map_or([1, 1], |&from| strides[from]);
            let coarser = |by: [usize; 2]| [0, 1].map(|i| from[i].saturating_mul(by[i] as u32));
            strides.push(match node.op {
                Op::Conv(conv) => coarser(conv.stride),
                Op::MaxPool(pool) => coarser(pool.stride),
                Op::Local { stride, .. }
                | Op::AveragePool { stride, .. }
                | Op::Rearrange { order: Reorg(stride) | SpaceToDepth(stride) } => {
                    coarser([stride; 2])
                }
                Op::Upsample { factor }
                | Op::Rearrange { order: ReverseReorg(factor) | Spread(factor) } => {
                    from.map(|stride| stride.div_ceil(factor as u32))
                }
                Op::Input { .. }
                | Op::Dense { .. }
                | Op::GlobalMean
                | Op::Concat
                | Op::Slice { .. }
                | Op::Shuffle { .. }
                | Op::Attention(_)
                | Op::Add
                | Op::Multiply
                | Op::Scale { .. }
                | Op::Dropout { .. } => from,
            });
        }
        strides
    }

    /// Whether it runs at one input size only, as YOLOv1's head and fully connected layers do.
    pub fn has_fixed_input(&self) -> bool {
        let reads_a_map = |node: &Node| {
            !matches!(self.nodes[node.inputs[0]].op, Op::GlobalMean | Op::Dense { .. })
        };
        let is_sized = |node: &&Node| matches!(node.op, Op::Dense { .. } | Op::Local { .. });
        let is_cellwise = |output: &Output| matches!(output.head.layout, Layout::Cellwise { .. });
        self.outputs.iter().any(is_cellwise) || self.nodes.iter().filter(is_sized).any(reads_a_map)
    }

    /// The layers that compute the values of `output`, in the order of its channels. They are
    /// several where it joins box and class branches, or the flattened maps of a YOLOv1 head.
    pub(crate) fn head_layers(&self, output: &Output) -> Vec<NodeId> {
        let Node { op, inputs, .. } = &self.nodes[output.node];
        let flattened_map = |&block: &NodeId| {
            let Node { op, inputs, .. } = &self.nodes[block];
            matches!(op, Op::Rearrange { order: Rearrangement::SpaceToDepth(_) }).then(|| inputs[0])
        };
        let layers = match output.head.layout {
            _ if *op != Op::Concat => None,
            Layout::Anchored { .. } => None,
            Layout::AnchorFree { .. } => Some(inputs.clone()),
            Layout::Cellwise { .. } => inputs.iter().map(flattened_map).collect(),
        };
        layers.unwrap_or_else(|| vec![output.node])
    }

    /// The last layers with weights on each way to an output, in running order.
    pub fn prediction_layers(&self) -> Vec<NodeId> {
        let mut is_reached = vec![false; self.nodes.len()];
        for output in &self.outputs {
            is_reached[output.node] = true;
        }
        let mut layers = Vec::new();
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if !is_reached[id] {
                continue;
            }
            if matches!(node.op, Op::Conv(_) | Op::Dense { .. } | Op::Local { .. }) {
                layers.push(id);
            } else {
                for &from in &node.inputs {
                    is_reached[from] = true;
                }
            }
        }
        layers.reverse();
        layers
    }

    /// For each node, whether it belongs to the backbone, which fine-tuning may freeze. Those
    /// are the nodes named `backbone.…`, or if there are none, all that lead to every output.
    pub fn backbone(&self) -> Vec<bool> {
        let named: Vec<bool> = self.nodes.iter().map(|n| n.name.starts_with("backbone.")).collect();
        if named.contains(&true) {
            return named;
        }
        let mut shared = vec![true; self.nodes.len()];
        for output in &self.outputs {
            let mut leads = vec![false; self.nodes.len()];
            for id in (0..=output.node).rev() {
                if leads[id] || id == output.node {
                    for &from in &self.nodes[id].inputs {
                        leads[from] = true;
                    }
                }
            }
            for (shared, leads) in shared.iter_mut().zip(leads) {
                *shared &= leads;
            }
        }
        shared
    }

    /// The graph for inference: no norms and no dropout. Nodes keep their names, not their ids.
    pub fn folded(&self) -> Self {
        let mut nodes = Vec::new();
        let mut ids = Vec::new();
        for node in &self.nodes {
            let inputs: Vec<NodeId> = node.inputs.iter().map(|&from| ids[from]).collect();
            if matches!(node.op, Op::Dropout { .. }) {
                ids.push(inputs[0]);
            } else {
                ids.push(nodes.len());
                nodes.push(Node { inputs, norm: None, ..node.clone() });
            }
        }
        let moved = |output: &Output| Output { node: ids[output.node], head: output.head.clone() };
        Self { nodes, outputs: self.outputs.iter().map(moved).collect() }
    }
}
