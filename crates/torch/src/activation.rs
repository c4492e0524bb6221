//! Activations on tensors.

use gridsight_model::Activation;
use tch::Tensor;

use crate::bridge::call;
use crate::error::Result;

const LEAKY_SLOPE: f64 = Activation::LEAKY_SLOPE as f64;
const RELIE_SLOPE: f64 = Activation::RELIE_SLOPE as f64;

/// Applies `activation`, overwriting `x` wherever its gradient can be had from its result.
pub(crate) fn activate(mut x: Tensor, activation: Activation) -> Result<Tensor> {
    Ok(match activation {
        Activation::Linear => x,
        Activation::Relu => x.f_relu_()?,
        Activation::Relu6 => x.f_relu6()?,
        Activation::Leaky => call!(c"aten::leaky_relu_", &x, LEAKY_SLOPE)?,
        Activation::Relie => call!(c"aten::leaky_relu_", &x, RELIE_SLOPE)?,
        Activation::Ramp => x.f_relu()?.f_add(&x.f_mul_scalar(LEAKY_SLOPE)?)?,
        Activation::Logistic => x.f_sigmoid_()?,
        Activation::Loggy => x.f_mul_scalar(0.5)?.f_tanh_()?,
        Activation::Tanh => x.f_tanh_()?,
        Activation::Elu => x.f_elu()?,
        Activation::Selu => call!(
            c"aten::elu",
            &x,
            f64::from(Activation::SELU_ALPHA),
            f64::from(Activation::SELU_SCALE)
        )?,
        Activation::Swish => x.f_silu()?,
        Activation::Mish => x.f_mish()?,
        Activation::HardSigmoid => x.f_hardsigmoid()?,
        Activation::HardSwish => x.f_hardswish()?,
    })
}

/// The name and numbers under which oneDNN applies `activation` inside a convolution, if it can.
pub(crate) fn fused(activation: Activation) -> Option<(&'static str, &'static [f64])> {
    Some(match activation {
        Activation::Linear => ("none", &[]),
        Activation::Relu => ("relu", &[]),
        Activation::Relu6 => ("hardtanh", &[0.0, 6.0]),
        Activation::Leaky => ("leaky_relu", &[LEAKY_SLOPE]),
        Activation::Relie => ("leaky_relu", &[RELIE_SLOPE]),
        Activation::Logistic => ("sigmoid", &[]),
        Activation::Tanh => ("tanh", &[]),
        Activation::Swish => ("swish", &[]),
        Activation::HardSigmoid => ("hardsigmoid", &[]),
        Activation::HardSwish => ("hardswish", &[]),
        Activation::Ramp
        | Activation::Loggy
        | Activation::Elu
        | Activation::Selu
        | Activation::Mish => return None,
    })
}
