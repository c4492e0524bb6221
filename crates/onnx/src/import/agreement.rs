//! Whether one of our heads decodes a probe as the file's own tail did.

use gridsight_encoding::{Field, Grid, Head, Predictions, RoundedConstants, Slot};
use gridsight_geometry::{ImageSize, Rect, Size};
use ndarray::ArrayView3;

use super::rounding;

/// About how many of a head's slots are compared.
const SAMPLES: usize = 512;
const SCORE_TOLERANCE: f32 = 1e-4;
/// In pixels, for a box near the origin.
const BOX_TOLERANCE: f32 = 0.01;

/// A result of the tail, with one axis taken as its columns and all others as its rows.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    values: &'a [f32],
    columns: usize,
    /// The product of the axes after the columns'.
    inner: usize,
}

impl<'a> Table<'a> {
    /// Every way to read `values`, which are in row-major order.
    pub(super) fn all(values: &'a [f32], shape: &[usize]) -> Vec<Self> {
        let along = |axis: usize| Self {
            values,
            columns: shape[axis],
            inner: shape[axis + 1..].iter().product(),
        };
        let one_column = Self { values, columns: 1, inner: 1 };
        (0..shape.len()).filter(|&axis| shape[axis] > 1).map(along).chain([one_column]).collect()
    }

    fn rows(self) -> usize {
        self.values.len() / self.columns
    }

    fn get(self, row: usize, column: usize) -> f32 {
        self.values[(row / self.inner * self.columns + column) * self.inner + row % self.inner]
    }
}

/// The rows that a head's slots have in the tables with `total` rows.
#[derive(Clone, Copy)]
struct Rows {
    total: usize,
    first: usize,
    /// Whether a cell's boxes are neighbours, rather than an anchor's.
    is_by_cell: bool,
}

/// How far a file's tail takes its boxes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Boxes {
    /// To pixels, where they agree with ours.
    Decoded,
    /// It hands the raw numbers on, so only convention says what they mean.
    Raw,
}

#[derive(Clone, Copy)]
enum BoxForm {
    Corners,
    CentreAndSize,
}

/// A head, and the probe that stood in for its output.
pub(super) struct Trial<'a> {
    head: &'a Head,
    predictions: Predictions<'a>,
    grid: Grid,
    slots: Vec<Slot>,
    tables: &'a [Table<'a>],
}

