//! The network as the planner sees it: layers that each make one tensor.

use std::ops::Range;

use gridsight_model::{Activation, NodeId, Rearrangement, Shape};

use crate::kernels::{Arithmetic, Format, Pixels, Window};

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
}

/// `work` on `inputs`, plus `residual`, put through `then`.
pub(super) struct Layer {
    /// The node that it is named after.
    pub(super) node: NodeId,
    pub(super) work: Work,
    pub(super) inputs: Vec<Tensor>,
    /// Only for work that [takes one](Work::takes_residual).
    pub(super) residual: Option<Tensor>,
    /// Linear but for convolutions, bottlenecks and arithmetic.
    pub(super) then: Activation,
    pub(super) shape: Shape,
}

impl Layer {
    pub(super) fn reads(&self) -> impl Iterator<Item = Tensor> {
        self.inputs.iter().copied().chain(self.residual)
    }
}

#[derive(Debug, Clone)]
pub(super) enum Work {
    Normalize(Pixels),
    /// `pooled` is a 2×2 maximum of the result.
    Convolve {
        filter: Weighted,
        method: Method,
        pooled: bool,
    },
    Bottleneck {
        expand: Option<Weighted>,
        depthwise: Weighted,
        project: Option<Weighted>,
    },
    Depthwise(Weighted),
    Local(Weighted),
    MaxPool(Window),
    Mean,
    Upsample(usize),
    Concat,
    /// From this channel on.
    Slice(usize),
    /// The other tensor is the second input.
    Arithmetic(Arithmetic<()>),
    Rearrange(Rearrangement),
}

/// How an ungrouped convolution is computed.
#[derive(Debug, Clone, Copy)]
pub(super) enum Method {
    /// From the picture's bytes, so the layer has no inputs.
    Stem(Pixels),
    Product,
    /// With this many outputs along a tile's side.
    Winograd(usize),
}

/// Some of a node's filters, whose weights have yet to be read.
#[derive(Debug, Clone)]
pub(super) struct Weighted {
    pub(super) node: NodeId,
    pub(super) window: Window,
    /// The channels that each filter reads, once its groups are merged.
    pub(super) inputs: usize,
    pub(super) filters: Range<usize>,
    /// How many of the node's groups the filters make up. They run as one, with zero weights
    /// between groups.
    pub(super) groups: usize,
    pub(super) activation: Activation,
    pub(super) format: Format,
    /// A linear 1×1 filter that comes first, and is multiplied into this one's weights.
    pub(super) prelude: Option<Box<Weighted>>,
}

impl Work {
    /// Whether the kernel can add another tensor to its result before storing it.
    pub(super) fn takes_residual(&self) -> bool {
        match self {
            Self::Convolve { filter: last, pooled: false, .. }
            | Self::Bottleneck { project: Some(last), .. } => {
                crate::kernels::is_ramp(last.activation)
            }
            _ => false,
        }
    }

    /// The format of each matrix product.
    pub(super) fn formats(&self) -> impl Iterator<Item = Format> {
        let filters = match self {
            Self::Convolve { filter, .. } | Self::Local(filter) => [Some(filter), None],
            Self::Bottleneck { expand, project, .. } => [expand.as_ref(), project.as_ref()],
            _ => [None; 2],
        };
        filters.into_iter().flatten().map(|filter| filter.format)
    }
}
