//! Every predicted box of every head as one list, and box coding in tensor form.
//!
//! Slots run level by level, and within a level as `[row][col][anchor]`, which is how an NHWC
//! output already lies in memory.

use std::ops::Range;

use gridsight_encoding::{BoxCoding, Field, Head, Level, MAX_EXPONENT, Slot};
use tch::{Device, Kind, Tensor};

use super::boxes::Boxes;
use super::family::Family;
use crate::error::{Error, Result};
use crate::transfer::{dims, expect_shape};

/// The slots of a network at one input size.
pub(super) struct Slots {
    pub(super) levels: Vec<Level>,
    pub(super) family: Family,
    /// Where each level's slots start, and last how many there are in all.
    starts: Vec<usize>,
    coding: Coding,
    /// For a cellwise head, the channel of each slot's each field.
    channels: Tensor,
}

/// What turns each slot's outputs into a box. Each is `[slots, 2]`, for x and y, in pixels.
struct Coding {
    /// The centre at an offset of 0.
    origin: Tensor,
    /// How far an offset of 1 moves it.
    range: Tensor,
    /// The size that a box's is a multiple of.
    prior: Tensor,
    /// Whether that multiple is a square. This one is `[slots, 1]`.
    is_squared: Tensor,
}

/// Raw outputs as `[slots, fields]`, with the fields in the order of [`Head::fields`].
pub(super) struct Outputs {
    rows: Tensor,
    columns: Columns,
    /// The precision that the loss is computed in, and that each part is given in.
    pub(super) kind: Kind,
}

#[derive(Clone)]
struct Columns {
    boxes: Range<i64>,
    objectness: i64,
    classes: Range<i64>,
}

impl Columns {
    fn of(head: &Head) -> Self {
        let span = |is_wanted: fn(&Field) -> bool| {
            let start = head.fields().take_while(|field| !is_wanted(field)).count() as i64;
            start..start + head.fields().filter(is_wanted).count() as i64
        };
        Self {
            boxes: span(|field| matches!(field, Field::Box(_))),
            objectness: span(|field| matches!(field, Field::Objectness)).start,
            classes: span(|field| matches!(field, Field::Class(_))),
        }
    }
}

impl Outputs {
    /// The rows of some `slots`.
    pub(super) fn select(&self, slots: &Tensor) -> Result<Self> {
        let rows = self.rows.f_index_select(0, slots)?.f_to_kind(self.kind)?;
        Ok(Self { rows, columns: self.columns.clone(), kind: self.kind })
    }

    /// `[slots, 4]`.
    pub(super) fn boxes(&self) -> Result<Tensor> {
        self.part(&self.columns.boxes)
    }

    /// `[slots]`.
    pub(super) fn objectness(&self) -> Result<Tensor> {
        Ok(self.rows.f_select(1, self.columns.objectness)?.f_to_kind(self.kind)?)
    }

    /// `[slots, classes]`.
    pub(super) fn classes(&self) -> Result<Tensor> {
        self.part(&self.columns.classes)
    }

    fn part(&self, columns: &Range<i64>) -> Result<Tensor> {
        Ok(self.rows.f_slice(1, columns.start, columns.end, 1)?.f_to_kind(self.kind)?)
    }
}

/// A level's slots, in order.
fn slots_of(Level { head, grid }: &Level) -> impl Iterator<Item = Slot> {
    let cells = (0..grid.rows).flat_map(|row| (0..grid.cols).map(move |col| (row, col)));
    let boxes = head.boxes_per_cell();
    cells.flat_map(move |(row, col)| (0..boxes).map(move |anchor| Slot { anchor, row, col }))
}

impl Coding {
    fn new(levels: &[Level], device: Device) -> Result<Self> {
        let [mut origin, mut range, mut prior] = [const { Vec::new() }; 3];
        let mut is_squared = Vec::new();
        for level @ Level { head, grid } in levels {
            let cell = head.cell(*grid);
            let scale = head.coding.scale_xy();
            let start = |index: usize| index as f32 - (scale - 1.0) / 2.0;
            let squares =
                matches!(head.coding, BoxCoding::Squared { .. } | BoxCoding::Direct { sqrt: true });
            for slot in slots_of(level) {
                let size = head.prior(*grid, slot);
                origin.extend([start(slot.col) * cell.width, start(slot.row) * cell.height]);
                range.extend([scale * cell.width, scale * cell.height]);
                prior.extend([size.width, size.height]);
                is_squared.push(squares);
            }
        }
        let pairs =
            |values: &[f32]| Tensor::f_from_slice(values)?.f_view([-1, 2])?.f_to_device(device);
        Ok(Self {
            origin: pairs(&origin)?,
            range: pairs(&range)?,
            prior: pairs(&prior)?,
            is_squared: Tensor::f_from_slice(&is_squared)?.f_view([-1, 1])?.f_to_device(device)?,
        })
    }

