//! Weights, packed in the order that the matrix kernel reads them.

use std::ops::Range;

use rayon::prelude::*;

use super::buffer::Buffer;
use super::filter::Filter;
use super::format::Format;
use super::kernel::{Task, even_runs};
use super::layout::View;
use super::multiply::{
    Epilogue, NARROW_STRIP_HEIGHT, Operand, Panel, Prefetch, STRIP_HEIGHT, multiply,
};
use super::quantize::{DEEPEST_INTEGER_PRODUCT, quantize_columns, round_columns_to_bf16};
use super::simd::Processor;
use crate::error::Error;

/// Weights of more bytes than this do not stay in a core's own cache from one use to the next.
const CACHED_BYTES: usize = 256 << 10;
/// The bytes that one prefetch brings.
const LINE_BYTES: usize = 64;

/// One or more planes of `depth` by `columns` weights, cut into panels of a few vectors' columns.
/// Stored as `[panel][plane][row][column]`; an integer plane ends with a row of scales.
pub(super) struct Matrix {
    pub(super) processor: Processor,
    pub(super) format: Format,
    pub(super) depth: usize,
    planes: usize,
    pub(super) panels: Vec<Range<usize>>,
    words: Buffer,
}

/// Gets a panel's real columns, its width, and zeros as `[planes][depth][width]` to write into.
type Fill<'a> = dyn Fn(Range<usize>, usize, &mut [f32]) + Sync + 'a;

/// The columns of each panel, in whole vectors. The last may pass the real `columns`.
pub(super) fn panels(processor: Processor, columns: usize) -> Vec<Range<usize>> {
    let lanes = processor.lanes();
    even_runs(0..columns.div_ceil(lanes), processor.widest_panel())
        .map(|vectors| vectors.start * lanes..vectors.end * lanes)
        .collect()
}

impl Matrix {
    /// Packs `[planes, depth, columns]` weights, which `fill` gives a panel at a time.
    pub(super) fn pack(
        processor: Processor,
        format: Format,
        [planes, depth, columns]: [usize; 3],
        fill: &Fill<'_>,
    ) -> Result<Self, Error> {
        /// Below this many weights, waking other threads costs more than they save.
        const PARALLEL_WEIGHTS: usize = 1 << 17;
        assert!(format == Format::Float || depth.is_multiple_of(2));
        assert!(match format {
            Format::Integer => processor.has_fast_integers() && depth <= DEEPEST_INTEGER_PRODUCT,
            Format::Bf16 => processor.has_fast_bf16(),
            Format::Float => true,
        });
        let rows = Self::rows(format, depth);
        let padded_columns = columns.next_multiple_of(processor.lanes());
        let mut words = Buffer::zeroed(rows.saturating_mul(planes).saturating_mul(padded_columns))?;

        let panels = panels(processor, columns);
        let mut rest = &mut words[..];
        let pieces = panels.iter().map(|panel| {
            let piece = rest.split_off_mut(..planes * rows * panel.len());
            (panel, piece.expect("the panels add up to the padded columns"))
        });
        let pack_panel = |floats: &mut Vec<f32>, (panel, piece): (&Range<usize>, &mut [f32])| {
            let real = panel.start..panel.end.min(columns);
            let width = panel.len();
            if format == Format::Float {
                return fill(real, width, piece);
            }
            floats.clear();
            floats.resize(planes * depth * width, 0.0);
            fill(real, width, floats);
            for (from, to) in floats.chunks(depth * width).zip(piece.chunks_mut(rows * width)) {
                match format {
                    Format::Bf16 => round_columns_to_bf16(from, width, to),
                    _ => quantize_columns(processor, from, width, to),
                }
            }
        };
        if planes * depth * columns < PARALLEL_WEIGHTS {
            let mut floats = Vec::new();
            pieces.for_each(|piece| pack_panel(&mut floats, piece));
        } else {
            pieces.par_bridge().for_each_init(Vec::new, pack_panel);
        }
        Ok(Self { processor, format, depth, planes, panels, words })
    }

