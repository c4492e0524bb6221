//! How weights follow their gradients.

use serde::{Deserialize, Serialize};

/// The rule that turns gradients into changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// Adam with decoupled weight decay.
    AdamW,
    /// Gradient descent with momentum, as Darknet has it.
    Sgd,
}

/// How weights follow their gradients.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OptimizerSettings {
    /// The rule.
    pub algorithm: Algorithm,
    /// SGD's momentum, or Adam's β₁.
    pub momentum: f64,
    /// Applies to kernels only.
    pub weight_decay: f64,
    /// A longer gradient is scaled down to this length. 0 sets no limit.
    pub max_gradient_norm: f64,
}
