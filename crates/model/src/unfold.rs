//! Putting batch norm back into a model whose exporter folded it away, so that it trains well.

use std::collections::{BTreeMap, HashSet};

use ndarray::{Array1, Axis};

use crate::{Error, Graph, Model, NodeId, Norm, Op, Role, Spec};

/// The mean and variance of each channel of a layer's output, before its activation.
#[derive(Debug, Clone, PartialEq)]
pub struct ChannelStatistics {
    /// `[channels]`.
    pub mean: Vec<f64>,
    /// `[channels]`.
    pub variance: Vec<f64>,
}

impl Model {
    /// The convolutions that [`Self::unfolded`] should give a batch norm: all that have none,
    /// except the prediction layers and those on pooled values.
    pub fn folded_layers(&self) -> Result<Vec<NodeId>, Error> {
        let graph = self.graph();
        let shapes = graph.shapes(self.input())?;
        let predictors: HashSet<_> = graph.prediction_layers().into_iter().collect();
        let was_normed = |&id: &NodeId| {
            let is_map = shapes[id].rows * shapes[id].cols > 1;
            let node = &graph.nodes()[id];
            matches!(node.op, Op::Conv(_))
                && node.norm.is_none()
                && is_map
                && !predictors.contains(&id)
        };
        Ok((0..shapes.len()).filter(was_normed).collect())
    }

    /// A model that gives the same outputs, with a batch norm in each convolution of `statistics`.
    ///
    /// Each filter of those is scaled to length 1, which its norm undoes. Folding leaves filters of
    /// very different lengths, which one learning rate would change at very different speeds.
    pub fn unfolded(
        &self,
        statistics: &BTreeMap<NodeId, ChannelStatistics>,
    ) -> Result<Self, Error> {
        let mut nodes = self.graph().nodes().to_vec();
        let mut weights = self.weights().clone();
        let norm = Norm::default();
        for (id, node) in nodes.iter_mut().enumerate() {
            let Some(ChannelStatistics { mean, variance }) = statistics.get(&id) else { continue };
            let unfit = || Error::layer(&node.name, "has no biases that fit these statistics");
            let mut kernel = weights.remove(&node.name, Role::Weight).ok_or_else(unfit)?;
            let bias = weights.remove(&node.name, Role::Bias).ok_or_else(unfit)?;
            if bias.shape() != [mean.len()] || variance.len() != mean.len() {
                return Err(unfit());
            }
            let mut lengths = Vec::new();
            for mut filter in kernel.axis_iter_mut(Axis(0)) {
                let length = filter.iter().map(|&it| f64::from(it).powi(2)).sum::<f64>().sqrt();
                let length = length.max(SHORTEST_FILTER);
                filter.mapv_inplace(|value| (f64::from(value) / length) as f32);
                lengths.push(length);
            }
            let new_variance = |channel: usize| variance[channel] / lengths[channel].powi(2);
            let mut insert = |role, value: &dyn Fn(usize) -> f64| {
                let values = Array1::from_shape_fn(mean.len(), |channel| value(channel) as f32);
                weights.insert(&node.name, role, values.into_dyn());
            };
            insert(Role::Mean, &|at| (mean[at] - f64::from(bias[at])) / lengths[at]);
            insert(Role::Variance, &new_variance);
            insert(Role::Scale, &|at| {
                lengths[at] * (new_variance(at) + f64::from(norm.epsilon)).sqrt()
            });
            insert(Role::Shift, &|at| mean[at]);
            weights.insert(&node.name, Role::Weight, kernel);
            node.norm = Some(norm);
        }
        let graph = Graph::new(nodes, self.graph().outputs().into())?;
        let model = Self::new(Spec { graph, ..self.spec().clone() }, weights)?;
        Ok(model.with_origin(self.origin().clone()))
    }
}

/// A shorter filter is dead, and scaling it up would only magnify its rounding errors.
const SHORTEST_FILTER: f64 = 1e-3;
