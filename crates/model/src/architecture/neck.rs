//! The layers that mix a backbone's feature maps before the heads read them.

use serde::Deserialize;

use super::backbone::{Features, depthwise};
use crate::error::within;
use crate::{Activation, Builder, Conv, Error, NodeId, Op, Pool, Rearrangement, limits};

/// A feature pyramid, from the backbone's coarsest map down to the finest that has a head.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Neck {
    /// The strides that have a head.
    strides: Vec<usize>,
    /// Channels at the finest of them.
    width: usize,
    /// How many times as wide each coarser level is.
    growth: f32,
    /// 3×3 convolutions after each merge.
    depth: usize,
    /// Whether each of those is a depthwise convolution and a 1×1.
    separable: bool,
    activation: Activation,
    merge: Merge,
    /// Whether the coarsest map is joined with its maxima over 5, 9 and 13 cells.
    spp: bool,
    /// Whether the coarsest map is joined with a reorg of the next finer one.
    passthrough: bool,
    /// Whether a second path leads back from fine to coarse.
    bottom_up: bool,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Merge {
    Sum,
    Concat,
}

impl Default for Neck {
    fn default() -> Self {
        Self {
            strides: vec![8, 16, 32],
            width: 64,
            growth: 1.0,
            depth: 1,
            separable: false,
            activation: Activation::Relu,
            merge: Merge::Sum,
            spp: false,
            passthrough: false,
            bottom_up: false,
        }
    }
}

/// One step of the pyramid.
#[derive(Clone, Copy)]
struct Level {
    stride: usize,
    width: usize,
    node: NodeId,
}

impl Neck {
    /// Adds the neck, and gives the node for each of its `strides`.
    pub(super) fn build(&self, net: &mut Builder, features: &Features) -> Result<Features, Error> {
        within("the neck's depth", self.depth, limits::BRANCHES)?;
        let are_known = self.strides.iter().all(|stride| features.contains_key(stride));
        let (Some(&finest), true) = (self.strides.iter().min(), are_known) else {
            let known: Vec<_> = features.keys().collect();
            return Err(Error::Architecture(format!(
                "the neck's strides must be some of {known:?}"
            )));
        };
        let level = |(step, (&stride, &node))| {
            let width = (self.width as f32 * self.growth.powi(step)).round() as usize;
            Level { stride, width, node }
        };
        let mut levels: Vec<Level> = (0..).zip(features.range(finest..)).map(level).collect();

        let top = levels.len() - 1;
        levels[top].node = self.top(net, levels[top], features);
        for index in (0..top).rev() {
            let Level { stride, width, node } = levels[index];
            let coarser = levels[index + 1];
            let name = format!("neck.down{stride}");
            let mut above = coarser.node;
            if coarser.width != width {
                above = self.pointwise(net, format!("{name}.narrow"), above, width);
            }
            let above = net.op(format!("{name}.upsample"), Op::Upsample { factor: 2 }, &[above]);
            let lateral = self.pointwise(net, format!("{name}.lateral"), node, width);
            levels[index].node = self.merged(net, &name, [lateral, above], width);
        }
        levels.retain(|level| self.strides.iter().any(|&stride| stride >= level.stride));
        if self.bottom_up {
            self.add_bottom_up_path(net, &mut levels);
        }
        levels.retain(|level| self.strides.contains(&level.stride));
        Ok(levels.into_iter().map(|level| (level.stride, level.node)).collect())
    }

    fn add_bottom_up_path(&self, net: &mut Builder, levels: &mut [Level]) {
        for index in 1..levels.len() {
            let Level { stride, width, node } = levels[index];
            let name = format!("neck.up{stride}");
            let finer = levels[index - 1].node;
            let below =
                net.conv(format!("{name}.halve"), finer, Conv::new(width, 3, 2), self.activation);
            levels[index].node = self.merged(net, &name, [below, node], width);
        }
    }

    /// The coarsest level, where the top-down path starts.
    fn top(
        &self,
        net: &mut Builder,
        Level { stride, width, node }: Level,
        features: &Features,
    ) -> NodeId {
        let name = format!("neck.down{stride}");
        let mut node = self.pointwise(net, format!("{name}.lateral"), node, width);
        let mut joined = vec![node];
        if self.spp {
            for size in [5, 9, 13] {
                let pool = Op::MaxPool(Pool::new(size, 1));
                joined.push(net.op(format!("{name}.pool{size}"), pool, &[node]));
            }
        }
        if self.passthrough
            && let Some(&finer) = features.get(&(stride / 2))
        {
            // Reorg quadruples the channels, and needs a multiple of four to start from.
            let narrow =
                self.pointwise(net, format!("{name}.finer"), finer, width.div_ceil(16) * 4);
            let reorg = Op::Rearrange { order: Rearrangement::Reorg(2) };
            joined.push(net.op(format!("{name}.reorg"), reorg, &[narrow]));
        }
        if joined.len() > 1 {
            node = self.joined(net, &name, &joined, width);
        }
        self.refined(net, &name, node, width)
    }

    fn merged(&self, net: &mut Builder, name: &str, inputs: [NodeId; 2], width: usize) -> NodeId {
        let node = match self.merge {
            Merge::Sum => net.op(format!("{name}.sum"), Op::Add, &inputs),
            Merge::Concat => self.joined(net, name, &inputs, width),
        };
        self.refined(net, name, node, width)
    }

    fn joined(&self, net: &mut Builder, name: &str, inputs: &[NodeId], width: usize) -> NodeId {
        let node = net.op(format!("{name}.concat"), Op::Concat, inputs);
        self.pointwise(net, format!("{name}.mix"), node, width)
    }

    fn refined(&self, net: &mut Builder, name: &str, node: NodeId, width: usize) -> NodeId {
        (0..self.depth).fold(node, |node, index| {
            let name = format!("{name}.{index}");
            if !self.separable {
                return net.conv(name, node, Conv::new(width, 3, 1), self.activation);
            }
            let node = net.conv(
                format!("{name}.depthwise"),
                node,
                depthwise(width, 3, 1),
                self.activation,
            );
            self.pointwise(net, name, node, width)
        })
    }

    fn pointwise(&self, net: &mut Builder, name: String, node: NodeId, width: usize) -> NodeId {
        net.conv(name, node, Conv::new(width, 1, 1), self.activation)
    }
}
