//! AdamW and SGD, as libtorch's fused kernels over a network's flat values.

use std::ops::Range;

use gridsight_model::Role;
use gridsight_recipe::{Algorithm, OptimizerSettings};
use tch::{Kind, Tensor};

use crate::bridge::{call, list};
use crate::error::Result;
use crate::network::Network;

const ADAM_BETA2: f64 = 0.999;
const ADAM_EPSILON: f64 = 1e-8;

/// The parts of a network's flat values that follow their gradients alike.
struct ParameterGroup {
    /// Multiplies the learning rate.
    rate_factor: f64,
    decay: f64,
    parts: Vec<Range<i64>>,
}

pub(crate) struct Optimizer {
    settings: OptimizerSettings,
    groups: Vec<ParameterGroup>,
    /// The running mean of the gradient.
    pub(crate) momentum: Tensor,
    /// The running mean of its square. Empty for SGD.
    pub(crate) variance: Tensor,
    /// Steps taken, kept on the device because only the device knows which it skipped.
    pub(crate) steps: Tensor,
}

impl Optimizer {
    /// `rate_factors` multiply the learning rate, node by node. Where there is none, it is 1.
    pub(crate) fn new(
        network: &Network,
        settings: OptimizerSettings,
        rate_factors: &[f64],
    ) -> Result<Self> {
        let zeros = |count: i64| Tensor::f_zeros([count], (Kind::Float, network.values().device()));
        let count = network.sections().biases.end;
        let variance = zeros(if settings.algorithm == Algorithm::AdamW { count } else { 0 })?;
        let groups = groups(network, settings.weight_decay, rate_factors);
        Ok(Self { settings, groups, momentum: zeros(count)?, variance, steps: zeros(1)? })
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
        let OptimizerSettings { algorithm, momentum, max_gradient_norm, .. } = self.settings;
        let length = gradient.f_dot(gradient)?.f_sqrt()?;
        let taken = length.f_isfinite()?.f_to_kind(Kind::Float)?;
        let skipped = taken.f_neg()?.f_add_scalar(1)?;
        // Dividing by more is what clips the gradient.
        let divisor = match max_gradient_norm {
            ..=0.0 => divisor.shallow_clone(),
            limit => divisor.f_maximum(&length.f_div_scalar(limit)?)?,
        };
        let _ = self.steps.f_add_(&taken)?;

        for &ParameterGroup { rate_factor, decay, ref parts } in &self.groups {
            let parts_of = |flat: &Tensor| -> Result<Vec<Tensor>> {
                parts.iter().map(|part| Ok(flat.f_slice(0, part.start, part.end, 1)?)).collect()
            };
            let values = parts_of(network.values())?;
            let gradient = parts_of(gradient)?;
            let mean = parts_of(&self.momentum)?;
            let rate = rate * rate_factor;
            let _ = match algorithm {
                Algorithm::AdamW => call!(
                    c"aten::_fused_adamw_",
                    &list(&values),
                    &list(&gradient),
                    &list(&mean),
                    &list(&parts_of(&self.variance)?),
                    &Vec::new(), // AMSGrad's maxima
                    &list(vec![&self.steps; parts.len()]),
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
                    &list(&values),
                    &list(&gradient),
                    &if momentum > 0.0 { list(&mean) } else { Vec::new() },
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

fn groups(network: &Network, weight_decay: f64, rate_factors: &[f64]) -> Vec<ParameterGroup> {
    let mut groups: Vec<ParameterGroup> = Vec::new();
    for (parameter, place) in network.learned() {
        let rate_factor = rate_factors.get(parameter.node).copied().unwrap_or(1.0);
        let decay = if parameter.role == Role::Weight { weight_decay } else { 0.0 };
        let is_alike =
            |it: &&mut ParameterGroup| it.rate_factor == rate_factor && it.decay == decay;
        let Some(group) = groups.iter_mut().find(is_alike) else {
            groups.push(ParameterGroup { rate_factor, decay, parts: vec![place] });
            continue;
        };
        match group.parts.last_mut() {
            Some(last) if last.end == place.start => last.end = place.end,
            _ => group.parts.push(place),
        }
    }
    groups
}
