//! The rules that a graph obeys at any input size, and that sound weights obey.

use std::collections::HashSet;

use gridsight_encoding::{BoxCoding, Head, Layout};

use crate::error::within;
use crate::{Activation, Attention, Conv, Error, Model, Node, Op, Output, Pool, Role, limits};

/// Far above any trained weight, and low enough that folding a batch norm cannot overflow.
const LARGEST_WEIGHT: f32 = 1e15;

impl Model {
    /// Refuses weights that are finite but too large to have been learnt, as a flipped bit makes
    /// them. Running such a model fails by itself. Exports ask first, so as not to pass it on.
    pub fn check_magnitudes(&self) -> Result<(), Error> {
        for (name, role, tensor) in self.weights().iter() {
            // No early exit, so that the loop runs on vectors.
            let is_huge = tensor.fold(false, |any, value| any | (value.abs() > LARGEST_WEIGHT));
            if is_huge && role != Role::Variance {
                return Err(Error::CorruptTensor { name: name.into(), role });
            }
        }
        Ok(())
    }
}

pub(crate) fn nodes(nodes: &[Node]) -> Result<(), Error> {
    within("the number of layers", nodes.len(), limits::NODES)?;
    let mut names = HashSet::new();
    for (id, node) in nodes.iter().enumerate() {
        within("the length of a layer's name", node.name.len(), limits::NAME_BYTES)?;
        let problem = if !names.insert(&node.name) {
            Err("has the name of an earlier layer".into())
        } else if (id == 0) != matches!(node.op, Op::Input { .. }) {
            Err("the first layer, and only the first, must be the input".into())
        } else if node.inputs.iter().any(|&from| from >= id) {
            Err("reads a layer that does not come before it".into())
        } else {
            self::node(node)
        };
        problem.map_err(|problem| Error::layer(&node.name, problem))?;
    }
    Ok(())
}

/// Checks one node on its own.
pub(crate) fn node(node: &Node) -> Result<(), String> {
    op(&node.op)?;
    let (fewest, most) = node.op.arity();
    range("its number of inputs", node.inputs.len(), fewest, most)?;
    if let Some(norm) = node.norm {
        let takes_norm = matches!(node.op, Op::Conv(_) | Op::Dense { .. });
        require(takes_norm, "only convolutions and dense layers can have batch norm")?;
        require(is_positive(norm.epsilon), "batch norm's epsilon must be above 0")?;
    }
    let is_plain = matches!(node.op, Op::Input { .. } | Op::Dropout { .. });
    require(!is_plain || node.activation == Activation::Linear, "cannot have an activation")
}

fn op(op: &Op) -> Result<(), String> {
    let window = |what, value| range(what, value, 1, limits::WINDOW);
    let channels = |what, value| range(what, value, 1, limits::CHANNELS);
    match *op {
        Op::Input { mean, std } => require(
            mean.iter().all(|mean| mean.is_finite()) && std.into_iter().all(is_positive),
            "mean must be finite, and std above 0",
        ),
        Op::Conv(Conv { filters, size, stride, padding, dilation, groups }) => {
            channels("filters", filters)?;
            channels("groups", groups)?;
            window("size", size)?;
            window("stride", stride[0]).and(window("stride", stride[1]))?;
            window("dilation", dilation)?;
            range("padding", padding, 0, limits::WINDOW)?;
            require(filters.is_multiple_of(groups), "filters must be a multiple of groups")
        }
        Op::Local { filters, size, stride, padding } => {
            channels("filters", filters)?;
            window("size", size)?;
            window("stride", stride)?;
            range("padding", padding, 0, limits::WINDOW)
        }
        Op::Dense { outputs } => channels("outputs", outputs),
        Op::MaxPool(Pool { size, stride, pad_before, pad_after }) => {
            window("size", size)?;
            window("stride", stride[0]).and(window("stride", stride[1]))?;
            range("the padding of one side", pad_before.max(pad_after), 0, size - 1)
        }
        Op::AveragePool { size, stride } => window("size", size).and(window("stride", stride)),
        Op::Shuffle { groups } => channels("groups", groups),
        Op::Attention(Attention { heads, key_channels, value_channels, scale }) => {
            range("heads", heads, 1, limits::BRANCHES)?;
            channels("key_channels", key_channels)?;
            channels("value_channels", value_channels)?;
            require(scale.is_finite(), "the scale must be finite")
        }
        Op::Upsample { factor } => window("the factor", factor),
        Op::Slice { start, channels: count } => {
            range("start", start, 0, limits::CHANNELS).and(channels("channels", count))
        }
        Op::Scale { factor } => require(factor.is_finite(), "the factor must be finite"),
        Op::Rearrange { order } => window("stride", order.stride()),
        Op::Dropout { probability } => {
            require((0.0..1.0).contains(&probability), "probability must be from 0 to below 1")
        }
        Op::GlobalMean | Op::Concat | Op::Add | Op::Multiply => Ok(()),
    }
}

pub(crate) fn outputs(nodes: &[Node], outputs: &[Output]) -> Result<(), Error> {
    within("the number of heads", outputs.len(), limits::BRANCHES)?;
    let first = outputs.first().ok_or(Error::Network("has no detection head".into()))?;
    for output in outputs {
        let missing = || Error::Network("has a head on a layer that does not exist".into());
        let node = nodes.get(output.node).ok_or_else(missing)?;
        let agrees = output.head.classes == first.head.classes;
        (require(agrees, "its head has another class count than the first head"))
            .and(head(&output.head))
            .map_err(|problem| Error::layer(&node.name, problem))?;
    }
    Ok(())
}

fn head(head: &Head) -> Result<(), String> {
    range("classes", head.classes, 1, limits::CLASSES)?;
    range("the number of boxes in a cell", head.boxes_per_cell(), 1, limits::BRANCHES)?;
    let stride_of_head =
        |stride: u32| range("stride", stride as usize, 1, limits::INPUT_SIDE as usize);
    match (&head.layout, head.coding) {
        (
            Layout::Anchored { anchors },
            BoxCoding::Exponential { scale_xy } | BoxCoding::Squared { scale_xy },
        ) => {
            require(is_positive(scale_xy), "scale_xy must be above 0")?;
            let sizes = anchors.iter().all(|a| is_positive(a.width) && is_positive(a.height));
            require(sizes, "every anchor's width and height must be above 0")
        }
        (Layout::Cellwise { side, .. }, BoxCoding::Direct { .. }) => {
            range("side", *side, 1, limits::WINDOW)
        }
        (&Layout::AnchorFree { stride, .. }, BoxCoding::Offsets) => stride_of_head(stride),
        (&Layout::AnchorFree { stride, .. }, BoxCoding::Distances { bins }) => {
            stride_of_head(stride).and(range("bins", bins, 1, limits::BRANCHES))
        }
        (Layout::Anchored { .. }, _) => Err("anchors go with exponential or squared coding".into()),
        (Layout::AnchorFree { .. }, _) => {
            Err("an anchor-free layout goes with offsets or distances".into())
        }
        (Layout::Cellwise { .. }, _) => Err("a cellwise layout goes with direct coding".into()),
    }
}

fn is_positive(value: f32) -> bool {
    value.is_finite() && value > 0.0
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

fn range(what: &str, value: usize, least: usize, most: usize) -> Result<(), String> {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    Err(format!("{what} is {value}, outside the limit of {least} to {most}"))
}
