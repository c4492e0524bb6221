//! A filter applied to rows that each hold all of one output pixel's inputs.

use std::ops::Range;

use gridsight_model::Activation;

use super::activation::{FusedActivation, activate, is_fusible};
use super::buffer::Buffer;
use super::filter::Filter;
use super::format::Format;
use super::layout::{Destination, LINE, OutputRows, Rows, padded_stride};
use super::matrix::Matrix;
use super::multiply::{Epilogue, Operand, Prefetch};
use super::quantize::quantize_rows;
use super::simd::Processor;
use crate::error::Error;

/// A packed filter, with its bias and activation.
pub(super) struct Product {
    pub(super) matrix: Matrix,
    bias: Buffer,
    fused: FusedActivation,
    unfused: Activation,
}

/// Panics unless `filter` can write to `output`. A residual is added in registers, so the
/// activation before it must run there too.
pub(super) fn assert_fits(filter: &Filter<'_>, output: &Destination) {
    output.assert_channels(filter.outputs());
    assert!(output.residual.is_none() || is_fusible(filter.activation));
}

impl Product {
    pub(super) fn new(
        processor: Processor,
        format: Format,
        filter: &Filter<'_>,
    ) -> Result<Self, Error> {
        let (fused, unfused) = FusedActivation::split(filter.activation);
        let matrix = Matrix::of_filter(processor, format, filter)?;
        Ok(Self { matrix, bias: Buffer::padded(filter.bias)?, fused, unfused })
    }

    pub(super) fn panels(&self) -> Range<usize> {
        0..self.matrix.panels.len()
    }

    /// The floats of scratch memory that [`Self::operand`] needs for `count` rows.
    pub(super) fn scratch(&self, count: usize) -> usize {
        match self.matrix.format {
            Format::Float | Format::Bf16 => 0,
            Format::Integer => count * self.integer_stride() + count.next_multiple_of(LINE),
        }
    }

    fn integer_stride(&self) -> usize {
        padded_stride(self.matrix.depth / 2)
    }

    /// Where `count` rows of integers and their scales lie in `scratch`.
    pub(super) fn integer_rows(&self, scratch: *mut f32, count: usize) -> (Rows, Operand) {
        let rows = Rows { first: scratch, stride: self.integer_stride() };
        let scales = Rows { first: rows.at(count, 0), stride: 1 };
        (rows, Operand { scales, ..Operand::new(rows, count) })
    }

    /// `count` rows as an operand, rounded to integers if the matrix is of integers.
    ///
    /// # Safety
    /// The rows are as deep as the matrix, and `scratch` has room for them. They are of bf16 if
    /// the matrix is, and otherwise of floats.
    pub(super) unsafe fn operand(&self, rows: Rows, count: usize, scratch: *mut f32) -> Operand {
        if self.matrix.format != Format::Integer {
            return Operand::new(rows, count);
        }
        let (to, operand) = self.integer_rows(scratch, count);
        let extent = [count, self.matrix.depth];
        // SAFETY: passed on to the caller.
        unsafe { quantize_rows(self.matrix.processor, rows, extent, to, operand.scales.first) };
        operand
    }

    /// Computes the output channels of `panels` for each row of `operand`.
    ///
    /// # Safety
    /// `operand` suits the matrix, and that part of `output` is the caller's to write.
    pub(super) unsafe fn apply(
        &self,
        operand: &Operand,
        panels: Range<usize>,
        output: OutputRows,
        mut prefetch: Option<&mut Prefetch>,
    ) {
        for panel in panels {
            let columns = &self.matrix.panels[panel];
            let epilogue = Epilogue {
                rows: output.rows.skip(0, columns.start),
                bias: Some(self.bias[columns.clone()].as_ptr()),
                activation: self.fused,
                residual: output.residual.map(|rows| rows.skip(0, columns.start)),
            };
            let extent = [operand.count, columns.len()];
            // SAFETY: passed on to the caller.
            unsafe {
                self.matrix.multiply(operand, [panel, 0], &epilogue, prefetch.as_deref_mut());
                activate(self.matrix.processor, self.unfused, epilogue.rows, extent);
                activate(self.matrix.processor, output.final_activation, epilogue.rows, extent);
            }
        }
    }
}
