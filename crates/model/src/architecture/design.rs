//! An architecture as a TOML file describes it.

use gridsight_encoding::Layout;
use gridsight_geometry::{ImageSize, Overlap, ResizeMode, Size};
use serde::{Deserialize, Deserializer, de};

use super::backbone::{Backbone, Features};
use super::head::{HeadDesign, Task};
use super::layers::{self, Layer};
use super::neck::Neck;
use crate::{Builder, Error, Graph, Spec};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Design {
    #[serde(deserialize_with = "side_or_sides")]
    pub(super) size: ImageSize,
    pub(super) resize: ResizeMode,
    pub(super) mean: Option<[f32; 3]>,
    pub(super) std: Option<[f32; 3]>,
    pub(super) anchors: Option<Vec<Size>>,
    pub(super) backbone: Option<Backbone>,
    pub(super) neck: Option<Neck>,
    pub(super) head: Option<HeadDesign>,
    pub(super) layers: Vec<Layer>,
}

impl Default for Design {
    fn default() -> Self {
        Self {
            size: ImageSize::square(320),
            resize: ResizeMode::Letterbox,
            mean: None,
            std: None,
            anchors: None,
            backbone: None,
            neck: None,
            head: None,
            layers: Vec::new(),
        }
    }
}

impl Design {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        toml::from_str(text).map_err(|error| Error::Architecture(error.to_string().trim().into()))
    }

    pub(super) fn usual_classes(&self) -> usize {
        let is_cellwise = matches!(self.head, Some(HeadDesign::Cellwise(_)))
            || self.layers.iter().any(Layer::is_cellwise_head);
        if is_cellwise { 20 } else { super::official::CLASSES }
    }

    pub(super) fn spec(&self, classes: Vec<String>, input: ImageSize) -> Result<Spec, Error> {
        let graph = with_head_strides(&self.graph(Task { classes: classes.len(), input })?)?;
        graph.check_stride(input)?;
        let anchors = self.anchors.clone().unwrap_or_else(|| spread_anchors(&graph));
        let spec = Spec { graph, classes, input, resize: self.resize, overlap: Overlap::Iou };
        spec.reheaded(spec.classes.clone(), input, Some(&anchors))
    }

    fn graph(&self, task: Task) -> Result<Graph, Error> {
        let refuse = |why: &str| Err(Error::Architecture(why.into()));
        let (mean, std) = self.backbone.map_or(([0.0; 3], [1.0; 3]), Backbone::normalization);
        let mut net = Builder::normalized(self.mean.unwrap_or(mean), self.std.unwrap_or(std));
        let features =
            self.backbone.map_or_else(Features::new, |backbone| backbone.build(&mut net));
        if !self.layers.is_empty() {
            if self.neck.is_some() || self.head.is_some() {
                return refuse("give either `layers`, or a [neck] and a [head], not both");
            }
            layers::build(&mut net, &self.layers, &features, task)?;
            return net.finish();
        }
        let Some((&coarsest, &last)) = features.last_key_value() else {
            return refuse("an architecture needs a `backbone`, or a list of `layers`");
        };
        let head = self.head.clone().unwrap_or_default();
        let is_cellwise = matches!(head, HeadDesign::Cellwise(_));
        let levels = match &self.neck {
            Some(neck) => neck.build(&mut net, &features)?,
            None if is_cellwise => Features::from([(coarsest, last)]),
            None => Neck::default().build(&mut net, &features)?,
        };
        if is_cellwise && levels.len() > 1 {
            return refuse("a cellwise head needs a neck with one stride, such as strides = [32]");
        }
        for (stride, node) in levels {
            head.build(&mut net, &format!("head{stride}"), node, task)?;
        }
        net.finish()
    }
}

/// Gives each anchor-free head the stride of the map that it reads.
fn with_head_strides(graph: &Graph) -> Result<Graph, Error> {
    let strides = graph.strides();
    let mut outputs = graph.outputs().to_vec();
    for output in &mut outputs {
        if let Layout::AnchorFree { stride, .. } = &mut output.head.layout {
            // A design's layers have the same stride along both axes.
            *stride = strides[output.node][0];
        }
    }
    Graph::new(graph.nodes().into(), outputs)
}

/// Anchors for when there is no data to fit them to: on each grid they span an octave from a
/// few cells up, and are in turn square, tall and wide.
fn spread_anchors(graph: &Graph) -> Vec<Size> {
    let strides = graph.strides();
    let of_output = |output: &crate::Output| {
        let count = output.head.anchors().len();
        let [y, x] = strides[output.node];
        (0..count).map(move |index| {
            let cells = 2.5 * (index as f32 / count as f32).exp2();
            let stretch = [1.0, 0.75, 1.0 / 0.75][index % 3];
            Size::new((cells * stretch * x as f32).round(), (cells / stretch * y as f32).round())
        })
    };
    graph.outputs().iter().flat_map(of_output).collect()
}

/// `320` or `"320x256"`.
fn side_or_sides<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ImageSize, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.as_integer().unwrap_or_default().to_string(),
    };
    text.parse().map_err(de::Error::custom)
}