impl<'a> Trial<'a> {
    /// `None` if `raw` does not have the head's shape.
    pub(super) fn new(
        head: &'a Head,
        input: ImageSize,
        raw: ArrayView3<'a, f32>,
        tables: &'a [Table<'a>],
    ) -> Option<Self> {
        let predictions = Predictions::new(head, input, raw).ok()?;
        let grid = predictions.grid();
        let count = grid.rows * grid.cols * head.boxes_per_cell();
        // An odd step wanders across the columns of the usual grids.
        let slots = grid.slots(head.boxes_per_cell()).step_by((count / SAMPLES) | 1).collect();
        Some(Self { head, predictions, grid, slots, tables })
    }

    /// How the tail gives this head's boxes, if it gives them and its scores.
    pub(super) fn agreement(&self) -> Option<Boxes> {
        let rows = self.find_scores()?;
        if self.box_readings(rows, &self.slots).any(|rects| self.has_boxes(&rects)) {
            return Some(Boxes::Decoded);
        }
        let outputs = self.head.coding.outputs();
        let raw =
            |slot| (0..outputs).map(|it| self.predictions.get(slot, Field::Box(it))).collect();
        let raw: Vec<Vec<f32>> = self.slots.iter().copied().map(raw).collect();
        self.tables_with(rows).any(|table| self.holds(table, rows, 0, &raw)).then_some(Boxes::Raw)
    }

    /// For a head whose anchors are all 1×1: the anchors that would give the tail's sizes, for
    /// each way of reading its boxes.
    pub(super) fn measure_anchors(&self) -> Vec<Vec<Size>> {
        let Some(rows) = self.find_scores() else { return Vec::new() };
        let anchor = |rects: &[Rect], anchor: usize| {
            let pairs = self.slots.iter().zip(rects).filter(|(slot, _)| slot.anchor == anchor);
            let sizes =
                pairs.map(|(&slot, rect)| (rect.size(), self.predictions.rect(slot).size()));
            let ratio = |side: fn(Size) -> f32| {
                let theirs: f64 = sizes.clone().map(|(size, _)| f64::from(side(size))).sum();
                let ours: f64 = sizes.clone().map(|(_, size)| f64::from(side(size))).sum();
                ((theirs / ours * 1e3).round() / 1e3) as f32
            };
            Size::new(ratio(|size| size.width), ratio(|size| size.height))
        };
        let anchors = 0..self.head.boxes_per_cell();
        self.box_readings(rows, &self.slots)
            .map(|rects| anchors.clone().map(|it| anchor(&rects, it)).collect())
            .collect()
    }

    /// For a head of distances: the constants that would give the tail's boxes, for each way of
    /// reading them.
    pub(super) fn measure_constants(&self) -> Vec<RoundedConstants> {
        let Some(rows) = self.find_scores() else { return Vec::new() };
        let slots: Vec<Slot> = self.grid.slots(1).collect();
        let readings = self.box_readings(rows, &slots);
        readings.filter_map(|rects| rounding::measure(&self.predictions, &rects)).collect()
    }

    /// The rows that hold the scores: whole, or as objectness and then class probabilities.
    fn find_scores(&self) -> Option<Rows> {
        let mut products = Vec::new();
        let mut factors = Vec::new();
        for &slot in &self.slots {
            let objectness = self.predictions.objectness(slot);
            let probabilities = self.predictions.class_probabilities(slot);
            products.push(probabilities.clone().map(|it| objectness * it).collect());
            factors.push([objectness].into_iter().chain(probabilities).collect());
        }
        self.find_last_columns(&products).or_else(|| self.find_last_columns(&factors))
    }

    /// The rows in which a table ends with `expected`, after at most a box and an objectness.
    fn find_last_columns(&self, expected: &[Vec<f32>]) -> Option<Rows> {
        let width = expected.first()?.len();
        for &table in self.tables {
            let Some(column @ 0..=5) = table.columns.checked_sub(width) else { continue };
            let total = table.rows();
            for first in 0..(total + 1).saturating_sub(self.count()) {
                let mut orders =
                    [false, true].into_iter().map(|is_by_cell| Rows { total, first, is_by_cell });
                if let Some(rows) = orders.find(|&rows| self.holds(table, rows, column, expected)) {
                    return Some(rows);
                }
            }
        }
        None
    }

    /// Whether `table` has each slot's `expected` numbers from `column` on.
    fn holds(&self, table: Table<'_>, rows: Rows, column: usize, expected: &[Vec<f32>]) -> bool {
        self.slots.iter().zip(expected).all(|(&slot, numbers)| {
            let row = self.row(rows, slot);
            let is_close = |(at, number): (usize, &f32)| {
                (table.get(row, at) - number).abs() <= SCORE_TOLERANCE * number.abs().max(1.0)
            };
            column + numbers.len() <= table.columns && (column..).zip(numbers).all(is_close)
        })
    }

    /// The boxes of `slots`, for each way of reading the first four columns of a table with `rows`.
    fn box_readings(&self, rows: Rows, slots: &[Slot]) -> impl Iterator<Item = Vec<Rect>> {
        let tables = self.tables_with(rows).filter(|table| table.columns >= 4);
        let forms = [BoxForm::CentreAndSize, BoxForm::Corners];
        tables.flat_map(move |table| forms.map(|form| (table, form))).map(move |(table, form)| {
            let rect = |&slot: &Slot| {
                let [a, b, c, d] =
                    std::array::from_fn(|column| table.get(self.row(rows, slot), column));
                match form {
                    BoxForm::Corners => Rect::new(a, b, c, d),
                    BoxForm::CentreAndSize => Rect::from_center([a, b], Size::new(c, d)),
                }
            };
            slots.iter().map(rect).collect()
        })
    }

    fn has_boxes(&self, theirs: &[Rect]) -> bool {
        self.slots.iter().zip(theirs).all(|(&slot, &theirs)| {
            let ours = <[f32; 4]>::from(self.predictions.rect(slot));
            // Rounding grows with the largest of a box's numbers.
            let tolerance =
                BOX_TOLERANCE + 1e-5 * ours.iter().fold(0.0, |top, it| it.abs().max(top));
            ours.iter().zip(<[f32; 4]>::from(theirs)).all(|(a, b)| (a - b).abs() <= tolerance)
        })
    }

    fn tables_with(&self, rows: Rows) -> impl Iterator<Item = Table<'a>> + use<'a> {
        self.tables.iter().copied().filter(move |table| table.rows() == rows.total)
    }

    fn count(&self) -> usize {
        self.grid.rows * self.grid.cols * self.head.boxes_per_cell()
    }

    fn row(&self, rows: Rows, Slot { anchor, row, col }: Slot) -> usize {
        let cell = row * self.grid.cols + col;
        rows.first
            + match rows.is_by_cell {
                true => cell * self.head.boxes_per_cell() + anchor,
                false => anchor * self.grid.rows * self.grid.cols + cell,
            }
    }
}
