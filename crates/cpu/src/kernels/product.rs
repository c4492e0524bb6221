//! A filter applied to rows that each hold all of one output pixel's inputs.

use std::ops::Range;

use gridsight_model::Activation;

use super::activation::{Ramp, activate};
use super::buffer::Buffer;
use super::matrix::{Format, Matrix};
use super::multiply::{Lookahead, Operand, Sink, multiply};
use super::quantize::quantize_rows;
use super::{Destination, Filter, LINE, Processor, Rows, Task, spaced};

/// A packed filter, with its bias and activation.
pub(super) struct Product {
    pub(super) matrix: Matrix,
    bias: Buffer,
    ramp: Ramp,
    curve: Activation,
}

/// A [`Destination`] in a frame's memory, from some pixel on.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) rows: Rows,
    pub(super) residual: Option<Rows>,
    pub(super) then: Activation,
}

impl Target {
    pub(super) fn plain(rows: Rows) -> Self {
        Self { rows, residual: None, then: Activation::Linear }
    }

    pub(super) fn new(task: &Task, destination: &Destination, pixel: usize) -> Self {
        Self {
            rows: task.rows(&destination.view).skip(pixel, 0),
            residual: destination.residual.map(|view| task.rows(&view).skip(pixel, 0)),
            then: destination.then,
        }
    }
}

impl Product {
    pub(super) fn new(processor: Processor, format: Format, filter: &Filter<'_>) -> Self {
        let (ramp, curve) = Ramp::split(filter.activation);
        let matrix = Matrix::of_filter(processor, format, filter);
        Self { matrix, bias: Buffer::padded(filter.bias), ramp, curve }
    }

    pub(super) fn panels(&self) -> Range<usize> {
        0..self.matrix.panels.len()
    }

    /// The floats of scratch memory that [`Self::operand`] needs for `count` rows.
    pub(super) fn scratch(&self, count: usize) -> usize {
        match self.matrix.format {
            Format::Float | Format::Bf16 => 0,
            Format::Integer => count * spaced(self.matrix.depth / 2) + count.next_multiple_of(LINE),
        }
    }

    /// Where `count` rows of integers and their scales lie in `scratch`.
    pub(super) fn rounded(&self, scratch: *mut f32, count: usize) -> (Rows, Operand) {
        let rows = Rows { first: scratch, stride: spaced(self.matrix.depth / 2) };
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
        let ((to, operand), extent) = (self.rounded(scratch, count), [count, self.matrix.depth]);
        // SAFETY: passed on to the caller.
        unsafe { quantize_rows(self.matrix.processor, rows, extent, to, operand.scales.first) };
        operand
    }

    /// Computes the output channels of `panels` for each row of `operand`.
    ///
    /// # Safety
    /// `operand` suits the matrix, and that part of `target` is the caller's to write.
    pub(super) unsafe fn apply(
        &self,
        operand: &Operand,
        panels: Range<usize>,
        target: Target,
        mut ahead: Option<Lookahead>,
    ) {
        for panel in panels {
            let columns = &self.matrix.panels[panel];
            let sink = Sink {
                rows: target.rows.skip(0, columns.start),
                bias: Some(self.bias[columns.clone()].as_ptr()),
                ramp: Some(self.ramp).filter(|&ramp| ramp != Ramp::IDENTITY),
                residual: target.residual.map(|rows| rows.skip(0, columns.start)),
            };
            let extent = [operand.count, columns.len()];
            // SAFETY: passed on to the caller.
            unsafe {
                multiply(&self.matrix, [panel, 0], operand, &sink, &mut ahead);
                // The plan never puts a residual after a curve.
                activate(self.matrix.processor, self.curve, sink.rows, extent);
                activate(self.matrix.processor, target.then, sink.rows, extent);
            }
        }
    }
}
