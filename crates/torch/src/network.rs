//! A model whose weights can learn.
//!
//! Every number lives in one flat f32 tensor: kernels, then biases and norms, then running
//! statistics. So the optimizer, the EMA, an all-reduce and a checkpoint are each one
//! operation on one tensor, however many layers there are.

use std::collections::HashMap;
use std::ops::Range;

use gridsight_model::{Model, Parameter, Role};
use gridsight_recipe::Freezing;
use tch::{Kind, Tensor};

use crate::binding::Mode;
use crate::bridge::{call, list};
use crate::device::Compute;
use crate::error::Result;
use crate::layers::Layers;
use crate::transfer::{array, dims, tensor};

/// Each tensor starts at a multiple of this many values, as cuDNN's fast kernels require.
const ALIGNMENT: usize = 64;

/// The three parts of a network's flat tensor, in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sections {
    /// The weights of convolutions and dense layers.
    pub kernels: Range<i64>,
    /// The other numbers that learn: biases, and batch norm's scales and shifts.
    pub biases: Range<i64>,
    /// Batch norm's running means and variances.
    pub statistics: Range<i64>,
}

/// Where a parameter lies in the flat tensor.
struct Place {
    parameter: Parameter,
    start: i64,
}

impl Place {
    /// The parameter within `flat`, in its own shape. Kernels have their channels last in memory.
    fn view(&self, flat: &Tensor) -> Result<Tensor> {
        let values = flat.f_narrow(0, self.start, self.parameter.values() as i64)?;
        Ok(match dims(&self.parameter.shape)[..] {
            [filters, inputs, rows, cols] => {
                values.f_view([filters, rows, cols, inputs])?.f_permute([0, 3, 1, 2])?
            }
            ref shape => values.f_view(shape)?,
        })
    }
}

/// A model on a device, with f32 master weights and activations of any precision.
pub struct Network {
    model: Model,
    places: Vec<Place>,
    values: Tensor,
    gradient: Tensor,
    /// The kernels in the activations' precision. For f32, they are the master weights themselves.
    kernels: Tensor,
    /// Each tensor that learns, and its part of `gradient`.
    leaves: Vec<(Tensor, Tensor)>,
    layers: Layers,
    mode: Mode,
}

impl Network {
    /// Copies `model` to the device, for about `batch` pictures at a time.
    pub fn new(model: &Model, compute: Compute, batch: usize, freezing: Freezing) -> Result<Self> {
        let mut parameters = model.graph().parameters(model.input())?;
        parameters.retain(|parameter| parameter.node >= freezing.nodes);
        parameters.sort_by_key(|parameter| section(parameter.role));
        let mut places = Vec::new();
        let mut lengths = [0; 3];
        for parameter in parameters {
            let start = lengths.iter().sum();
            lengths[section(parameter.role)] +=
                parameter.values().next_multiple_of(ALIGNMENT) as i64;
            places.push(Place { parameter, start });
        }
        let [kernel_count, bias_count, statistic_count] = lengths;
        let learned_count = kernel_count + bias_count;

        let values =
            Tensor::f_zeros([learned_count + statistic_count], (Kind::Float, compute.device))?;
        for place in &places {
            let Parameter { node, role, .. } = place.parameter;
            if let Some(stored) = model.weights().get(&model.graph().nodes()[node].name, role) {
                place.view(&values)?.f_copy_(&tensor(stored.view())?)?;
            }
        }
        let gradient = Tensor::f_zeros([learned_count], (Kind::Float, compute.device))?;
        let kernels = values.f_narrow(0, 0, kernel_count)?.f_to_kind(compute.kind)?;

        let mut live = HashMap::new();
        let mut leaves = Vec::new();
        for place in &places {
            let Parameter { node, role, .. } = place.parameter;
            let flat = if role == Role::Weight { &kernels } else { &values };
            // Autograd sees a tensor of its own, which shares the flat one's memory.
            let leaf = place.view(flat)?.f_data()?.f_set_requires_grad(role.is_learned())?;
            if role.is_learned() {
                leaves.push((leaf.shallow_clone(), place.view(&gradient)?));
            }
            live.insert((node, role), leaf);
        }
        let layers = Layers::new(model, compute, batch, |node, role| {
            live.get(&(node, role)).map(Tensor::shallow_clone)
        })?;
        let mode = Mode { dropout: true, batch_statistics: !freezing.statistics };
        Ok(Self { model: model.clone(), places, values, gradient, kernels, leaves, layers, mode })
    }

