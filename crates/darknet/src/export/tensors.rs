//! A node's tensors in Darknet's order, with batch norm restated for every reader's epsilon.
//!
//! Darknet's forks and OpenCV each add another epsilon, which shows where a variance is small.
//! A norm undoes any factor on its filter, so each is scaled up by an exact power of two.

use std::io::{self, Write};
use std::sync::Arc;

use gridsight_model::{Node, Norm, Role, raw};
use ndarray::{ArrayD, Zip};

use super::Writer;
use crate::weights::Storage;

/// The variance above which it no longer matters which epsilon a reader adds.
const LEAST_VARIANCE: f64 = 16.0;

/// One array of the weights file.
#[derive(Debug)]
pub(super) struct Tensor {
    values: Arc<ArrayD<f32>>,
    /// A factor for each filter. It is applied on the way out, so the model is never held twice.
    gains: Option<ArrayD<f32>>,
}

impl Tensor {
    pub(super) fn new(values: impl Into<Arc<ArrayD<f32>>>) -> Self {
        Self { values: values.into(), gains: None }
    }

    pub(super) fn write(&self, writer: &mut dyn Write) -> io::Result<()> {
        let Some(gains) = &self.gains else { return raw::write(writer, &self.values) };
        let mut filters = self.values.outer_iter().zip(gains);
        filters.try_for_each(|(filter, &gain)| raw::write(writer, &(&filter * gain)))
    }
}

impl Writer<'_> {
    pub(super) fn store(&mut self, node: &Node, storage: Storage) {
        let weights = self.model.weights();
        let norm = node.norm.filter(|&norm| !self.keeps_bytes || norm != Norm::default());
        let restated = norm.zip(weights.get(&node.name, Role::Variance)).map(restate);
        for &role in storage.order() {
            let Some(values) = weights.shared(&node.name, role) else { continue };
            self.tensors.push(match (role, &restated) {
                (Role::Weight | Role::Mean, Some((gains, _))) => {
                    Tensor { values, gains: Some(gains.clone()) }
                }
                (Role::Variance, Some((_, variance))) => Tensor::new(variance.clone()),
                _ => Tensor::new(values),
            });
        }
    }
}

/// Each filter's factor, and the variance that then gives the same values under Darknet's epsilon.
fn restate((norm, variance): (Norm, &ArrayD<f32>)) -> (ArrayD<f32>, ArrayD<f32>) {
    let spreads = variance.mapv(|variance| f64::from(variance) + f64::from(norm.epsilon));
    let gains = spreads.mapv(|it| (LEAST_VARIANCE / it).sqrt().log2().ceil().max(0.0).exp2());
    let darknets = f64::from(Norm::default().epsilon);
    let restated = |spread: &f64, gain: &f64| (gain * gain * spread - darknets) as f32;
    (gains.mapv(|gain| gain as f32), Zip::from(&spreads).and(&gains).map_collect(restated))
}
