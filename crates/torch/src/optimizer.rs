//! AdamW and SGD, as libtorch's fused kernels over a network's flat values.

use gridsight_recipe::{Algorithm, OptimizerSettings};
use tch::{Kind, Tensor};

use crate::bridge::{call, list};
use crate::error::Result;
use crate::network::{Network, Sections};

const ADAM_BETA2: f64 = 0.999;
const ADAM_EPSILON: f64 = 1e-8;

pub(crate) struct Optimizer {
    settings: OptimizerSettings,
    /// The running mean of the gradient.
    pub(crate) momentum: Tensor,
    /// The running mean of its square. Empty for SGD.
    pub(crate) variance: Tensor,
    /// Steps taken, kept on the device because only the device knows which it skipped.
    pub(crate) steps: Tensor,
}

impl Optimizer {
    pub(crate) fn new(network: &Network, settings: OptimizerSettings) -> Result<Self> {
        let zeros = |count: i64| Tensor::f_zeros([count], (Kind::Float, network.values().device()));
        let count = network.sections().biases.end;
        let variance = zeros(if settings.algorithm == Algorithm::AdamW { count } else { 0 })?;
        Ok(Self { settings, momentum: zeros(count)?, variance, steps: zeros(1)? })
    }

    /// Follows `gradient` / `divisor`, unless that is not finite. Returns 1 if it skipped the
    /// step, else 0, as a tensor so that nothing waits for the device.
    pub(crate) fn step(
        &mut self,
        network: &mut Network,
        gradient: &Tensor,
        divisor: &Tensor,
        rate: f64,
    ) -> Result<Tensor> {
        let OptimizerSettings { algorithm, momentum, weight_decay, max_gradient_norm } =
            self.settings;
        let length = gradient.f_dot(gradient)?.f_sqrt()?;
        let taken = length.f_isfinite()?.f_to_kind(Kind::Float)?;
        let skipped = taken.f_neg()?.f_add_scalar(1)?;
        // Dividing by more is what clips the gradient.
        let divisor = match max_gradient_norm {
            ..=0.0 => divisor.shallow_clone(),
            limit => divisor.f_maximum(&length.f_div_scalar(limit)?)?,
        };
        let _ = self.steps.f_add_(&taken)?;

        let Sections { kernels, biases, .. } = network.sections();
        for (section, decay) in [(kernels, weight_decay), (biases, 0.0)] {
            let part = |flat: &Tensor| flat.f_slice(0, section.start, section.end, 1);
            let values = part(network.values())?;
            let gradient = part(gradient)?;
            let mean = part(&self.momentum)?;
            let _ = match algorithm {
                Algorithm::AdamW => call!(
                    c"aten::_fused_adamw_",
                    &list([&values]),
                    &list([&gradient]),
                    &list([&mean]),
                    &list([&part(&self.variance)?]),
                    &Vec::new(), // AMSGrad's maxima
                    &list([&self.steps]),
                    rate,
                    momentum,
                    ADAM_BETA2,
                    decay,
                    ADAM_EPSILON,
                    false, // AMSGrad
                    false, // maximize
                    &divisor,
                    &skipped,
                )?,
                Algorithm::Sgd => call!(
                    c"aten::_fused_sgd_",
                    &list([&values]),
                    &list([&gradient]),
                    &if momentum > 0.0 { list([&mean]) } else { Vec::new() },
                    decay,
                    momentum,
                    rate,
                    0.0,   // dampening
                    false, // Nesterov
                    false, // maximize
                    false, // first step, which equals any other from zero momentum
                    &divisor,
                    &skipped,
                )?,
            };
        }
        network.refresh()?;
        Ok(skipped)
    }
}
