//! A builder that numbers layers as a cfg numbers its sections, so that the official networks
//! get the names that their imports have and weights pass between the two.

use gridsight_encoding::Head;

use crate::{Activation, Builder, Conv, NodeId, Op, Pool};

pub(super) struct Sections {
    pub(super) net: Builder,
    /// Of the convolutions from here on.
    pub(super) activation: Activation,
    /// What the next section reads.
    pub(super) last: NodeId,
    count: usize,
}

impl Sections {
    pub(super) fn new() -> Self {
        Self { net: Builder::new(), activation: Activation::Leaky, last: Builder::INPUT, count: 0 }
    }

    fn name(&mut self) -> String {
        self.count += 1;
        format!("layer{}", self.count - 1)
    }

    /// A section that reads `inputs`.
    pub(super) fn merge(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let name = self.name();
        self.last = self.net.op(name, op, inputs);
        self.last
    }

    /// A section that reads the last.
    pub(super) fn op(&mut self, op: Op) -> NodeId {
        self.merge(op, &[self.last])
    }

    fn normed(&mut self, conv: Conv) -> NodeId {
        let name = self.name();
        self.last = self.net.conv(name, self.last, conv, self.activation);
        self.last
    }

    pub(super) fn conv(&mut self, filters: usize, size: usize) -> NodeId {
        self.normed(Conv::new(filters, size, 1))
    }

    /// A 3×3 convolution of stride 2.
    pub(super) fn halve(&mut self, filters: usize) -> NodeId {
        self.normed(Conv::new(filters, 3, 2))
    }

    /// `count` convolutions, in turn 1×1 of `narrow` filters and 3×3 of twice as many.
    pub(super) fn alternate(&mut self, narrow: usize, count: usize) -> NodeId {
        for (filters, size) in [(narrow, 1), (2 * narrow, 3)].into_iter().cycle().take(count) {
            self.conv(filters, size);
        }
        self.last
    }

    /// `count` blocks of a 1×1 and a 3×3 convolution, each added to its input.
    pub(super) fn residuals(&mut self, narrow: usize, filters: usize, count: usize) -> NodeId {
        for _ in 0..count {
            let input = self.last;
            self.conv(narrow, 1);
            let branch = self.conv(filters, 3);
            self.merge(Op::Add, &[branch, input]);
        }
        self.last
    }

    pub(super) fn pool(&mut self, size: usize, stride: usize) -> NodeId {
        self.op(Op::MaxPool(Pool::new(size, stride)))
    }

    /// A 1×1 convolution, enlarged twice.
    pub(super) fn enlarge(&mut self, filters: usize) -> NodeId {
        self.conv(filters, 1);
        self.op(Op::Upsample { factor: 2 })
    }

    /// A route to one section, which counts as a section but needs no node.
    pub(super) fn back_to(&mut self, node: NodeId) {
        self.count += 1;
        self.last = node;
    }

    /// The last section's channels, and then `other`'s.
    pub(super) fn join(&mut self, other: NodeId) -> NodeId {
        self.merge(Op::Concat, &[self.last, other])
    }

    /// Spatial pyramid pooling.
    pub(super) fn spp(&mut self) -> NodeId {
        let input = self.last;
        let small = self.pool(5, 1);
        self.back_to(input);
        let middle = self.pool(9, 1);
        self.back_to(input);
        let large = self.pool(13, 1);
        self.merge(Op::Concat, &[large, middle, small, input])
    }

    /// A 3×3 convolution of `filters`, the 1×1 that predicts, and the head's own section.
    pub(super) fn predict(&mut self, filters: usize, head: Head) {
        self.conv(filters, 3);
        let raw = self.op(Op::Conv(Conv::new(head.channels(), 1, 1)));
        self.net.output(raw, head);
        self.count += 1;
    }
}
