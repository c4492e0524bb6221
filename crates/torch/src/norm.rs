//! Batch norm that learns, with the activation that follows it.

use gridsight_model::Activation;
use tch::Tensor;

use crate::activation::activate;
use crate::error::Result;
use crate::kernels::{self, BatchStatistics};

/// How much of each batch's statistics goes into the running ones.
const MOMENTUM: f64 = 0.1;

/// A layer's f32 `[channels]` tensors. `mean` and `variance` are its running statistics.
pub(crate) struct Norm {
    pub(crate) scale: Tensor,
    pub(crate) shift: Tensor,
    pub(crate) mean: Tensor,
    pub(crate) variance: Tensor,
    pub(crate) epsilon: f32,
}

impl Norm {
    /// With `from_batch`, it uses the statistics of `x`, and moves the running ones toward them.
    pub(crate) fn apply(
        &self,
        x: &Tensor,
        activation: Activation,
        from_batch: bool,
    ) -> Result<Tensor> {
        // A channel with a single value has no variance, as when one picture is pooled.
        let from_batch = from_batch && x.numel() as i64 > x.size()[1];
        if !kernels::accept(x) {
            return self.on_libtorch(x, activation, from_batch);
        }
        if !from_batch {
            return kernels::stored_norm(x, self, activation);
        }
        let (y, BatchStatistics { mean, variance }) = kernels::batch_norm(x, self, activation)?;
        move_toward(&self.mean, &mean)?;
        move_toward(&self.variance, &variance)?;
        Ok(y)
    }

    pub(crate) fn on_libtorch(
        &self,
        x: &Tensor,
        activation: Activation,
        from_batch: bool,
    ) -> Result<Tensor> {
        let [scale, shift, mean, variance] =
            [&self.scale, &self.shift, &self.mean, &self.variance].map(Some);
        let epsilon = self.epsilon.into();
        activate(
            x.f_batch_norm(scale, shift, mean, variance, from_batch, MOMENTUM, epsilon, true)?,
            activation,
        )
    }
}

fn move_toward(running: &Tensor, batch: &[f32]) -> Result<()> {
    let _ = running.shallow_clone().f_lerp_(&Tensor::f_from_slice(batch)?, MOMENTUM)?;
    Ok(())
}
