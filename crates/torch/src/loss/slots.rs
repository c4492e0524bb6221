//! Every predicted box of every head as one list, and box coding in tensor form.
//!
//! Slots run level by level, and within a level as `[row][col][anchor]`, which is how a
//! channels-last output already lies in memory.

use gridsight_encoding::{BoxCoding, Layout, Level, MAX_EXPONENT, Slot};
use gridsight_geometry::Size;
use tch::{Device, Tensor};

use super::boxes::Boxes;
use crate::error::{Error, Result};
use crate::transfer::{dims, expect_shape};

/// The slots of a network at one input size.
pub(super) struct Slots {
    pub(super) levels: Vec<Level>,
    /// Where each level's slots start, and last how many there are in all.
    starts: Vec<usize>,
    /// `[slots, 8]`: in pixels, the centre at offset 0, the centre's range and the prior's size;
    /// then whether the size is squared, twice.
    table: Tensor,
}

impl Slots {
    pub(super) fn new(levels: Vec<Level>, device: Device) -> Result<Self> {
        let (mut starts, mut table) = (vec![0], Vec::new());
        for Level { head, grid } in &levels {
            let (cell, range) = (grid.cell(), head.coding.scale_xy());
            let squared =
                matches!(head.coding, BoxCoding::Squared { .. } | BoxCoding::Direct { sqrt: true });
            let squared = f32::from(squared);
            for place in 0..grid.rows * grid.cols {
                for anchor in 0..head.boxes_per_cell() {
                    let slot = Slot { anchor, row: place / grid.cols, col: place % grid.cols };
                    let start = |index: usize| index as f32 - (range - 1.0) / 2.0;
                    let prior =
                        head.anchors().get(anchor).copied().unwrap_or(Size::from(grid.input));
                    table.extend([start(slot.col) * cell.width, start(slot.row) * cell.height]);
                    table.extend([range * cell.width, range * cell.height]);
                    table.extend([prior.width, prior.height, squared, squared]);
                }
            }
            starts.push(table.len() / 8);
        }
        let table = Tensor::f_from_slice(&table)?.f_view([-1, 8])?.f_to_device(device)?;
        Ok(Self { levels, starts, table })
    }

    /// Slots in one picture.
    pub(super) fn count(&self) -> usize {
        self.starts[self.levels.len()]
    }

    pub(super) fn index(&self, level: usize, slot: Slot) -> usize {
        let Level { head, grid } = &self.levels[level];
        self.starts[level] + (slot.row * grid.cols + slot.col) * head.boxes_per_cell() + slot.anchor
    }

    pub(super) fn is_cellwise(&self) -> bool {
        matches!(self.levels[0].head.layout, Layout::Cellwise { .. })
    }

    /// A network's outputs as `[batch, slots, 5 + classes]`: tx, ty, tw, th, objectness, classes.
    pub(super) fn gather(&self, outputs: &[Tensor], batch: i64) -> Result<Tensor> {
        if outputs.len() != self.levels.len() {
            let (expected, actual) = (vec![self.levels.len() as i64], vec![outputs.len() as i64]);
            return Err(Error::Shape { what: "the list of outputs", expected, actual });
        }
        let mut parts = Vec::new();
        for (output, Level { head, grid }) in outputs.iter().zip(&self.levels) {
            let shape = [&[batch], &dims(&head.output_shape(*grid))[..]].concat();
            expect_shape("an output", output, &shape)?;
            let (classes, boxes) = (head.classes as i64, head.boxes_per_cell() as i64);
            let by_slot = match head.layout {
                Layout::Anchored { .. } => output.f_permute([0, 2, 3, 1])?,
                Layout::Cellwise { side, .. } => {
                    let cells = (side * side) as i64;
                    let sizes = [cells * classes, cells * boxes, cells * boxes * 4];
                    let blocks = output.f_flatten(1, -1)?.f_split_with_sizes(sizes, 1)?;
                    let shared = blocks[0].f_reshape([batch, cells, 1, classes])?;
                    let fields = [
                        blocks[2].f_reshape([batch, cells, boxes, 4])?,
                        blocks[1].f_reshape([batch, cells, boxes, 1])?,
                        shared.f_expand([-1, -1, boxes, -1], false)?,
                    ];
                    Tensor::f_cat(&fields, 3)?
                }
            };
            parts.push(by_slot.f_reshape([batch, -1, 5 + classes])?);
        }
        Ok(Tensor::f_cat(&parts, 1)?)
    }

    /// The locations that the raw `[…, 4]` outputs stand for.
    pub(super) fn locations(&self, raw: &Tensor) -> Result<Tensor> {
        if self.is_cellwise() {
            return Ok(raw.shallow_clone());
        }
        Ok(Tensor::f_cat(&[raw.f_narrow(-1, 0, 2)?.f_sigmoid()?, raw.f_narrow(-1, 2, 2)?], -1)?)
    }

    /// The boxes of raw outputs: `[batch, slots, 4]` for every slot, or else `[…, 4]` for the slots
    /// `[…]` in `which`, which count on through the batch.
    pub(super) fn decode(&self, raw: &Tensor, which: Option<&Tensor>) -> Result<Boxes> {
        let table = match which {
            Some(which) => self.table.f_index(&[Some(which.f_remainder(self.count() as i64)?)])?,
            None => self.table.shallow_clone(),
        };
        let column = |index: i64| table.f_narrow(-1, 2 * index, 2);
        let (offset, side) = (raw.f_narrow(-1, 0, 2)?, raw.f_narrow(-1, 2, 2)?);
        let (offset, squared, plain) = if self.is_cellwise() {
            (offset, side.f_square()?, side)
        } else {
            let squared = side.f_sigmoid()?.f_square()?.f_mul_scalar(4)?;
            (offset.f_sigmoid()?, squared, side.f_clamp_max(f64::from(MAX_EXPONENT))?.f_exp()?)
        };
        Ok(Boxes {
            center: column(0)?.f_addcmul(&offset, &column(1)?)?,
            size: squared.f_where_self(&column(3)?.f_gt(0)?, &plain)?.f_mul(&column(2)?)?,
        })
    }
}
