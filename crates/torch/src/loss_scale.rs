//! Dynamic loss scaling, which keeps small f16 gradients from vanishing.

use tch::{Kind, Tensor};

use crate::bridge::call;
use crate::device::Compute;
use crate::error::Result;

const FIRST_SCALE: f32 = 1024.0;
/// The scale doubles after this many steps without overflow, and halves at each overflow.
const GROWTH_INTERVAL: i64 = 2000;

pub(crate) struct LossScale {
    /// `[1]`: multiplies the loss. It stays 1 unless the precision is f16.
    pub(crate) factor: Tensor,
    /// `[1]`, only for f16.
    pub(crate) steps_since_overflow: Option<Tensor>,
}

impl LossScale {
    pub(crate) fn new(Compute { device, kind }: Compute) -> Result<Self> {
        let factor = |value: f32| Tensor::f_from_slice(&[value])?.f_to_device(device);
        if kind != Kind::Half {
            return Ok(Self { factor: factor(1.0)?, steps_since_overflow: None });
        }
        let steps = Tensor::f_zeros([1], (Kind::Int, device))?;
        Ok(Self { factor: factor(FIRST_SCALE)?, steps_since_overflow: Some(steps) })
    }

    /// Counts a step. `overflowed` holds 1 if its gradient was not finite, and otherwise 0.
    pub(crate) fn update(&mut self, overflowed: &Tensor) -> Result<()> {
        if let Some(steps) = &self.steps_since_overflow {
            let growth = 2.0;
            let backoff = 0.5;
            let _ = call!(
                c"aten::_amp_update_scale_",
                &self.factor,
                steps,
                overflowed,
                growth,
                backoff,
                GROWTH_INTERVAL
            )?;
        }
        Ok(())
    }
}
