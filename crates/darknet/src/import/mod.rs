//! From a cfg's sections to a graph. Darknet's quirks become plain ops here.

mod heads;
mod layers;
mod merges;

use gridsight_geometry::{ImageSize, Overlap, ResizeMode};
use gridsight_model::{
    Activation, Builder, Conv, Graph, Node, NodeId, Op, Output, Role, Shape, Spec, Weights, limits,
};
use ndarray::ArrayD;

use crate::cfg::{self, Section};
use crate::weights::Stored;
use crate::{Error, Network};

/// Reads the text of a cfg. The classes are named by their numbers.
pub fn parse_cfg(text: &str) -> Result<Network, Error> {
    let sections = cfg::sections(text)?;
    let empty = || Error::Cfg { line: 1, problem: "expected [net], found nothing".into() };
    let (net, layers) = sections.split_first().ok_or_else(empty)?;
    if !matches!(net.kind.as_str(), "net" | "network") {
        return Err(net.error("comes before [net]"));
    }
    let mut importer = Importer::new(net)?;
    for section in layers {
        let node = importer.section(section)?;
        importer.layers.push(node);
    }
    let Importer { nodes, outputs, input, overlap, stored, constants, .. } = importer;
    if outputs.is_empty() {
        let last = layers.last().unwrap_or(net);
        return Err(last.error("ends a cfg with no [yolo], [region] or [detection] section"));
    }
    let graph = Graph::new(nodes, outputs)?;
    let classes = gridsight_model::numbered_classes(graph.classes());
    let resize = if net.flag("letter_box")? { ResizeMode::Letterbox } else { ResizeMode::Stretch };
    let spec = Spec { graph, classes, input, resize, overlap };
    spec.validate()?;
    Ok(Network { spec, stored, constants })
}

struct Importer {
    input: ImageSize,
    nodes: Vec<Node>,
    shapes: Vec<Shape>,
    outputs: Vec<Output>,
    overlap: Overlap,
    /// The picture as the first section sees it.
    picture: NodeId,
    /// The node that holds each section's values; `None` for a head.
    layers: Vec<Option<NodeId>>,
    /// Nodes whose logistic was moved into their head.
    without_logistic: Vec<NodeId>,
    stored: Vec<Stored>,
    /// Tensors of the nodes that stand for a quirk, which no weights file holds.
    constants: Vec<(NodeId, Role, Constant)>,
}

/// A tensor that is made only when weights are read, so that a cfg alone takes little memory.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Constant {
    Zeros,
    Ones,
    /// What red, green and blue add to grey.
    Luma,
}

impl Constant {
    pub(crate) fn insert(self, weights: &mut Weights, node: &str, role: Role, shape: &[usize]) {
        let value = |at: ndarray::IxDyn| match self {
            Self::Zeros => 0.0,
            Self::Ones => 1.0,
            Self::Luma => [0.299, 0.587, 0.114][at[1]],
        };
        weights.insert(node, role, ArrayD::from_shape_fn(shape, value));
    }
}

impl Importer {
    fn new(net: &Section) -> Result<Self, Error> {
        let input = ImageSize::new(net.count("width", 0)? as u32, net.count("height", 0)? as u32);
        let shape = Shape::of_input(input)
            .map_err(|error| net.error(format!("width and height: {error}")))?;
        let mut importer = Self {
            input,
            nodes: Builder::new().nodes().into(),
            shapes: vec![shape],
            outputs: Vec::new(),
            overlap: Overlap::Iou,
            picture: Builder::INPUT,
            layers: Vec::new(),
            without_logistic: Vec::new(),
            stored: Vec::new(),
            constants: Vec::new(),
        };
        match net.count("channels", 0)? {
            3 => {}
            1 => {
                let grey = importer.part(net, Op::Conv(Conv::new(1, 1, 1)), &[Builder::INPUT])?;
                importer.nodes[grey].name = "grey".into();
                importer.constants =
                    vec![(grey, Role::Weight, Constant::Luma), (grey, Role::Bias, Constant::Zeros)];
                importer.picture = grey;
            }
            other => {
                return Err(
                    net.error_at("channels", format!("channels must be 3 or 1, not {other}"))
                );
            }
        }
        Ok(importer)
    }

