//! The primitive operations that every network is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Rearrangement, Shape, limits};

/// What a node computes from its inputs. Pairs are `[y, x]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Op {
    /// The RGB picture, as (byte/255 − `mean`) / `std`. It is the first node, and only the first.
    Input {
        /// Subtracted from each channel.
        mean: [f32; 3],
        /// Divides each channel.
        std: [f32; 3],
    },
    /// A convolution. `weight` is `[filters, inputs / groups, size, size]`, `bias` `[filters]`.
    Conv(Conv),
    /// A convolution with its own weights at each position. `weight` is
    /// `[rows, cols, filters, inputs, size, size]` and `bias` is `[filters, rows, cols]`.
    Local {
        /// Output channels.
        filters: usize,
        /// The kernel's side.
        size: usize,
        /// Pixels between windows.
        stride: usize,
        /// Zeros added on each side.
        padding: usize,
    },
    /// A fully connected layer over the input flattened as `[channel][row][col]`, which gives
    /// `[outputs, 1, 1]`. `weight` is `[outputs, inputs]` and `bias` is `[outputs]`.
    Dense {
        /// Output channels.
        outputs: usize,
    },
    /// The largest value in each window.
    MaxPool(Pool),
    /// The mean of each window, with no padding.
    AveragePool {
        /// The window's side.
        size: usize,
        /// Pixels between windows.
        stride: usize,
    },
    /// Each channel's mean, as `[channels, 1, 1]`.
    GlobalMean,
    /// Nearest-neighbour enlargement.
    Upsample {
        /// How many times each row and column is repeated.
        factor: usize,
    },
    /// The inputs' channels, in order.
    Concat,
    /// A run of the input's channels.
    Slice {
        /// The first channel kept.
        start: usize,
        /// How many are kept.
        channels: usize,
    },
    /// ShuffleNet's channel shuffle: channels in the order `[group][index]` become `[index][group]`.
    Shuffle {
        /// How many equal groups are interleaved.
        groups: usize,
    },
    /// Multi-head self-attention between all places of a map.
    Attention(Attention),
    /// The sum of two inputs of one shape.
    Add,
    /// The first input times the second, which has the same shape, or is `[channels, 1, 1]`, or
    /// is `[1, rows, cols]`.
    Multiply,
    /// The input times a constant.
    Scale {
        /// The constant.
        factor: f32,
    },
    /// The same values in other places.
    Rearrange {
        /// Which places.
        order: Rearrangement,
    },
    /// In training, zeroes random values and scales up the rest. Otherwise the identity.
    Dropout {
        /// The chance that a value is zeroed.
        probability: f32,
    },
}

impl Op {
    /// The `mean` of an input that is normalised as ImageNet's classifiers expect.
    pub const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
    /// The `std` of such an input.
    pub const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

    /// The fewest and the most inputs that it reads.
    pub(crate) fn arity(&self) -> (usize, usize) {
        match self {
            Self::Input { .. } => (0, 0),
            Self::Concat => (1, limits::BRANCHES),
            Self::Add | Self::Multiply => (2, 2),
            Self::Conv(_)
            | Self::Local { .. }
            | Self::Dense { .. }
            | Self::MaxPool(_)
            | Self::AveragePool { .. }
            | Self::Shuffle { .. }
            | Self::Attention(_)
            | Self::GlobalMean
            | Self::Upsample { .. }
            | Self::Slice { .. }
            | Self::Scale { .. }
            | Self::Rearrange { .. }
            | Self::Dropout { .. } => (1, 1),
        }
    }

    /// The shape of its `weight`, if it has one.
    pub(crate) fn weight_shape(&self, input: Shape, output: Shape) -> Option<Vec<usize>> {
        match *self {
            Self::Conv(Conv { filters, size, groups, .. }) => {
                Some(vec![filters, input.channels / groups, size, size])
            }
            Self::Local { filters, size, .. } => {
                Some(vec![output.rows, output.cols, filters, input.channels, size, size])
            }
            Self::Dense { outputs } => Some(vec![outputs, input.values()]),
            Self::Input { .. }
            | Self::MaxPool(_)
            | Self::AveragePool { .. }
            | Self::Shuffle { .. }
            | Self::Attention(_)
            | Self::GlobalMean
            | Self::Upsample { .. }
            | Self::Concat
            | Self::Slice { .. }
            | Self::Add
            | Self::Multiply
            | Self::Scale { .. }
            | Self::Rearrange { .. }
            | Self::Dropout { .. } => None,
        }
    }

    /// How many weights lead to each value that it gives; 0 if it has none.
    pub(crate) fn fan_in(&self, input: Shape) -> usize {
        // The leading axes say which value is computed.
        let leading = if matches!(self, Self::Local { .. }) { 3 } else { 1 };
        self.weight_shape(input, input).map_or(0, |shape| shape[leading..].iter().product())
    }
}

