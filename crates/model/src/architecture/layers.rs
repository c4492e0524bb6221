//! An architecture written out layer by layer.

use std::collections::HashMap;

use serde::Deserialize;

use super::backbone::Features;
use super::head::{AnchorFree, Anchored, Cellwise, Task};
use crate::error::within;
use crate::{
    Activation, Builder, Conv, Error, Node, NodeId, Norm, Op, Pool, Rearrangement, limits,
};

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Layer {
    /// By default `layerN`, counted from 0.
    name: Option<String>,
    /// By default the layer before.
    from: Option<Sources>,
    /// By default leaky for `conv` and `dense`, and else linear.
    activation: Option<Activation>,
    /// Takes every other key, and refuses those that it does not know.
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "`from` must be a layer's name, or a list of names")]
enum Sources {
    One(String),
    Many(Vec<String>),
}

// Variants without keys have braces, since serde lets a unit variant ignore unknown keys.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Kind {
    Conv {
        filters: usize,
        size: Option<usize>,
        stride: Option<usize>,
        groups: Option<usize>,
        dilation: Option<usize>,
        norm: Option<bool>,
    },
    Dense {
        outputs: usize,
        norm: Option<bool>,
    },
    MaxPool {
        size: usize,
        stride: Option<usize>,
    },
    GlobalMean {},
    Upsample {
        factor: Option<usize>,
    },
    Reorg {
        stride: Option<usize>,
    },
    SpaceToDepth {
        stride: Option<usize>,
    },
    Slice {
        start: usize,
        channels: usize,
    },
    Concat {},
    Add {},
    Multiply {},
    Dropout {
        probability: f32,
    },
    AnchoredHead(Anchored),
    AnchorFreeHead(AnchorFree),
    CellwiseHead(Cellwise),
}

impl Layer {
    pub(super) fn is_cellwise_head(&self) -> bool {
        matches!(self.kind, Kind::CellwiseHead(_))
    }

    fn build(
        &self,
        net: &mut Builder,
        name: &str,
        inputs: Vec<NodeId>,
        task: Task,
    ) -> Result<NodeId, Error> {
        let head_input = || match (&inputs[..], self.activation) {
            (&[input], None) => Ok(input),
            _ => Err(Error::layer(name, "a head reads one layer, and has no activation")),
        };
        let rearrange = |order| (Op::Rearrange { order }, None);
        // The second part says, for a layer with weights, whether it has batch norm.
        let (op, is_normed) = match self.kind {
            Kind::Conv { filters, size, stride, groups, dilation, norm } => {
                let conv = Conv::new(filters, size.unwrap_or(3), stride.unwrap_or(1));
                let groups = groups.unwrap_or(1);
                let dilation = dilation.unwrap_or(1);
                let padding = conv.padding.saturating_mul(dilation);
                (Op::Conv(Conv { groups, dilation, padding, ..conv }), norm.or(Some(true)))
            }
            Kind::Dense { outputs, norm } => (Op::Dense { outputs }, norm.or(Some(false))),
            Kind::MaxPool { size, stride } => {
                (Op::MaxPool(Pool::new(size, stride.unwrap_or(size))), None)
            }
            Kind::GlobalMean {} => (Op::GlobalMean, None),
            Kind::Upsample { factor } => (Op::Upsample { factor: factor.unwrap_or(2) }, None),
            Kind::Reorg { stride } => rearrange(Rearrangement::Reorg(stride.unwrap_or(2))),
            Kind::SpaceToDepth { stride } => {
                rearrange(Rearrangement::SpaceToDepth(stride.unwrap_or(2)))
            }
            Kind::Slice { start, channels } => (Op::Slice { start, channels }, None),
            Kind::Concat {} => (Op::Concat, None),
            Kind::Add {} => (Op::Add, None),
            Kind::Multiply {} => (Op::Multiply, None),
            Kind::Dropout { probability } => (Op::Dropout { probability }, None),
            Kind::AnchoredHead(ref head) => return head.build(net, name, head_input()?, task),
            Kind::AnchorFreeHead(ref head) => return head.build(net, name, head_input()?, task),
            Kind::CellwiseHead(ref head) => return head.build(net, name, head_input()?, task),
        };
        let usual = if is_normed.is_some() { Activation::Leaky } else { Activation::Linear };
        let norm = (is_normed == Some(true)).then(Norm::default);
        let activation = self.activation.unwrap_or(usual);
        Ok(net.push(Node { name: name.into(), op, inputs, norm, activation }))
    }
}

/// Adds `layers`, which may read `input` and, of a backbone, `stride8` and so on.
pub(super) fn build(
    net: &mut Builder,
    layers: &[Layer],
    features: &Features,
    task: Task,
) -> Result<(), Error> {
    within("the number of layers", layers.len(), limits::NODES)?;
    let mut known: HashMap<String, NodeId> =
        features.iter().map(|(stride, &node)| (format!("stride{stride}"), node)).collect();
    known.insert("input".into(), Builder::INPUT);
    let mut last = net.nodes().len() - 1;
    for (index, layer) in layers.iter().enumerate() {
        let name = layer.name.clone().unwrap_or_else(|| format!("layer{index}"));
        let find = |from: &String| {
            let unknown = || Error::layer(&name, format!("no earlier layer is called {from:?}"));
            known.get(from).copied().ok_or_else(unknown)
        };
        let inputs = match &layer.from {
            None => vec![last],
            Some(Sources::One(from)) => vec![find(from)?],
            Some(Sources::Many(from)) => from.iter().map(find).collect::<Result<_, _>>()?,
        };
        let node = layer.build(net, &name, inputs, task)?;
        // Nothing is built on predictions: what follows a head goes on from the head's own input.
        last = match layer.kind {
            Kind::AnchoredHead(_) | Kind::AnchorFreeHead(_) => net.nodes()[node].inputs[0],
            _ => node,
        };
        known.insert(name, node);
    }
    Ok(())
}