    /// Adds a section's nodes, and gives the one that holds its values.
    fn section(&mut self, section: &Section) -> Result<Option<NodeId>, Error> {
        section.refuse_switches(&["dontload", "dontloadscales", "numload"])?;
        let node = match section.kind.as_str() {
            "convolutional" | "conv" => self.convolutional(section),
            "connected" | "conn" => self.connected(section),
            "local" => self.local(section),
            "batchnorm" => self.batchnorm(section),
            "maxpool" | "max" => self.maxpool(section),
            "avgpool" | "avg" => self.layer(section, Op::GlobalMean, Activation::Linear),
            "upsample" => self.upsample(section),
            "reorg" | "reorg3d" => self.reorg(section),
            "dropout" => {
                let probability = section.real("probability", 0.5)?;
                self.layer(section, Op::Dropout { probability }, Activation::Linear)
            }
            "activation" => {
                let activation = section.activation(Activation::Linear)?;
                self.layer(section, Op::Scale { factor: 1.0 }, activation)
            }
            "route" => self.route(section),
            "shortcut" => self.shortcut(section),
            "scale_channels" | "sam" => self.product(section),
            "yolo" => return self.yolo(section).map(|()| None),
            "region" => return self.region(section).map(|()| None),
            "detection" => return self.detection(section).map(|()| None),
            _ => Err(section.error("is not supported")),
        };
        node.map(Some)
    }

    /// The section's main node, which reads the previous section.
    fn layer(
        &mut self,
        section: &Section,
        op: Op,
        activation: Activation,
    ) -> Result<NodeId, Error> {
        let previous = self.previous(section)?;
        let node = self.part(section, op, &[previous])?;
        Ok(self.finish(node, activation))
    }

    /// Adds one of the nodes that a section is made of.
    fn part(&mut self, section: &Section, op: Op, inputs: &[NodeId]) -> Result<NodeId, Error> {
        let id = self.nodes.len();
        if id == limits::NODES {
            return Err(section.error(format!("is over the limit of {} layers", limits::NODES)));
        }
        let name = format!("layer{}.part{id}", self.layers.len());
        let node =
            Node { name, op, inputs: inputs.into(), norm: None, activation: Activation::Linear };
        let shapes: Vec<Shape> = inputs.iter().map(|&from| self.shapes[from]).collect();
        self.shapes.push(node.shape(&shapes).map_err(|error| match error {
            gridsight_model::Error::Layer { problem, .. } => section.error(problem),
            other => section.error(other),
        })?);
        self.nodes.push(node);
        Ok(id)
    }

    /// Gives the last of a section's nodes the section's name and activation.
    fn finish(&mut self, node: NodeId, activation: Activation) -> NodeId {
        self.nodes[node].name = format!("layer{}", self.layers.len());
        self.nodes[node].activation = activation;
        node
    }

    fn previous(&mut self, section: &Section) -> Result<NodeId, Error> {
        if self.layers.is_empty() { Ok(self.picture) } else { self.refer(section, "", -1) }
    }

    /// The sections that `key` lists.
    fn sources(&mut self, section: &Section, key: &str) -> Result<Vec<NodeId>, Error> {
        let listed =
            section.integers(key)?.ok_or_else(|| section.error(format!("has no {key}")))?;
        if listed.len() > limits::BRANCHES {
            let limit = limits::BRANCHES;
            return Err(section.error_at(key, format!("is over the limit of {limit} sources")));
        }
        listed.into_iter().map(|reference| self.refer(section, key, reference)).collect()
    }

    /// The values of an earlier section, which a negative `reference` counts back to.
    fn refer(&mut self, section: &Section, key: &str, reference: i32) -> Result<NodeId, Error> {
        let here = self.layers.len() as i64;
        let index = i64::from(reference) + if reference < 0 { here } else { 0 };
        let refuse = |why| Err(section.error_at(key, format!("reads layer {index}, {why}")));
        match usize::try_from(index).ok().and_then(|index| self.layers.get(index).copied()) {
            None => refuse(format!("which does not come before layer {here}")),
            Some(None) => refuse("a head, which is not supported".into()),
            Some(Some(node)) if self.without_logistic.contains(&node) => {
                let logistic = self.part(section, Op::Scale { factor: 1.0 }, &[node])?;
                self.nodes[logistic].activation = Activation::Logistic;
                Ok(logistic)
            }
            Some(Some(node)) => Ok(node),
        }
    }

    /// `node` times `factor`, which takes no node if that is 1.
    fn scaled(&mut self, section: &Section, node: NodeId, factor: f32) -> Result<NodeId, Error> {
        if factor == 1.0 { Ok(node) } else { self.part(section, Op::Scale { factor }, &[node]) }
    }
}