impl fmt::Display for Op {
    /// A few words for a table of layers, such as `conv 3×3/2`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let window = |size: usize, stride: [usize; 2]| match stride {
            [1, 1] => format!("{size}×{size}"),
            [y, x] if y == x => format!("{size}×{size}/{y}"),
            [y, x] => format!("{size}×{size}/{y},{x}"),
        };
        match *self {
            Self::Input { .. } => write!(f, "input"),
            Self::Conv(Conv { size, stride, dilation, groups, .. }) => {
                write!(f, "conv {}", window(size, stride))?;
                if dilation > 1 {
                    write!(f, " dilation {dilation}")?;
                }
                if groups > 1 {
                    write!(f, " groups {groups}")?;
                }
                Ok(())
            }
            Self::Local { size, stride, .. } => write!(f, "local {}", window(size, [stride; 2])),
            Self::Dense { .. } => write!(f, "dense"),
            Self::MaxPool(Pool { size, stride, .. }) => {
                write!(f, "max pool {}", window(size, stride))
            }
            Self::AveragePool { size, stride } => {
                write!(f, "average pool {}", window(size, [stride; 2]))
            }
            Self::Shuffle { groups } => write!(f, "shuffle {groups} groups"),
            Self::Attention(Attention { heads, .. }) => write!(f, "attention, {heads} heads"),
            Self::GlobalMean => write!(f, "global mean"),
            Self::Upsample { factor } => write!(f, "upsample ×{factor}"),
            Self::Concat => write!(f, "concat"),
            Self::Slice { start, channels } => write!(f, "slice {channels} from {start}"),
            Self::Add => write!(f, "add"),
            Self::Multiply => write!(f, "multiply"),
            Self::Scale { factor } => write!(f, "scale ×{factor}"),
            Self::Rearrange { order } => match order {
                Rearrangement::Reorg(stride) => write!(f, "reorg /{stride}"),
                Rearrangement::ReverseReorg(stride) => write!(f, "reorg ×{stride}"),
                Rearrangement::SpaceToDepth(stride) => write!(f, "space to depth /{stride}"),
                Rearrangement::Spread(stride) => write!(f, "spread ×{stride}"),
            },
            Self::Dropout { probability } => write!(f, "dropout {probability}"),
        }
    }
}

/// A convolution's geometry. Along each axis it gives
/// (in + 2·padding − dilation·(size − 1) − 1) / stride + 1 values, rounded down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conv {
    /// Output channels.
    pub filters: usize,
    /// The kernel's side.
    pub size: usize,
    /// Pixels between windows, as `[y, x]`.
    pub stride: [usize; 2],
    /// Zeros added on each side.
    pub padding: usize,
    /// Pixels between the kernel's taps.
    pub dilation: usize,
    /// Independent groups of channels; as many as there are channels makes it depthwise.
    pub groups: usize,
}

impl Conv {
    /// An ungrouped convolution, padded by half its `size`.
    pub fn new(filters: usize, size: usize, stride: usize) -> Self {
        Self { filters, size, stride: [stride; 2], padding: size / 2, dilation: 1, groups: 1 }
    }
}

/// The geometry of self-attention, which has no weights of its own.
///
/// The input's channels are `[head][query…, key…, value…]`, and the output's `[head][value…]`. At
/// each place, a head gives the mean of all places' values, weighted by the softmax of `scale` ×
/// this place's query · that place's key.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attention {
    /// How many heads attend independently.
    pub heads: usize,
    /// The channels of one head's query, and of its key.
    pub key_channels: usize,
    /// The channels of one head's value.
    pub value_channels: usize,
    /// Usually 1 / √`key_channels`.
    pub scale: f32,
}

impl Attention {
    /// The input channels of one head.
    pub fn head_channels(self) -> usize {
        2 * self.key_channels + self.value_channels
    }
}

/// A pooling window. Along each axis it gives (in + before + after − size) / stride + 1 values,
/// rounded down. Padding never wins, and each side's is less than `size`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// The window's side.
    pub size: usize,
    /// Pixels between windows, as `[y, x]`.
    pub stride: [usize; 2],
    /// Padding above and to the left.
    pub pad_before: usize,
    /// Padding below and to the right.
    pub pad_after: usize,
}

impl Pool {
    /// A window padded as Darknet does by default, so that it gives ⌈in / stride⌉ values.
    pub fn new(size: usize, stride: usize) -> Self {
        let pad_before = size.saturating_sub(1) / 2;
        Self { size, stride: [stride; 2], pad_before, pad_after: size / 2 }
    }
}
