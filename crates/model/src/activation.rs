//! The elementwise functions that end a node.

use serde::{Deserialize, Serialize};

/// An elementwise function. [`Activation::apply`] is its definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// x.
    #[default]
    Linear,
    /// max(x, 0).
    Relu,
    /// x clamped to 0…6.
    Relu6,
    /// x, or 0.1x below zero.
    Leaky,
    /// x, or 0.01x below zero.
    Relie,
    /// max(x, 0) + 0.1x.
    Ramp,
    /// σ(x).
    Logistic,
    /// 2σ(x) − 1.
    Loggy,
    /// tanh x.
    Tanh,
    /// x, or eˣ − 1 below zero.
    Elu,
    /// 1.0507x, or 1.0507 · 1.6732(eˣ − 1) below zero.
    Selu,
    /// xσ(x), also called SiLU.
    Swish,
    /// x·tanh(ln(1 + eˣ)).
    Mish,
    /// x/6 + ½ clamped to 0…1.
    HardSigmoid,
    /// x times its hard sigmoid.
    HardSwish,
}

impl Activation {
    /// Every one, in the order above.
    pub const ALL: [Self; 15] = [
        Self::Linear,
        Self::Relu,
        Self::Relu6,
        Self::Leaky,
        Self::Relie,
        Self::Ramp,
        Self::Logistic,
        Self::Loggy,
        Self::Tanh,
        Self::Elu,
        Self::Selu,
        Self::Swish,
        Self::Mish,
        Self::HardSigmoid,
        Self::HardSwish,
    ];
    /// The slope of [`Self::Leaky`] below zero, which [`Self::Ramp`] adds everywhere.
    pub const LEAKY_SLOPE: f32 = 0.1;
    /// The slope of [`Self::Relie`] below zero.
    pub const RELIE_SLOPE: f32 = 0.01;
    /// SELU's outer factor, as Darknet rounds it.
    pub const SELU_SCALE: f32 = 1.0507;
    /// SELU's factor below zero, as Darknet rounds it.
    pub const SELU_ALPHA: f32 = 1.6732;

    /// The function's value at `x`. A NaN stays one.
    #[inline(always)]
    pub fn apply(self, x: f32) -> f32 {
        let logistic = || 1.0 / (1.0 + (-x).exp());
        let hard_sigmoid = || (x / 6.0 + 0.5).clamp(0.0, 1.0);
        let bent = |below_zero: f32| if x <= 0.0 { below_zero } else { x };
        match self {
            Self::Linear => x,
            Self::Relu => bent(0.0),
            Self::Relu6 => x.clamp(0.0, 6.0),
            Self::Leaky => bent(Self::LEAKY_SLOPE * x),
            Self::Relie => bent(Self::RELIE_SLOPE * x),
            Self::Ramp => bent(0.0) + Self::LEAKY_SLOPE * x,
            Self::Logistic => logistic(),
            Self::Loggy => 2.0 * logistic() - 1.0,
            Self::Tanh => x.tanh(),
            Self::Elu => bent(x.exp_m1()),
            Self::Selu => Self::SELU_SCALE * bent(Self::SELU_ALPHA * x.exp_m1()),
            Self::Swish => x * logistic(),
            Self::Mish => x * x.exp().ln_1p().tanh(),
            Self::HardSigmoid => hard_sigmoid(),
            Self::HardSwish => x * hard_sigmoid(),
        }
    }
}
