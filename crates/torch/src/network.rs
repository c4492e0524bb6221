//! A model whose weights can learn.
//!
//! Every number lives in one flat f32 tensor: kernels, then biases and norms, then running
//! statistics. So the optimizer, the average, an all-reduce and a checkpoint are each one
//! operation on one tensor, however many layers there are.

use std::collections::HashMap;
use std::ops::Range;

use gridsight_model::{Model, Parameter, Role};
use gridsight_recipe::Freezing;
use tch::{Kind, Tensor};

use crate::bridge::{call, list};
use crate::device::Compute;
use crate::error::Result;
use crate::layers::Layers;
use crate::site::Mode;
use crate::transfer::{array, dims, tensor};

/// Each tensor starts at a multiple of this many values, as cuDNN's fast kernels require.
const ALIGNMENT: usize = 64;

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
        let (mut places, mut ends) = (Vec::new(), [0; 3]);
        for parameter in parameters {
            let start = ends[2];
            let end = start + parameter.values().next_multiple_of(ALIGNMENT) as i64;
            ends[section(parameter.role)..].fill(end);
            places.push(Place { parameter, start });
        }

        let values = Tensor::f_zeros([ends[2]], (Kind::Float, compute.device))?;
        for place in &places {
            let Parameter { node, role, .. } = place.parameter;
            if let Some(stored) = model.weights().get(&model.graph().nodes()[node].name, role) {
                place.view(&values)?.f_copy_(&tensor(stored.view())?)?;
            }
        }
        let gradient = Tensor::f_zeros([ends[1]], (Kind::Float, compute.device))?;
        let kernels = values.f_narrow(0, 0, ends[0])?.f_to_kind(compute.kind)?;

        let (mut live, mut leaves) = (HashMap::new(), Vec::new());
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
        // A layer that leads to no output has no gradient.
        let pairs = || self.leaves.iter().zip(&gradients).filter(|(_, new)| new.defined());
        // One call for each precision, which a GPU runs as a few kernels instead of hundreds.
        for is_f32 in [false, true] {
            let (parts, news): (Vec<_>, Vec<_>) = pairs()
                .filter(|(_, new)| (new.kind() == Kind::Float) == is_f32)
                .map(|((_, part), new)| (part, new))
                .unzip();
            if !parts.is_empty() {
                let _ = call!(c"aten::_foreach_copy_", &list(parts), &list(news))?;
            }
        }
        Ok(&self.gradient)
    }

    /// Every number of the layers that are not frozen, as one f32 vector. After changing it in
    /// place, call [`Self::refresh`].
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// The parts of [`Self::values`] that hold kernels, the other numbers that learn, and batch
    /// norm's running statistics.
    pub fn sections(&self) -> [Range<i64>; 3] {
        let [kernels, learned, all] =
            [&self.kernels, &self.gradient, &self.values].map(|flat| flat.numel() as i64);
        [0..kernels, kernels..learned, learned..all]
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

fn section(role: Role) -> usize {
    match role {
        Role::Weight => 0,
        Role::Bias | Role::Scale | Role::Shift => 1,
        Role::Mean | Role::Variance => 2,
    }
}
