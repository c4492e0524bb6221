//! The cheapest way to compute each convolution.

use gridsight_backend::Precision;
use gridsight_model::Shape;

use super::layer::{Method, Weighted};
use crate::kernels::{Format, LINE, Processor, Window, is_ramp};

/// Deeper products would leave too few bits for each of their values.
pub(crate) const DEEPEST_INTEGER_PRODUCT: usize = 1 << 14;

/// What the plan is made for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Target {
    pub(crate) processor: Processor,
    integers: bool,
    bf16: bool,
}

impl Target {
    pub(crate) fn new(processor: Processor, precision: Precision) -> Self {
        let (integers, bf16) = match precision {
            Precision::F32 => (false, false),
            Precision::F16 => (true, false),
            Precision::Auto | Precision::Bf16 => (true, true),
        };
        Self {
            processor,
            integers: integers && processor.has_fast_integers(),
            bf16: bf16 && processor.has_fast_bf16(),
        }
    }

    /// The format for a first layer, whose bytes are as cheap to turn into integers as into floats.
    pub(super) fn stem_format(self, filter: &Weighted) -> Format {
        let fits = (12..=DEEPEST_INTEGER_PRODUCT).contains(&(3 * filter.window.taps()));
        if self.integers && fits { Format::Integer } else { Format::Float }
    }

    /// The format for a 1×1 filter that is fused after `depthwise`. Rounding to integers would take
    /// another pass over the wide tensor between them, which bf16 saves.
    pub(super) fn projection_format(self, depthwise: &Weighted, project: &Weighted) -> Format {
        let fits = project.inputs.is_multiple_of(2) && is_ramp(depthwise.activation);
        if self.bf16 && fits { Format::Bf16 } else { project.format }
    }

    /// The format for a product of `taps` × `inputs` values by `outputs` filters. Rounding the
    /// values costs time for each input, and scaling the sums for each output, so small products
    /// are faster in f32.
    pub(super) fn format(self, inputs: usize, taps: usize, outputs: usize) -> Format {
        // What integers cost, in multiplications that must be halved to make up for it.
        const PER_INPUT: usize = 14;
        const PER_OUTPUT: usize = 10;
        const PER_ROW: usize = 400;
        let depth = inputs * taps;
        let fits = inputs.is_multiple_of(LINE) && depth <= DEEPEST_INTEGER_PRODUCT;
        let pays = depth * outputs >= PER_INPUT * depth + PER_OUTPUT * outputs + PER_ROW;
        if self.integers && fits && pays { Format::Integer } else { Format::Float }
    }

    /// The method and format for an ungrouped `filter` that gives `output`. Winograd's tiles are
    /// `even` if the result is to be pooled.
    pub(super) fn method(self, filter: &Weighted, output: Shape, even: bool) -> (Method, Format) {
        let Window { size, stride, dilation, .. } = filter.window;
        let (inputs, outputs) = (filter.inputs, output.channels);
        let direct = (Method::Product, self.format(inputs, filter.window.taps(), outputs));
        if (size, stride, dilation) != ([3, 3], [1, 1], 1) {
            return direct;
        }
        let format = self.format(inputs, 1, outputs);
        // In units of one multiplication. A weight costs as much to fetch as to use on a dozen
        // tiles. f32 counts it higher, and more so in large layers, to keep memory down.
        let cost = |tiles: usize, points: usize, format, transform: usize| {
            let (halving, fetch) = match format {
                Format::Float if inputs * outputs >= 1 << 17 => (1, 28),
                Format::Float => (1, 22),
                Format::Integer | Format::Bf16 => (2, 12),
            };
            points * ((tiles + fetch) * inputs * outputs / halving + tiles * transform)
        };
        let winograd = [2, 3, 4].into_iter().filter(|tile| !even || tile % 2 == 0).map(|tile| {
            let tiles = output.rows.div_ceil(tile) * output.cols.div_ceil(tile);
            let transform = 8 * (inputs.next_multiple_of(LINE) + outputs);
            (
                cost(tiles, (tile + 2) * (tile + 2), format, transform),
                (Method::Winograd(tile), format),
            )
        });
        let product = (cost(output.rows * output.cols, 9, direct.1, 2 * inputs), direct);
        winograd.fold(product, |best, other| if other.0 < best.0 { other } else { best }).1
    }
}
