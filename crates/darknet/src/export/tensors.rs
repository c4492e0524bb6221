//! A node's tensors in Darknet's order, with batch norm restated for every reader's epsilon.

use gridsight_model::{Node, Norm, Role, Weights};

use super::Writer;
use crate::weights::Storage;

/// The variance above which it no longer matters which epsilon a reader adds.
const LEAST_VARIANCE: f64 = 16.0;

impl Writer<'_> {
    pub(super) fn store(&mut self, node: &Node, storage: Storage) {
        let restated = (node.norm.filter(|&norm| !self.keeps_bytes || norm != Norm::default()))
            .and_then(|norm| restate(self.model.weights(), &node.name, norm));
        let tensor = |&role: &Role| {
            let changed = restated.as_ref().and_then(|weights| weights.shared(&node.name, role));
            changed.or_else(|| self.model.weights().shared(&node.name, role))
        };
        let tensors: Vec<_> = storage.order().iter().filter_map(tensor).collect();
        self.tensors.extend(tensors);
    }
}

/// The kernel, mean and variance that give the same values under Darknet's epsilon.
///
/// Darknet's forks and OpenCV each add another epsilon, which shows where a variance is small.
/// A norm undoes any factor on its filter, so each is scaled up by an exact power of two.
fn restate(weights: &Weights, node: &str, norm: Norm) -> Option<Weights> {
    let copy = |role| weights.get(node, role).cloned();
    let (mut kernel, mut mean, mut variance) =
        (copy(Role::Weight)?, copy(Role::Mean)?, copy(Role::Variance)?);
    for (channel, mut filter) in kernel.outer_iter_mut().enumerate() {
        let spread = f64::from(variance[channel]) + f64::from(norm.epsilon);
        let factor = (LEAST_VARIANCE / spread).sqrt().log2().ceil().max(0.0).exp2();
        filter *= factor as f32;
        mean[channel] *= factor as f32;
        variance[channel] = (factor * factor * spread - f64::from(Norm::default().epsilon)) as f32;
    }
    let mut restated = Weights::new();
    for (role, tensor) in [(Role::Weight, kernel), (Role::Mean, mean), (Role::Variance, variance)] {
        restated.insert(node, role, tensor);
    }
    Some(restated)
}
