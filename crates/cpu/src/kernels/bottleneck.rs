//! A depthwise convolution, fused with the 1×1 convolutions that expand its input and project its
//! output. The wide tensors between them exist only a few rows at a time, in one core's cache.

use std::ops::Range;

use super::activation::activate;
use super::buffer::Buffer;
use super::depthwise::{Band, ChannelFilters};
use super::matrix::Format;
use super::multiply::Lookahead;
use super::product::{Product, Target};
use super::{Destination, Filter, Kernel, Processor, Rows, Task, View, spaced};

/// The pixels that make a matrix product efficient.
const CHUNK_PIXELS: usize = 160;
/// The most rows of output in a chunk, and the most rows of input that they read.
const MOST_ROWS: usize = 10;
const MOST_LINES: usize = 2 * (MOST_ROWS - 1) + 5;

pub(crate) struct Bottleneck {
    expand: Option<Product>,
    depthwise: ChannelFilters,
    project: Option<Product>,
    input: View,
    output: Destination,
    /// The most rows of output in a task.
    chunk: usize,
    /// A row of padding.
    zeros: Buffer,
}

impl Bottleneck {
    /// `depthwise` has a sliding kernel. Without `project`, `output` has no residual. Only
    /// `project` may be in bf16, and only if the activation before it is a ramp.
    pub(crate) fn new(
        processor: Processor,
        expand: Option<(Filter<'_>, Format)>,
        depthwise: &Filter<'_>,
        project: Option<(Filter<'_>, Format)>,
        input: View,
        output: Destination,
    ) -> Self {
        let pack = |(filter, format)| Product::new(processor, format, &filter);
        Self {
            expand: expand.map(pack),
            depthwise: ChannelFilters::new(processor, depthwise),
            project: project.map(pack),
            input,
            output,
            chunk: CHUNK_PIXELS.div_ceil(output.view.shape.cols).next_multiple_of(2).min(MOST_ROWS),
            zeros: Buffer::zeroed(input.shape.cols * input.stride.max(spaced(depthwise.outputs()))),
        }
    }

    /// The rows of input that `rows` of output read, padding included.
    fn lines(&self, rows: usize) -> usize {
        (rows - 1) * self.depthwise.window.stride[0] + self.depthwise.window.size[0]
    }

    /// The pixels in the ring of expanded rows, and in a chunk that awaits projection.
    fn wide_pixels(&self) -> [usize; 2] {
        [self.lines(self.chunk) * self.input.shape.cols, self.chunk * self.output.view.shape.cols]
    }

    /// Expands `rows` of the input into `ring`, where row y takes slot y modulo the ring's length.
    unsafe fn fill_ring(&self, task: &Task, mut rows: Range<usize>, ring: Rows, spare: *mut f32) {
        let Some(expand) = &self.expand else { return };
        let (slots, cols) = (self.lines(self.chunk), self.input.shape.cols);
        while !rows.is_empty() {
            let slot = rows.start % slots;
            let run = rows.len().min(slots - slot);
            let from = task.rows(&self.input).skip(rows.start * cols, 0);
            // SAFETY: the run is inside both the input and the ring.
            unsafe {
                let operand = expand.operand(from, run * cols, spare);
                expand.apply(
                    &operand,
                    expand.panels(),
                    Target::plain(ring.skip(slot * cols, 0)),
                    Lookahead::WEIGHTS,
                );
            }
            rows.start += run;
        }
    }
}

impl Kernel for Bottleneck {
    fn split(&self, threads: usize) -> [usize; 2] {
        let rows = self.output.view.shape.rows;
        [rows.div_ceil(self.chunk).next_multiple_of(threads).min(rows), 1]
    }

    fn scratch(&self) -> usize {
        let [ring, chunk] = self.wide_pixels();
        let rounding = |product: &Option<Product>, pixels| {
            product.as_ref().map_or(0, |product| product.scratch(pixels))
        };
        (ring + chunk) * spaced(self.depthwise.channels)
            + rounding(&self.expand, ring).max(rounding(&self.project, chunk))
    }

    fn multiplications(&self) -> usize {
        let weights =
            |product: &Option<Product>| product.as_ref().map_or(0, |it| it.matrix.weights());
        let depthwise = self.depthwise.channels * self.depthwise.window.taps();
        self.input.pixels() * weights(&self.expand)
            + self.output.view.pixels() * (depthwise + weights(&self.project))
    }

    unsafe fn run(&self, task: &Task) {
        let (input, cols) = (self.input.shape, self.output.view.shape.cols);
        let (window, channels) = (self.depthwise.window, self.depthwise.channels);
        let [ring_pixels, chunk_pixels] = self.wide_pixels();
        let ring = Rows { first: task.scratch, stride: spaced(channels) };
        let bf16 = self.project.as_ref().is_some_and(|it| it.matrix.format == Format::Bf16);
        let stride = spaced(if bf16 { channels / 2 } else { channels });
        let filtered = Rows { first: ring.at(ring_pixels, 0), stride };
        let spare = filtered.at(chunk_pixels, 0);
        let (source, slots) = match self.expand {
            Some(_) => (ring, self.lines(self.chunk)),
            None => (task.rows(&self.input), input.rows),
        };

        let rows = task.share(0, self.output.view.shape.rows);
        let (top, count) = (rows.start * window.stride[0], self.lines(rows.len()));
        let unpadded = |y: usize| y.saturating_sub(window.padding).min(input.rows);
        // The task before left the rows that the two have in common in the ring.
        let kept = if task.follows { window.size[0] - window.stride[0] } else { 0 };
        let fresh = unpadded(top + kept)..unpadded(top + count);

        let mut lines = [self.zeros.as_ptr(); MOST_LINES];
        for y in unpadded(top)..unpadded(top + count) {
            lines[y + window.padding - top] = source.at(y % slots * input.cols, 0);
        }
        let target = Target::new(task, &self.output, rows.start * cols);
        let band = Band {
            lines: &lines,
            input_stride: source.stride,
            input_cols: input.cols,
            output: if self.project.is_some() { filtered } else { target.rows },
            bf16,
            rows: rows.len(),
            cols,
        };
        let pixels = rows.len() * cols;
        // SAFETY: the ring holds a chunk's lines, `scratch` counts the ring, a filtered chunk
        // and the spare room, and the task alone writes its rows of the output.
        unsafe {
            self.fill_ring(task, fresh, ring, spare);
            self.depthwise.slide(&band);
            match &self.project {
                Some(project) => {
                    let operand = project.operand(filtered, pixels, spare);
                    project.apply(&operand, project.panels(), target, Lookahead::WEIGHTS);
                }
                None => {
                    activate(self.depthwise.processor, target.then, target.rows, [pixels, channels])
                }
            }
        }
    }
}
