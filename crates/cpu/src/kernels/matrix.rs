//! Weights, packed in the order that the matrix kernel reads them.

use std::fmt;
use std::ops::Range;

use rayon::prelude::*;

use super::buffer::Buffer;
use super::quantize::{quantize_columns, round_to_bf16};
use super::{Filter, Processor};

/// The number format of a product's two operands. Results are always f32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    /// Pairs of i16, with a scale for each row of values and each column of weights.
    Integer,
    /// Pairs of bf16. They need no scale, so a kernel can round its values as it makes them.
    Bf16,
    Float,
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Integer => "int16",
            Self::Bf16 => "bf16",
            Self::Float => "f32",
        })
    }
}

impl Format {
    /// The 32-bit words that hold `values`.
    pub(super) fn words(self, values: usize) -> usize {
        match self {
            Self::Float => values,
            Self::Integer | Self::Bf16 => values / 2,
        }
    }
}

/// One or more planes of `depth` by `columns` weights, cut into panels of a few vectors' columns.
/// Stored as `[panel][plane][row][column]`; an integer plane ends with a row of scales.
pub(super) struct Matrix {
    pub(super) processor: Processor,
    pub(super) format: Format,
    pub(super) depth: usize,
    planes: usize,
    /// Each panel's columns, in whole vectors; the last may pass the real columns.
    pub(super) panels: Vec<Range<usize>>,
    words: Buffer,
}

/// Gets a panel's real columns, its width, and zeros as `[planes][depth][width]` to write into.
type Fill<'a> = dyn Fn(Range<usize>, usize, &mut [f32]) + Sync + 'a;

impl Matrix {
    /// Packs `[planes, depth, columns]` weights, which `fill` gives a panel at a time.
    pub(super) fn pack(
        processor: Processor,
        format: Format,
        [planes, depth, columns]: [usize; 3],
        fill: &Fill<'_>,
    ) -> Self {
        /// Below this many weights, waking other threads costs more than they save.
        const PARALLEL_WEIGHTS: usize = 1 << 17;
        assert!(format == Format::Float || depth.is_multiple_of(2));
        assert!(format != Format::Integer || processor.has_fast_integers());
        assert!(format != Format::Bf16 || processor.has_fast_bf16());
        let lanes = processor.lanes();
        let panels: Vec<_> = super::even_runs(0..columns.div_ceil(lanes), processor.widest_panel())
            .map(|vectors| vectors.start * lanes..vectors.end * lanes)
            .collect();
        let rows = Self::rows(format, depth);
        let mut words = Buffer::zeroed(planes * rows * columns.next_multiple_of(lanes));

        let mut rest = &mut words[..];
        let pieces = panels
            .iter()
            .filter_map(|panel| Some((panel, rest.split_off_mut(..planes * rows * panel.len())?)));
        let pack_panel = |floats: &mut Vec<f32>, (panel, piece): (&Range<usize>, &mut [f32])| {
            let (real, width) = (panel.start..panel.end.min(columns), panel.len());
            if format == Format::Float {
                return fill(real, width, piece);
            }
            floats.clear();
            floats.resize(planes * depth * width, 0.0);
            fill(real, width, floats);
            for (from, to) in floats.chunks(depth * width).zip(piece.chunks_mut(rows * width)) {
                match format {
                    Format::Bf16 => round_to_bf16(from, width, to),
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
        Self { processor, format, depth, planes, panels, words }
    }

    /// `filter` as one plane, whose rows are `[tap][input]`.
    pub(super) fn of_filter(processor: Processor, format: Format, filter: &Filter<'_>) -> Self {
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

    fn rows(format: Format, depth: usize) -> usize {
        format.words(depth) + usize::from(format == Format::Integer)
    }

    #[inline]
    pub(super) fn plane(&self, panel: usize, plane: usize) -> &[f32] {
        let (columns, rows) = (&self.panels[panel], Self::rows(self.format, self.depth));
        let start = (columns.start * self.planes + plane * columns.len()) * rows;
        &self.words[start..][..rows * columns.len()]
    }

    /// The multiplications for one row of values in every plane.
    pub(super) fn weights(&self) -> usize {
        self.planes * self.depth * self.panels.last().map_or(0, |panel| panel.end)
    }

    /// The rows of words in all planes of all panels.
    pub(super) fn word_rows(&self) -> usize {
        self.panels.len() * self.planes * self.format.words(self.depth)
    }

    /// The most columns that a panel can have.
    pub(super) fn widest(&self) -> usize {
        self.processor.widest_panel() * self.processor.lanes()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }
}