    /// `filter` as one plane, whose rows are `[tap][input]`.
    pub(super) fn of_filter(
        processor: Processor,
        format: Format,
        filter: &Filter<'_>,
    ) -> Result<Self, Error> {
        let shape = [1, filter.depth(), filter.outputs()];
        Self::pack(processor, format, shape, &|outputs, width, panel| {
            for input in 0..filter.inputs {
                for (column, output) in outputs.clone().enumerate() {
                    for (tap, weight) in filter.taps(output, input).enumerate() {
                        panel[(tap * filter.inputs + input) * width + column] = weight;
                    }
                }
            }
        })
    }

    /// The rows of words in a plane.
    fn rows(format: Format, depth: usize) -> usize {
        match format {
            Format::Integer => format.words(depth) + 1,
            Format::Bf16 | Format::Float => format.words(depth),
        }
    }

    /// The multiplications for `count` rows of values in every plane.
    pub(super) fn multiplications(&self, count: usize) -> u64 {
        let columns = self.panels.last().map_or(0, |panel| panel.end);
        count as u64 * self.planes as u64 * self.depth as u64 * columns as u64
    }

    fn stays_in_cache(&self) -> bool {
        size_of_val(&self.words[..]) <= CACHED_BYTES
    }

    /// Fetches what the task after this one reads from `input`, while `count` rows are multiplied
    /// by the whole matrix. The tasks go through the input in order, `lead` pixels ahead of their
    /// outputs. `None` if the weights are so large that they need the fetching more.
    pub(super) fn prefetch_input(
        &self,
        task: &Task,
        input: &View,
        lead: usize,
        count: usize,
    ) -> Option<Prefetch> {
        if !self.stays_in_cache() {
            return None;
        }
        let pixels = task.share(0, input.pixels());
        let widest = self.processor.widest_panel() * self.processor.lanes();
        let is_narrow = 2 * self.panels[0].len() <= widest;
        let strip_height = if is_narrow { NARROW_STRIP_HEIGHT } else { STRIP_HEIGHT };
        let weight_rows = self.panels.len() * self.planes * self.format.words(self.depth);
        let prefetches = count.div_ceil(strip_height) * weight_rows;
        let bytes = size_of::<f32>() * pixels.len() * input.stride;
        Some(Prefetch {
            next: task.rows(input).at(pixels.end + lead, 0).cast(),
            pace: bytes.div_ceil(prefetches).min(LINE_BYTES),
        })
    }

    /// Multiplies `operand` by one plane of one panel. Meanwhile it moves `prefetch` on, or with
    /// none, fetches the weights that are stored next.
    ///
    /// # Safety
    /// As for [`multiply`].
    #[inline]
    pub(super) unsafe fn multiply(
        &self,
        operand: &Operand,
        [panel, plane]: [usize; 2],
        epilogue: &Epilogue,
        prefetch: Option<&mut Prefetch>,
    ) {
        let Self { processor, format, depth, .. } = *self;
        let width = self.panels[panel].len();
        let rows = Self::rows(format, depth);
        let start = (self.panels[panel].start * self.planes + plane * width) * rows;
        let weights = &self.words[start..][..rows * width];
        let mut next_weights = Prefetch { next: weights.as_ptr_range().end.cast(), pace: 0 };
        if !self.stays_in_cache() {
            let strips = operand.count.div_ceil(STRIP_HEIGHT);
            next_weights.pace = (size_of::<f32>() * width).div_ceil(strips).min(LINE_BYTES);
        }
        let panel = Panel { processor, format, weights: weights.as_ptr(), depth, width };
        // SAFETY: passed on to the caller; `pack` checked that the processor has the format.
        unsafe { multiply(operand, panel, epilogue, prefetch.unwrap_or(&mut next_weights)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InstructionSet;

    #[test]
    fn weights_that_no_memory_could_hold_are_an_error() {
        let processor = Processor::new(InstructionSet::Scalar).unwrap();
        let packed = Matrix::pack(processor, Format::Float, [1, usize::MAX / 2, 1], &|_, _, _| ());
        assert!(matches!(packed, Err(Error::OutOfMemory { .. })));
    }
}