    /// The raw outputs in training, each `[batch, channels, rows, cols]`, for RGB bytes of shape
    /// `[batch, rows, cols, 3]` on the network's device.
    pub fn forward(&self, images: &Tensor) -> Result<Vec<Tensor>> {
        self.layers.forward(images, self.mode)
    }

    /// The gradient of the scalar `loss`, laid out as the start of [`Self::values`]. The next call
    /// overwrites it.
    pub fn backward(&self, loss: &Tensor) -> Result<&Tensor> {
        let leaves: Vec<_> = self.leaves.iter().map(|(leaf, _)| leaf).collect();
        let gradients = Tensor::f_run_backward(&[loss], &leaves, false, false)?;
        // One copy for each precision, which a GPU runs as a few kernels instead of hundreds.
        for kind in [Kind::Half, Kind::BFloat16, Kind::Float] {
            let mut parts = Vec::new();
            let mut sources = Vec::new();
            for ((_, part), gradient) in self.leaves.iter().zip(&gradients) {
                // A layer that leads to no output has no gradient.
                if gradient.defined() && gradient.kind() == kind {
                    parts.push(part);
                    sources.push(gradient);
                }
            }
            if !parts.is_empty() {
                let _ = call!(c"aten::_foreach_copy_", &list(parts), &list(sources))?;
            }
        }
        Ok(&self.gradient)
    }

    /// Every number of the layers that are not frozen, as one f32 vector. After changing it in
    /// place, call [`Self::refresh`].
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// Where each kind of number lies in [`Self::values`].
    pub fn sections(&self) -> Sections {
        let [kernels, learned, all] =
            [&self.kernels, &self.gradient, &self.values].map(|flat| flat.numel() as i64);
        Sections { kernels: 0..kernels, biases: kernels..learned, statistics: learned..all }
    }

    /// Each tensor that learns, in order, with its place in [`Self::values`] and any padding after it.
    pub(crate) fn learned(&self) -> impl Iterator<Item = (&Parameter, Range<i64>)> {
        let learned = self.places.iter().filter(|place| place.parameter.role.is_learned());
        learned.map(|Place { parameter, start }| {
            (parameter, *start..start + parameter.values().next_multiple_of(ALIGNMENT) as i64)
        })
    }

    /// The part of [`Self::values`] that holds batch norm's running statistics.
    pub(crate) fn statistics(&self) -> Result<Tensor> {
        let Range { start, end } = self.sections().statistics;
        Ok(self.values.f_slice(0, start, end, 1)?)
    }

    /// Rounds the master weights into the kernels that [`Self::forward`] uses.
    pub fn refresh(&mut self) -> Result<()> {
        if self.kernels.kind() != Kind::Float {
            self.kernels.f_copy_(&self.values.f_narrow(0, 0, self.kernels.numel() as i64)?)?;
        }
        Ok(())
    }

    /// The model that `values` stands for, which is laid out as [`Self::values`]. Fails if any
    /// number is not finite.
    pub fn to_model(&self, values: &Tensor) -> Result<Model> {
        let values = values.f_to_device(tch::Device::Cpu)?;
        let (spec, mut weights) = self.model.clone().into_parts();
        for place in &self.places {
            let Parameter { node, role, .. } = place.parameter;
            weights.insert(&spec.graph.nodes()[node].name, role, array(&place.view(&values)?)?);
        }
        Ok(Model::new(spec, weights)?)
    }
}

/// Which of the [`Sections`] holds `role`, counted from 0.
fn section(role: Role) -> usize {
    match role {
        Role::Weight => 0,
        Role::Bias | Role::Scale | Role::Shift => 1,
        Role::Mean | Role::Variance => 2,
    }
}
