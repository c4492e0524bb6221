//! The IoU family on tensors, with gradients.

use std::f64::consts::PI;

use tch::Tensor;

use crate::error::Result;

/// Keeps a ratio finite when a box has shrunk to nothing. In square pixels, or pixels.
const TINY: f64 = 1e-9;

/// Boxes in pixels, as two `[…, 2]` tensors. Two sets broadcast against each other.
pub(super) struct Boxes {
    pub(super) center: Tensor,
    pub(super) size: Tensor,
}

impl Boxes {
    /// From `[…, 4]`: the centre's x and y, width and height.
    pub(super) fn new(rows: &Tensor) -> Result<Self> {
        Ok(Self { center: rows.f_narrow(-1, 0, 2)?, size: rows.f_narrow(-1, 2, 2)? })
    }

    pub(super) fn unsqueeze(&self, axis: i64) -> Result<Self> {
        Ok(Self { center: self.center.f_unsqueeze(axis)?, size: self.size.f_unsqueeze(axis)? })
    }

    /// Intersection over union, as `[…]`.
    pub(super) fn iou(&self, other: &Self) -> Result<Tensor> {
        // Axis by axis, so that comparing every slot with every truth has long inner loops.
        let overlap = |axis| -> Result<Tensor> {
            let [low, high] = self.edges(axis)?;
            let [other_low, other_high] = other.edges(axis)?;
            Ok(high.f_minimum(&other_high)?.f_sub(&low.f_maximum(&other_low)?)?.f_relu()?)
        };
        let shared = overlap(0)?.f_mul(&overlap(1)?)?;
        let union = self.area()?.f_add(&other.area()?)?.f_sub(&shared)?;
        Ok(shared.f_div(&union.f_clamp_min(TINY)?)?)
    }

    /// 1 − CIoU, which adds to 1 − `iou` the distance between centres and the difference in shape.
    pub(super) fn ciou_errors(&self, other: &Self, iou: &Tensor) -> Result<Tensor> {
        let squared_length =
            |vector: &Tensor| vector.f_square()?.f_sum_dim_intlist(-1, false, None);
        let gap = self.center.f_sub(&other.center)?;
        let spanned = self.size.f_add(&other.size)?.f_mul_scalar(0.5)?.f_add(&gap.f_abs()?)?;
        let enclosing = spanned.f_maximum(&self.size.f_maximum(&other.size)?)?;
        let distance =
            squared_length(&gap)?.f_div(&squared_length(&enclosing)?.f_clamp_min(TINY)?)?;
        let aspect =
            self.angle()?.f_sub(&other.angle()?)?.f_square()?.f_mul_scalar(4.0 / (PI * PI))?;
        // α only weighs the aspect term, so no gradient passes through it.
        let alpha = aspect.f_div(&aspect.f_sub(iou)?.f_add_scalar(1.0 + 1e-6)?)?.f_detach()?;
        Ok(distance.f_addcmul(&alpha, &aspect)?.f_sub(iou)?.f_add_scalar(1)?)
    }

    fn edges(&self, axis: i64) -> Result<[Tensor; 2]> {
        let center = self.center.f_select(-1, axis)?;
        let reach = self.size.f_select(-1, axis)?.f_mul_scalar(0.5)?;
        Ok([center.f_sub(&reach)?, center.f_add(&reach)?])
    }

    fn area(&self) -> Result<Tensor> {
        // Predicted distances can put a box's edges the wrong way round.
        let size = self.size.f_relu()?;
        Ok(size.f_select(-1, 0)?.f_mul(&size.f_select(-1, 1)?)?)
    }

    fn angle(&self) -> Result<Tensor> {
        let height = self.size.f_select(-1, 1)?.f_clamp_min(TINY)?;
        Ok(self.size.f_select(-1, 0)?.f_atan2(&height)?)
    }
}
