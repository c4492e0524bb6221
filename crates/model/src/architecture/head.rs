//! The last layers, whose width follows from the number of classes.

use gridsight_encoding::{BoxCoding, ClassActivation, Head, Layout};
use gridsight_geometry::{ImageSize, Size};
use serde::Deserialize;

use crate::error::within;
use crate::{Activation, Builder, Conv, Error, NodeId, Op, Rearrangement, Shape, limits};

/// What a network is being built for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Task {
    pub(super) classes: usize,
    pub(super) input: ImageSize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum HeadDesign {
    Anchored(Anchored),
    AnchorFree(AnchorFree),
    Cellwise(Cellwise),
}

impl Default for HeadDesign {
    fn default() -> Self {
        Self::Anchored(Anchored::default())
    }
}

impl HeadDesign {
    /// Adds the head's layers after `node`, the last of them called `name`, and its output.
    pub(super) fn build(
        &self,
        net: &mut Builder,
        name: &str,
        node: NodeId,
        task: Task,
    ) -> Result<NodeId, Error> {
        match self {
            Self::Anchored(head) => head.build(net, name, node, task),
            Self::AnchorFree(head) => head.build(net, name, node, task),
            Self::Cellwise(head) => head.build(net, name, node, task),
        }
    }
}

/// A 1×1 convolution that predicts from anchors, as in YOLOv2 and later.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Anchored {
    anchors_per_cell: usize,
    coding: Coding,
    /// By default 2 with squared coding, and 1 with exponential.
    scale_xy: Option<f32>,
    class_activation: ClassActivation,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Coding {
    Exponential,
    Squared,
}

impl Default for Anchored {
    fn default() -> Self {
        let class_activation = ClassActivation::Sigmoid;
        Self { anchors_per_cell: 3, coding: Coding::Squared, scale_xy: None, class_activation }
    }
}

impl Anchored {
    pub(super) fn build(
        &self,
        net: &mut Builder,
        name: &str,
        node: NodeId,
        task: Task,
    ) -> Result<NodeId, Error> {
        within("anchors_per_cell", self.anchors_per_cell, limits::BRANCHES)?;
        let coding = match self.coding {
            Coding::Exponential => {
                BoxCoding::Exponential { scale_xy: self.scale_xy.unwrap_or(1.0) }
            }
            Coding::Squared => BoxCoding::Squared { scale_xy: self.scale_xy.unwrap_or(2.0) },
        };
        // Real anchors are dealt out once the graph is whole and its strides are known.
        let anchors = vec![Size::new(1.0, 1.0); self.anchors_per_cell];
        let head = Head {
            coding,
            class_activation: self.class_activation,
            ..Head::v3(anchors, task.classes)
        };
        let node = net.op(name, Op::Conv(Conv::new(head.channels(), 1, 1)), &[node]);
        net.output(node, head);
        Ok(node)
    }
}

/// A 1×1 convolution that predicts one box for each cell, as distances to its four edges.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AnchorFree {
    /// Outputs for each distance.
    bins: usize,
    objectness: bool,
}

impl Default for AnchorFree {
    fn default() -> Self {
        Self { bins: 16, objectness: true }
    }
}

impl AnchorFree {
    pub(super) fn build(
        &self,
        net: &mut Builder,
        name: &str,
        node: NodeId,
        task: Task,
    ) -> Result<NodeId, Error> {
        // The real stride is set once the graph is whole.
        let layout = Layout::AnchorFree {
            stride: 1,
            objectness: self.objectness,
            one_to_one: false,
            rounded: None,
        };
        let head = Head { layout, ..Head::distances(1, self.bins, task.classes) };
        let node = net.op(name, Op::Conv(Conv::new(head.channels(), 1, 1)), &[node]);
        net.output(node, head);
        Ok(node)
    }
}

/// YOLOv1's vector of cells.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cellwise {
    /// By default 7, or if `shared` the side of the map.
    side: Option<usize>,
    boxes: usize,
    /// Channels of a 1×1 convolution that comes first, to keep the dense layers small.
    bottleneck: Option<usize>,
    /// Widths of the layers before the last.
    hidden: Vec<usize>,
    /// Applied before the last layer.
    dropout: f32,
    /// Whether every cell is predicted from its own place in a square map, by the same
    /// weights, where the paper connects everything to everything.
    shared: bool,
}

impl Default for Cellwise {
    fn default() -> Self {
        Self {
            side: None,
            boxes: 2,
            bottleneck: None,
            hidden: Vec::new(),
            dropout: 0.0,
            shared: false,
        }
    }
}

impl Cellwise {
    pub(super) fn build(
        &self,
        net: &mut Builder,
        name: &str,
        mut node: NodeId,
        task: Task,
    ) -> Result<NodeId, Error> {
        let classes = task.classes;
        let side = self.side(net, name, node, task.input)?;
        let layer = |outputs| match self.shared {
            true => Op::Conv(Conv::new(outputs, 1, 1)),
            false => Op::Dense { outputs },
        };
        if let Some(filters) = self.bottleneck {
            node = net.conv(
                format!("{name}.bottleneck"),
                node,
                Conv::new(filters, 1, 1),
                Activation::Leaky,
            );
        }
        for (index, &outputs) in self.hidden.iter().enumerate() {
            node = net.activated(
                format!("{name}.hidden{index}"),
                layer(outputs),
                &[node],
                Activation::Leaky,
            );
        }
        if self.dropout != 0.0 {
            node = net.op(
                format!("{name}.dropout"),
                Op::Dropout { probability: self.dropout },
                &[node],
            );
        }
        let head = Head::v1(side, self.boxes, classes);
        let node = if self.shared {
            // Space-to-depth over the whole map lists it cell by cell, as each block must be.
            let by_cell = Op::Rearrange { order: Rearrangement::SpaceToDepth(side) };
            let blocks = [
                ("classes", classes),
                ("confidences", self.boxes),
                ("boxes", self.boxes.saturating_mul(4)),
            ];
            let blocks = blocks.map(|(block, width)| {
                let map = net.op(format!("{name}.{block}"), layer(width), &[node]);
                net.op(format!("{name}.{block}.cells"), by_cell, &[map])
            });
            net.op(name, Op::Concat, &blocks)
        } else {
            net.op(name, layer(head.channels()), &[node])
        };
        net.output(node, head);
        Ok(node)
    }

    /// The paper's S, for a head that reads `node`.
    fn side(
        &self,
        net: &Builder,
        name: &str,
        node: NodeId,
        input: ImageSize,
    ) -> Result<usize, Error> {
        if !self.shared {
            return Ok(self.side.unwrap_or(7));
        }
        let mut shapes = vec![Shape::of_input(input)?];
        for layer in &net.nodes()[1..=node] {
            let inputs: Vec<_> = layer.inputs.iter().map(|&from| shapes[from]).collect();
            shapes.push(layer.shape(&inputs)?);
        }
        let Shape { rows, cols, .. } = shapes[node];
        let side = self.side.unwrap_or(rows);
        if (rows, cols) != (side, side) {
            let problem = format!(
                "needs a square map of {side}×{side} cells, but an input of {input} gives {rows}×{cols}"
            );
            return Err(Error::layer(name, problem));
        }
        Ok(side)
    }
}
