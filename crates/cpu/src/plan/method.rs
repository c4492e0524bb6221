//! The cheapest way to compute each convolution.

use gridsight_model::Shape;

use super::layer::{Method, Weighted};
use crate::kernels::{Format, LINE, Processor, Window};

/// Deeper products would leave too few bits for each of their values.
pub(crate) const DEEPEST_INTEGER_PRODUCT: usize = 1 << 14;

/// What the plan is made for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Target {
    pub(crate) processor: Processor,
    /// Whether products may be in 16-bit integers.
    pub(crate) integers: bool,
}

impl Target {
    /// The format for a product of `taps` × `inputs` values by `outputs` filters. Rounding the
    /// values costs time for each input, and scaling the sums for each output, so small products
    /// are faster in f32.
    pub(super) fn format(self, inputs: usize, taps: usize, outputs: usize) -> Format {
        let depth = inputs * taps;
        let fits = inputs.is_multiple_of(LINE) && depth <= DEEPEST_INTEGER_PRODUCT;
        let pays = depth * outputs
            >= crate::tune("IN", 14) * depth + crate::tune("OUT", 10) * outputs + 400;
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
        // In units of one multiplication. A weight costs as much to fetch as to use on a few
        // dozen tiles. f32 counts it higher, which keeps the largest layers' memory down.
        let cost = |tiles: usize, points: usize, format, transform: usize| {
            let (halving, fetch) = match format {
                Format::Float => (1, crate::tune("FETCH", 22)),
                Format::Integer => (2, crate::tune("IFETCH", 12)),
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
