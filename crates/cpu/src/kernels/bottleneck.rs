//! An inverted bottleneck, as in MobileNet: a depthwise convolution, fused with the 1×1 ones that
//! expand its input and project its output. The wide tensors between them exist only a few rows at
//! a time, in one core's cache.

use std::ops::Range;

use super::activation::{activate, is_fusible};
use super::buffer::Buffer;
use super::depthwise::{Band, ChannelFilters, has_sliding_kernel};
use super::filter::{Filter, Window};
use super::format::Format;
use super::kernel::{Access, Kernel, Task};
use super::layout::{Destination, LINE, OutputRows, Rows, View, padded_stride};
use super::product::{Product, assert_fits};
use super::simd::Processor;
use crate::error::Error;

/// The pixels that make a matrix product efficient.
const CHUNK_PIXELS: usize = 160;
/// The most rows of output in a chunk.
const MOST_ROWS: usize = 10;
/// The most rows of input that they read, through a 5×5 window of stride two.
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
    pub(crate) fn new(
        processor: Processor,
        expand: Option<(Filter<'_>, Format)>,
        depthwise: &Filter<'_>,
        project: Option<(Filter<'_>, Format)>,
        input: View,
        output: Destination,
    ) -> Result<Self, Error> {
        let channels = depthwise.outputs();
        assert!(has_sliding_kernel(&depthwise.window));
        match &expand {
            Some((filter, format)) => {
                assert!(*format != Format::Bf16, "nothing rounds the input to bf16");
                assert!(filter.inputs == input.shape.channels && filter.outputs() == channels);
            }
            None => assert_eq!(input.shape.channels, channels),
        }
        match &project {
            Some((filter, format)) => {
                assert!(*format != Format::Bf16 || is_fusible(depthwise.activation));
                assert_eq!(filter.inputs, channels);
                assert_fits(filter, &output);
            }
            None => assert!(output.residual.is_none() && output.view.shape.channels == channels),
        }
        let pack = |(filter, format): (Filter<'_>, Format)| {
            assert_eq!(filter.window, Window::POINT);
            assert!(format != Format::Integer || filter.inputs.is_multiple_of(LINE));
            Product::new(processor, format, &filter)
        };
        Ok(Self {
            expand: expand.map(pack).transpose()?,
            depthwise: ChannelFilters::new(processor, depthwise)?,
            project: project.map(pack).transpose()?,
            input,
            output,
            chunk: CHUNK_PIXELS.div_ceil(output.view.shape.cols).next_multiple_of(2).min(MOST_ROWS),
            zeros: Buffer::zeroed(input.shape.cols * input.stride.max(padded_stride(channels)))?,
        })
    }

    /// The rows in the ring buffer of expanded input: all that a chunk reads.
    fn ring_rows(&self) -> usize {
        self.depthwise.window.lines(self.chunk)
    }

    fn ring_pixels(&self) -> usize {
        self.ring_rows() * self.input.shape.cols
    }

    /// The filtered pixels that await projection.
    fn chunk_pixels(&self) -> usize {
        self.chunk * self.output.view.shape.cols
    }

    /// Expands `rows` of the input into `ring`, where row y takes slot y modulo the ring's length.
    unsafe fn fill_ring(&self, task: &Task, mut rows: Range<usize>, ring: Rows, spare: *mut f32) {
        let Some(expand) = &self.expand else { return };
        let slots = self.ring_rows();
        let cols = self.input.shape.cols;
        while !rows.is_empty() {
            let slot = rows.start % slots;
            let run = rows.len().min(slots - slot);
            let from = task.rows(&self.input).skip(rows.start * cols, 0);
            // SAFETY: the run is inside both the input and the ring.
            unsafe {
                let operand = expand.operand(from, run * cols, spare);
                let to = OutputRows::plain(ring.skip(slot * cols, 0));
                expand.apply(&operand, expand.panels(), to, None);
            }
            rows.start += run;
        }
    }
}

impl Kernel for Bottleneck {
    fn access(&self) -> Access {
        Access::to_destination(Some(self.input), &self.output)
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        let rows = self.output.view.shape.rows;
        [rows.div_ceil(self.chunk).next_multiple_of(threads).min(rows), 1]
    }

    fn scratch(&self) -> usize {
        let wide_pixels = self.ring_pixels() + self.chunk_pixels();
        let to_expand = self.expand.as_ref().map_or(0, |it| it.scratch(self.ring_pixels()));
        let to_project = self.project.as_ref().map_or(0, |it| it.scratch(self.chunk_pixels()));
        wide_pixels * padded_stride(self.depthwise.channels) + to_expand.max(to_project)
    }

    fn multiplications(&self) -> u64 {
        let of = |product: &Option<Product>, pixels| {
            product.as_ref().map_or(0, |it| it.matrix.multiplications(pixels))
        };
        let pixels = self.output.view.pixels();
        of(&self.expand, self.input.pixels())
            + self.depthwise.multiplications(pixels)
            + of(&self.project, pixels)
    }

    unsafe fn run(&self, task: &Task) {
        let ChannelFilters { processor, window, channels, .. } = self.depthwise;
        let input = self.input.shape;
        let cols = self.output.view.shape.cols;
        let ring = Rows { first: task.scratch, stride: padded_stride(channels) };
        let bf16 = self.project.as_ref().is_some_and(|it| it.matrix.format == Format::Bf16);
        let stride = padded_stride(if bf16 { channels / 2 } else { channels });
        let filtered = Rows { first: ring.at(self.ring_pixels(), 0), stride };
        let spare = filtered.at(self.chunk_pixels(), 0);
        let (source, slots) = match self.expand {
            Some(_) => (ring, self.ring_rows()),
            None => (task.rows(&self.input), input.rows),
        };

        let rows = task.share(0, self.output.view.shape.rows);
        let needed = window.span(0, rows.clone(), input.rows);
        let mut fresh = needed.clone();
        if task.follows {
            // The task before left the rows that the two have in common in the ring.
            fresh.start = window.span(0, 0..rows.start, input.rows).end;
        }
        let mut lines = [self.zeros.as_ptr(); MOST_LINES];
        for y in needed {
            let line = y + window.padding - rows.start * window.stride[0];
            lines[line] = source.at(y % slots * input.cols, 0);
        }
        let output = task.output(&self.output, rows.start * cols);
        let band = Band {
            lines: &lines,
            input_stride: source.stride,
            input_cols: input.cols,
            output: if self.project.is_some() { filtered } else { output.rows },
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
                    project.apply(&operand, project.panels(), output, None);
                }
                None => {
                    activate(processor, output.final_activation, output.rows, [pixels, channels])
                }
            }
        }
    }
}
