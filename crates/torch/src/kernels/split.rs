//! How to share out the work on a convolution's gradients.

use std::ops::Range;

/// oneDNN works on this many filters at a time.
const FILTER_BLOCK: usize = 16;
/// About how many multiplications take as long as moving one value through memory.
const PRODUCTS_PER_MOVE: usize = 32;
/// About how many take as long as setting up one of oneDNN's operators.
const SETUP_PRODUCTS: f64 = 24e6;

/// A convolution's sizes, as far as they decide how to split it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sizes {
    pub(super) batch: usize,
    pub(super) filters: usize,
    pub(super) inputs_per_picture: usize,
    /// In one picture.
    pub(super) outputs_per_filter: usize,
    pub(super) weights_per_filter: usize,
}

/// There is a job for each pair of a range of pictures and a range of filters.
#[derive(Debug)]
pub(super) struct Split {
    pub(super) pictures: Vec<Range<usize>>,
    pub(super) filters: Vec<Range<usize>>,
}

impl Sizes {
    /// Whether the input's gradient on one thread, beside the weights' on another, is quicker than
    /// each in turn on all `threads`. For a small layer it is, as their setups then overlap.
    pub(super) fn is_quicker_side_by_side(self, threads: usize) -> bool {
        let products =
            self.batch * self.filters * self.outputs_per_filter * self.weights_per_filter;
        // Each gradient takes that many products, and the slower one a quarter longer.
        products as f64 * (1.25 - 2.0 / threads as f64) < SETUP_PRODUCTS
    }

    /// The split into at most `threads` jobs whose largest job is quickest. Splitting the pictures
    /// gives each job its own copy of the weights' gradient, and splitting the filters has each job
    /// read all of the input.
    pub(super) fn best_split(self, threads: usize, can_split_filters: bool) -> Split {
        let shares = |picture_parts: usize| {
            let filter_parts = if can_split_filters { threads / picture_parts } else { 1 };
            let filters = self.filters.div_ceil(filter_parts).next_multiple_of(FILTER_BLOCK);
            (self.batch.div_ceil(picture_parts), filters.min(self.filters))
        };
        let cost = |&(pictures, filters): &(usize, usize)| {
            let outputs = pictures * filters * self.outputs_per_filter;
            // Some of an NHWC tensor's channels must first be copied out.
            let output_moves = if filters < self.filters { 3 } else { 1 };
            let moves = pictures * self.inputs_per_picture
                + output_moves * outputs
                + 4 * filters * self.weights_per_filter;
            moves + outputs * self.weights_per_filter / PRODUCTS_PER_MOVE
        };
        let best = (1..=threads.min(self.batch)).map(shares).min_by_key(cost);
        let (pictures, filters) = best.unwrap_or((self.batch, self.filters));
        Split { pictures: ranges(self.batch, pictures), filters: ranges(self.filters, filters) }
    }
}

fn ranges(count: usize, length: usize) -> Vec<Range<usize>> {
    (0..count).step_by(length).map(|start| start..count.min(start + length)).collect()
}
