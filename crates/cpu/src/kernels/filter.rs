//! A layer's weights and geometry, as kernels are built from them.

use std::ops::Range;

use gridsight_model::Activation;

/// How a window slides over an input. Pairs are `[y, x]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) size: [usize; 2],
    pub(crate) stride: [usize; 2],
    /// Above and to the left. The output's shape implies the other sides.
    pub(crate) padding: usize,
    pub(crate) dilation: usize,
}

impl Window {
    /// Each pixel on its own.
    pub(crate) const POINT: Self = Self { size: [1; 2], stride: [1; 2], padding: 0, dilation: 1 };

    pub(crate) fn taps(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The input rows that `rows` rows of output read, padding included. It is not dilated.
    pub(super) fn lines(&self, rows: usize) -> usize {
        (rows - 1) * self.stride[0] + self.size[0]
    }

    /// The input positions that `outputs` read along `axis`, without the padding around an input
    /// of `extent`. It is not dilated.
    #[inline(always)]
    pub(super) fn span(&self, axis: usize, outputs: Range<usize>, extent: usize) -> Range<usize> {
        let unpadded = |position: usize| position.saturating_sub(self.padding).min(extent);
        let end = (outputs.end - 1) * self.stride[axis] + self.size[axis];
        unpadded(outputs.start * self.stride[axis])..unpadded(end)
    }

    /// How many windows fit along `axis` of an input of `extent` that is padded on both sides.
    pub(super) fn outputs(&self, axis: usize, extent: usize) -> usize {
        let reach = self.dilation * (self.size[axis] - 1) + 1;
        (extent + 2 * self.padding).checked_sub(reach).map_or(0, |it| it / self.stride[axis] + 1)
    }

    /// The input position that `tap` reads for `output` along `axis`. In the padding before the
    /// input it wraps around, so one comparison with the input's extent finds both paddings.
    #[inline(always)]
    pub(super) fn source(&self, axis: usize, output: usize, tap: usize) -> usize {
        (output * self.stride[axis] + tap * self.dilation).wrapping_sub(self.padding)
    }
}

/// An ungrouped or a depthwise convolution, with batch norm folded in.
#[derive(Debug, Clone)]
pub(crate) struct Filter<'a> {
    pub(crate) window: Window,
    /// The channels that each output reads; one if depthwise.
    pub(crate) inputs: usize,
    /// `[outputs][inputs][taps]`.
    pub(crate) weights: &'a [f32],
    pub(crate) bias: &'a [f32],
    pub(crate) activation: Activation,
}

impl Filter<'_> {
    pub(crate) fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// The products that make up one output value.
    pub(crate) fn depth(&self) -> usize {
        self.inputs * self.window.taps()
    }

    /// The weights from `input` to `output`, one for each tap.
    pub(super) fn taps(&self, output: usize, input: usize) -> impl Iterator<Item = f32> {
        // Weight decay leaves dead channels so small that their products are subnormal, which
        // some processors compute a hundred times slower.
        const NEGLIGIBLE: f32 = 1e-20;
        let taps = self.window.taps();
        let weights = &self.weights[(output * self.inputs + input) * taps..][..taps];
        weights.iter().map(|&weight| if weight.abs() < NEGLIGIBLE { 0.0 } else { weight })
    }
}