    fn select(&self, slots: &Tensor) -> Result<Self> {
        let rows = |all: &Tensor| all.f_index(&[Some(slots)]);
        Ok(Self {
            origin: rows(&self.origin)?,
            range: rows(&self.range)?,
            prior: rows(&self.prior)?,
            is_squared: rows(&self.is_squared)?,
        })
    }
}

impl Slots {
    pub(super) fn new(levels: Vec<Level>, family: Family, device: Device) -> Result<Self> {
        let mut starts = vec![0];
        for (index, level) in levels.iter().enumerate() {
            starts.push(starts[index] + slots_of(level).count());
        }
        let mut channels = Vec::new();
        if family == Family::Cellwise {
            let head = &levels[0].head;
            for slot in slots_of(&levels[0]) {
                channels.extend(head.fields().map(|field| head.position(slot, field)[0] as i64));
            }
        }
        let channels = Tensor::f_from_slice(&channels)?.f_to_device(device)?;
        let coding = Coding::new(&levels, device)?;
        Ok(Self { levels, family, starts, coding, channels })
    }

    /// The first head. All have its classes and its fields.
    pub(super) fn head(&self) -> &Head {
        &self.levels[0].head
    }

    /// Slots in one picture.
    pub(super) fn count(&self) -> usize {
        self.starts[self.levels.len()]
    }

    pub(super) fn index(&self, level: usize, slot: Slot) -> usize {
        let Level { head, grid } = &self.levels[level];
        self.starts[level] + (slot.row * grid.cols + slot.col) * head.boxes_per_cell() + slot.anchor
    }

    /// A network's outputs, with a row for each slot of each picture in turn.
    pub(super) fn gather(&self, outputs: &[Tensor], batch: i64) -> Result<Outputs> {
        if outputs.len() != self.levels.len() {
            return Err(Error::Shape {
                what: "the list of outputs",
                expected: vec![self.levels.len() as i64],
                actual: vec![outputs.len() as i64],
            });
        }
        let fields = self.head().fields().count() as i64;
        let mut parts = Vec::new();
        for (output, Level { head, grid }) in outputs.iter().zip(&self.levels) {
            let shape = [&[batch], &dims(&head.output_shape(*grid))[..]].concat();
            expect_shape("an output", output, &shape)?;
            let by_slot = match self.family {
                Family::Anchored => output.f_permute([0, 2, 3, 1])?,
                Family::Cellwise => output.f_flatten(1, -1)?.f_index_select(1, &self.channels)?,
            };
            parts.push(by_slot.f_reshape([batch, -1, fields])?);
        }
        let rows = Tensor::f_cat(&parts, 1)?.f_flatten(0, 1)?;
        let kind = if rows.kind() == Kind::Double { Kind::Double } else { Kind::Float };
        Ok(Outputs { rows, columns: Columns::of(self.head()), kind })
    }

    /// The locations that the raw `[…, 4]` outputs stand for.
    pub(super) fn locations(&self, raw: &Tensor) -> Result<Tensor> {
        Ok(match self.family {
            Family::Anchored => {
                Tensor::f_cat(&[raw.f_narrow(-1, 0, 2)?.f_sigmoid()?, raw.f_narrow(-1, 2, 2)?], -1)?
            }
            Family::Cellwise => raw.shallow_clone(),
        })
    }

    /// The boxes of raw outputs: `[batch, slots, 4]` for every slot, or else `[…, 4]` for the slots
    /// `[…]` in `which`, which count on through the batch.
    pub(super) fn decode(&self, raw: &Tensor, which: Option<&Tensor>) -> Result<Boxes> {
        let coding = match which {
            Some(which) => &self.coding.select(&which.f_remainder(self.count() as i64)?)?,
            None => &self.coding,
        };
        let offset = raw.f_narrow(-1, 0, 2)?;
        let side = raw.f_narrow(-1, 2, 2)?;
        // Levels may differ in their coding, so each size is worked out both ways.
        let (offset, squared, plain) = match self.family {
            Family::Anchored => {
                let squared = side.f_sigmoid()?.f_square()?.f_mul_scalar(4)?;
                (offset.f_sigmoid()?, squared, side.f_clamp_max(f64::from(MAX_EXPONENT))?.f_exp()?)
            }
            Family::Cellwise => (offset, side.f_square()?, side),
        };
        Ok(Boxes {
            center: coding.origin.f_addcmul(&offset, &coding.range)?,
            size: squared.f_where_self(&coding.is_squared, &plain)?.f_mul(&coding.prior)?,
        })
    }
}
