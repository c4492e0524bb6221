//! The cheapest way to compute each convolution.

use gridsight_backend::Precision;
use gridsight_model::Shape;

use super::layer::{FilterSpec, Method};
use crate::kernels::{DEEPEST_INTEGER_PRODUCT, Format, LINE, Processor, Window, is_fusible};

/// What the plan is made for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Target {
    pub(crate) processor: Processor,
    integers: bool,
    bf16: bool,
}

impl Target {
    pub(crate) fn new(processor: Processor, precision: Precision) -> Self {
        let allows_integers = precision != Precision::F32;
        let allows_bf16 = match precision {
            Precision::Auto | Precision::Bf16 => true,
            Precision::F32 | Precision::F16 => false,
        };
        Self {
            processor,
            integers: allows_integers && processor.has_fast_integers(),
            bf16: allows_bf16 && processor.has_fast_bf16(),
        }
    }

    pub(super) fn has_integers(self) -> bool {
        self.integers
    }

    fn allows_integers(self, filter: &FilterSpec) -> bool {
        self.integers && filter.balanced
    }

    /// The format for a first layer, whose bytes are as cheap to turn into integers as into floats.
    pub(super) fn stem_format(self, filter: &FilterSpec) -> Format {
        let fits = (12..=DEEPEST_INTEGER_PRODUCT).contains(&(3 * filter.window.taps()));
        if self.allows_integers(filter) && fits { Format::Integer } else { Format::Float }
    }

    /// The format for the 1×1 filter that ends an inverted bottleneck. Rounding to integers would
    /// take another pass over the result of `depthwise`. bf16 saves that pass, which is worth its
    /// coarser rounding only where that tensor is much the wider.
    pub(super) fn projection_format(self, depthwise: &FilterSpec, project: &FilterSpec) -> Format {
        let fits = project.inputs.is_multiple_of(2) && is_fusible(depthwise.activation);
        let narrows = project.inputs >= 2 * project.filters.len();
        if self.bf16 && fits && narrows { Format::Bf16 } else { project.format }
    }

    /// The format for a product of `filter` with `taps` pixels of its input. Rounding the
    /// values costs time for each input, and scaling the sums for each output, so small products
    /// are faster in f32.
    pub(super) fn format(self, filter: &FilterSpec, taps: usize) -> Format {
        // What integers cost, in multiplications that must be halved to make up for it.
        const PER_INPUT: u64 = 14;
        const PER_OUTPUT: u64 = 10;
        const PER_ROW: u64 = 250;
        let depth = (filter.inputs * taps) as u64;
        let outputs = filter.filters.len() as u64;
        let fits = filter.inputs.is_multiple_of(LINE) && depth <= DEEPEST_INTEGER_PRODUCT as u64;
        let pays = depth * outputs >= PER_INPUT * depth + PER_OUTPUT * outputs + PER_ROW;
        if self.allows_integers(filter) && fits && pays { Format::Integer } else { Format::Float }
    }

    /// The method and format for an ungrouped `filter` that gives `output`. If the result is to be
    /// `pooled` 2×2, Winograd's tiles must have even sides.
    pub(super) fn method(
        self,
        filter: &FilterSpec,
        output: Shape,
        pooled: bool,
    ) -> (Method, Format) {
        let Window { size, stride, dilation, .. } = filter.window;
        let suits_winograd = size == [3, 3] && stride == [1, 1] && dilation == 1;
        // In a narrow layer, Winograd's transforms cost more than its products save.
        let is_narrow = filter.inputs * output.channels.next_multiple_of(LINE) <= 512;
        if self.suits_direct(filter, output) && (!suits_winograd || (is_narrow && !pooled)) {
            return (Method::Direct, Format::Integer);
        }
        let plain_format = self.format(filter, filter.window.taps());
        let mut best = (Method::Product, plain_format);
        if !suits_winograd {
            return best;
        }
        let mut least = cost(filter, plain_format, output.rows * output.cols, 9, 2 * filter.inputs);
        let format = self.format(filter, 1);
        let transform = 8 * (filter.inputs.next_multiple_of(LINE) + output.channels);
        let sides: &[usize] = if pooled { &[2, 4] } else { &[2, 3, 4] };
        for &side in sides {
            let tiles = output.rows.div_ceil(side) * output.cols.div_ceil(side);
            let cost = cost(filter, format, tiles, (side + 2).pow(2), transform);
            if cost < least {
                least = cost;
                best = (Method::Winograd(side), format);
            }
        }
        best
    }

    /// The direct kernel goes through all weights for each row of output, so they must stay in
    /// cache, and the rows must be long.
    fn suits_direct(self, filter: &FilterSpec, output: Shape) -> bool {
        const MOST_WEIGHTS: usize = 160 << 10;
        const LEAST_COLS: usize = 16;
        let depth = filter.inputs * filter.window.taps();
        self.allows_integers(filter)
            && filter.window.taps() > 1
            && filter.window.dilation == 1
            && filter.inputs.is_multiple_of(8)
            && depth <= DEEPEST_INTEGER_PRODUCT
            && depth <= MOST_WEIGHTS / output.channels
            && output.cols >= LEAST_COLS
    }
}

/// The cost, in multiplications, of `products` matrix products of `rows` rows with `filter`, where
/// each row of each product takes `per_row` to prepare and to finish.
fn cost(filter: &FilterSpec, format: Format, rows: usize, products: usize, per_row: usize) -> u64 {
    let weights = filter.inputs as u64 * filter.filters.len() as u64;
    // A weight costs as much to fetch as to use on this many rows. f32 counts it higher, and more
    // so in large layers, to keep memory down.
    let fetch = match format {
        Format::Float if weights >= 1 << 17 => 28,
        Format::Float => 22,
        Format::Integer | Format::Bf16 => 12,
    };
    let speed = if format == Format::Float { 1 } else { 2 };
    let rows = rows as u64;
    products as u64 * ((rows + fetch) * weights / speed + rows * per_row as u64)
}
