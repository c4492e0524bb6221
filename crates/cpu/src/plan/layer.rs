//! The network as the planner sees it: layers that each make one tensor.

use std::ops::Range;

use gridsight_model::{Activation, Attention, NodeId, Rearrangement, Shape};

use crate::kernels::{Arithmetic, Format, Normalization, Reduction, Window, is_fusible};

/// The position of the layer that makes a tensor.
pub(super) type Tensor = usize;

pub(super) struct Network {
    /// In running order. A layer that was fused into a later one, or is not needed, is `None`.
    pub(super) slots: Vec<Option<Layer>>,
    pub(super) outputs: Vec<Tensor>,
}

impl Network {
    pub(super) fn layers(&self) -> impl DoubleEndedIterator<Item = (Tensor, &Layer)> {
        self.slots.iter().enumerate().filter_map(|(tensor, slot)| Some((tensor, slot.as_ref()?)))
    }

    /// The channels of each tensor; zero where there is no layer.
    pub(super) fn channels(&self) -> Vec<usize> {
        self.slots.iter().map(|slot| slot.as_ref().map_or(0, |it| it.shape.channels)).collect()
    }
}

/// `work` on `inputs`, plus `residual`, put through `final_activation`.
pub(super) struct Layer {
    /// The node that it is named after.
    pub(super) node: NodeId,
    pub(super) work: Work,
    pub(super) inputs: Vec<Tensor>,
    /// Only for work that [takes one](Work::takes_residual). A [`Method::Product`] upsamples one
    /// that is smaller than its result.
    pub(super) residual: Option<Tensor>,
    /// Linear, except after convolutions, bottlenecks and arithmetic.
    pub(super) final_activation: Activation,
    pub(super) shape: Shape,
}

impl Layer {
    pub(super) fn reads(&self) -> impl Iterator<Item = Tensor> {
        self.inputs.iter().copied().chain(self.residual)
    }
}

#[derive(Debug, Clone)]
pub(super) enum Work {
    Normalize(Normalization),
    /// `pooled` is a 2×2 maximum of the result.
    Convolve {
        filter: FilterSpec,
        method: Method,
        pooled: bool,
    },
    Bottleneck {
        expand: Option<FilterSpec>,
        depthwise: FilterSpec,
        project: Option<FilterSpec>,
    },
    Depthwise(FilterSpec),
    Local(FilterSpec),
    Pool(Reduction, Window),
    GlobalMean,
    Attention(Attention),
    /// By this factor.
    Upsample(usize),
    Concat,
    /// From this channel on.
    Slice(usize),
    /// Of this many groups.
    Shuffle(usize),
    /// The channels of two inputs, in turn.
    Interleave,
    Arithmetic(Arithmetic),
    Rearrange(Rearrangement),
}

/// How an ungrouped convolution is computed.
#[derive(Debug, Clone, Copy)]
pub(super) enum Method {
    /// From the picture's bytes, so the layer has no inputs.
    Stem(Normalization),
    /// As a matrix product, after im2col unless the window is one pixel.
    Product,
    /// From padded rows of integers, with no im2col.
    Direct,
    /// With this many outputs along a tile's side.
    Winograd(usize),
}

/// Some of a node's filters, whose weights have yet to be read.
#[derive(Debug, Clone)]
pub(super) struct FilterSpec {
    pub(super) node: NodeId,
    pub(super) window: Window,
    /// The channels that each filter reads, once its groups are merged.
    pub(super) inputs: usize,
    /// The node's input channels that a 1×1 filter is limited to, if it gives only a part of each
    /// sum. The part that starts at zero has the bias.
    pub(super) partial: Option<Range<usize>>,
    pub(super) filters: Range<usize>,
    /// How many of the node's groups the filters make up. They run as one, with zero weights
    /// between groups.
    pub(super) groups: usize,
    pub(super) activation: Activation,
    /// Whether its input channels are [alike enough](super::balance) to share one scale.
    pub(super) balanced: bool,
    pub(super) format: Format,
    /// A linear 1×1 filter that comes first, and is multiplied into this one's weights.
    pub(super) preceded_by: Option<Box<FilterSpec>>,
}

impl Work {
    /// Whether the kernel can add another tensor to its result before storing it.
    pub(super) fn takes_residual(&self) -> bool {
        match self {
            Self::Convolve { filter: last, pooled: false, .. }
            | Self::Bottleneck { project: Some(last), .. } => is_fusible(last.activation),
            _ => false,
        }
    }

    /// The format of each matrix product.
    pub(super) fn formats(&self) -> Vec<Format> {
        match self {
            Self::Convolve { filter, .. } | Self::Local(filter) => vec![filter.format],
            Self::Bottleneck { expand, project, .. } => {
                expand.iter().chain(project).map(|filter| filter.format).collect()
            }
            _ => Vec::new(),
        }
    }
}
