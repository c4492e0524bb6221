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

/// Raw outputs as `[…, fields]`, a row for each slot, with the fields in the order of [`Head::fields`].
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
    /// The rows of `slots`, in that tensor's shape.
    pub(super) fn select(&self, slots: &Tensor) -> Result<Self> {
        let rows = self.rows.f_index_select(0, &slots.f_view(-1)?)?.f_to_kind(self.kind)?;
        Ok(self.with_rows(rows.f_unflatten(0, slots.size())?))
    }

    /// The rows as `[batch, slots, fields]`, with no gradient.
    pub(super) fn by_picture(&self, slots: &Slots) -> Result<Self> {
        Ok(self.with_rows(self.rows.f_detach()?.f_unflatten(0, [-1, slots.count() as i64])?))
    }

    /// All fields, in the network's own precision.
    pub(super) fn rows(&self) -> &Tensor {
        &self.rows
    }

    /// `[…, box outputs]`.
    pub(super) fn boxes(&self) -> Result<Tensor> {
        self.part(&self.columns.boxes)
    }

    /// `[…]`. Only for heads that have it.
    pub(super) fn objectness(&self) -> Result<Tensor> {
        Ok(self.rows.f_select(-1, self.columns.objectness)?.f_to_kind(self.kind)?)
    }

    /// `[…, classes]`.
    pub(super) fn classes(&self) -> Result<Tensor> {
        self.part(&self.columns.classes)
    }

    fn part(&self, columns: &Range<i64>) -> Result<Tensor> {
        Ok(self.rows.f_slice(-1, columns.start, columns.end, 1)?.f_to_kind(self.kind)?)
    }

    fn with_rows(&self, rows: Tensor) -> Self {
        Self { rows, columns: self.columns.clone(), kind: self.kind }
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

    fn centers(&self) -> Result<Tensor> {
        Ok(self.origin.f_add(&self.range.f_mul_scalar(0.5)?)?)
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

    /// The middle of each slot's cell, as `[slots, 2]`.
    pub(super) fn centers(&self) -> Result<Tensor> {
        self.coding.centers()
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
                Family::Anchored | Family::AnchorFree => output.f_permute([0, 2, 3, 1])?,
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
            Family::AnchorFree | Family::Cellwise => raw.shallow_clone(),
        })
    }

    /// The boxes of raw box outputs: `[batch, slots, _]` for every slot, or else `[…, _]` for the
    /// slots `[…]` in `which`, which count on through the batch.
    pub(super) fn decode(&self, raw: &Tensor, which: Option<&Tensor>) -> Result<Boxes> {
        let coding = match which {
            Some(which) => &self.coding_of(which)?,
            None => &self.coding,
        };
        let first = raw.f_narrow(-1, 0, 2)?;
        let second = raw.f_narrow(-1, 2, 2)?;
        let exponential = || second.f_clamp_max(f64::from(MAX_EXPONENT))?.f_exp();
        // The centre's place in its range, and the size as a multiple of the prior.
        let (offset, size) = match (self.family, self.head().coding) {
            (Family::Anchored, _) => {
                // Levels may differ in their coding, so each size is worked out both ways.
                let squared = second.f_sigmoid()?.f_square()?.f_mul_scalar(4)?;
                (first.f_sigmoid()?, squared.f_where_self(&coding.is_squared, &exponential()?)?)
            }
            (Family::Cellwise, _) => {
                (first, second.f_square()?.f_where_self(&coding.is_squared, &second)?)
            }
            (Family::AnchorFree, BoxCoding::Distances { bins }) => {
                let distances = mean_of_bins(raw, bins as i64)?;
                let before = distances.f_narrow(-1, 0, 2)?;
                let after = distances.f_narrow(-1, 2, 2)?;
                (after.f_sub(&before)?.f_add_scalar(1)?.f_mul_scalar(0.5)?, before.f_add(&after)?)
            }
            (Family::AnchorFree, _) => (first, exponential()?),
        };
        Ok(Boxes {
            center: coding.origin.f_addcmul(&offset, &coding.range)?,
            size: size.f_mul(&coding.prior)?,
        })
    }

    /// From the middle of each slot in `which` to the left, top, right and bottom of `boxes`, in
    /// cells, as `[…, 4]`.
    pub(super) fn distances_to(&self, boxes: &Boxes, which: &Tensor) -> Result<Tensor> {
        let coding = self.coding_of(which)?;
        let shift = boxes.center.f_sub(&coding.centers()?)?.f_div(&coding.range)?;
        let reach = boxes.size.f_mul_scalar(0.5)?.f_div(&coding.range)?;
        Ok(Tensor::f_cat(&[reach.f_sub(&shift)?, reach.f_add(&shift)?], -1)?)
    }

    fn coding_of(&self, which: &Tensor) -> Result<Coding> {
        self.coding.select(&which.f_remainder(self.count() as i64)?)
    }
}

/// The four distances that `[…, 4 × bins]` stand for.
fn mean_of_bins(raw: &Tensor, bins: i64) -> Result<Tensor> {
    if bins == 1 {
        return Ok(raw.shallow_clone());
    }
    let probabilities = raw.f_unflatten(-1, [4, bins])?.f_softmax(-1, None)?;
    let values = Tensor::f_arange(bins, (raw.kind(), raw.device()))?;
    Ok(probabilities.f_mul(&values)?.f_sum_dim_intlist(-1, false, None)?)
}
