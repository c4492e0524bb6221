//! How a file wants its pictures, which only its family says.

use std::fmt;

use gridsight_encoding::BoxCoding;
use gridsight_geometry::{Alignment, ResizeMode};
use gridsight_model::{Activation, Conv, Graph, Op, Role, Weights};
use ndarray::Axis;

use super::agreement::Boxes;
use super::heads::Found;
use crate::Error;

/// The byte that YOLOX and Ultralytics pad with.
const GREY: u8 = 114;

/// How a file takes its pictures. How they are fitted to its input is the model's `resize`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conventions {
    /// Whose conventions they are, unless options replaced them.
    pub family: Family,
    /// The order of the colours.
    pub colors: ColorOrder,
    /// The numbers.
    pub scale: PixelScale,
}

/// Whose conventions a file follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// gridsight's own export, whose metadata states them.
    Gridsight,
    /// YOLOX: BGR from 0 to 255, at the top left and padded with 114.
    Yolox,
    /// PicoDet: RGB by ImageNet's mean and deviation, stretched.
    PicoDet,
    /// YOLOv5, v8, v9, v10, 11 and 26: RGB from 0 to 1, centred and padded with 114.
    Ultralytics,
}

/// The order of the colours in a file's input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColorOrder {
    /// Red first.
    Rgb,
    /// Blue first, as OpenCV reads pictures.
    Bgr,
}

/// What a file's input holds for a byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelScale {
    /// The byte over 255.
    Unit,
    /// The byte itself.
    Byte,
    /// The byte over 255, less ImageNet's mean and over its standard deviation.
    ImageNet,
}

impl Family {
    /// The family of a file that gridsight did not write, by its heads and its activations.
    pub(super) fn of(graph: &Graph, first: &Found) -> Result<Self, Error> {
        let has = |activation| graph.nodes().iter().any(|node| node.activation == activation);
        Ok(match first.head.coding {
            BoxCoding::Offsets => Self::Yolox,
            BoxCoding::Distances { bins: 2.. } if has(Activation::HardSwish) => Self::PicoDet,
            _ if first.boxes == Boxes::Decoded || has(Activation::Swish) => Self::Ultralytics,
            _ => {
                let why = "it leaves its boxes undecoded, and is of no family whose way is known";
                return Err(Error::Unsupported(why.into()));
            }
        })
    }

    pub(super) fn colors(self) -> ColorOrder {
        match self {
            Self::Yolox => ColorOrder::Bgr,
            Self::Gridsight | Self::PicoDet | Self::Ultralytics => ColorOrder::Rgb,
        }
    }

    /// The scale for a file whose network starts with `graph`'s input.
    pub(super) fn scale(self, graph: &Graph) -> PixelScale {
        // A file that divides its input by tens or hundreds expects bytes, whatever its family.
        let divides = matches!(graph.nodes()[0].op, Op::Input { std, .. } if std[0] > 10.0);
        match self {
            Self::Gridsight => PixelScale::Unit,
            _ if divides => PixelScale::Byte,
            Self::Yolox => PixelScale::Byte,
            Self::PicoDet => PixelScale::ImageNet,
            Self::Ultralytics => PixelScale::Unit,
        }
    }

    pub(super) fn resize(self) -> ResizeMode {
        match self {
            Self::Gridsight => ResizeMode::Letterbox,
            Self::Yolox => ResizeMode::Padded { value: GREY, alignment: Alignment::TopLeft },
            Self::PicoDet => ResizeMode::Stretch,
            Self::Ultralytics => ResizeMode::Padded { value: GREY, alignment: Alignment::Center },
        }
    }
}

/// Makes `graph`, which takes the file's input, take RGB bytes as every model does. The scale goes
/// into its input layer and the colour order into its first weights, so neither costs any time.
pub(super) fn absorb(
    graph: Graph,
    weights: &mut Weights,
    colors: ColorOrder,
    scale: PixelScale,
) -> Result<Graph, Error> {
    let (mut outer_mean, mut outer_std) = match scale {
        PixelScale::Unit => ([0.0; 3], [1.0; 3]),
        PixelScale::Byte => ([0.0; 3], [1.0 / 255.0; 3]),
        PixelScale::ImageNet => (Op::IMAGENET_MEAN, Op::IMAGENET_STD),
    };
    let mut nodes = graph.nodes().to_vec();
    if let Op::Input { mut mean, mut std } = nodes[0].op {
        if colors == ColorOrder::Bgr {
            mean.reverse();
            std.reverse();
        }
        for channel in 0..3 {
            outer_mean[channel] += outer_std[channel] * mean[channel];
            outer_std[channel] *= std[channel];
        }
    }
    nodes[0].op = Op::Input { mean: outer_mean, std: outer_std };
    if colors == ColorOrder::Bgr {
        for node in nodes.iter().filter(|node| node.inputs.contains(&0)) {
            let (Op::Conv(Conv { groups: 1, .. }), Some(mut weight)) =
                (node.op, weights.remove(&node.name, Role::Weight))
            else {
                let why = "it can take BGR only if it starts with a plain convolution";
                return Err(Error::Unsupported(why.into()));
            };
            weight.invert_axis(Axis(1));
            weights.insert(&node.name, Role::Weight, weight);
        }
    }
    Ok(Graph::new(nodes, graph.outputs().into())?)
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gridsight => "gridsight",
            Self::Yolox => "YOLOX",
            Self::PicoDet => "PicoDet",
            Self::Ultralytics => "Ultralytics",
        })
    }
}
