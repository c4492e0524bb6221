//! Measuring what a model's missing batch norms would have held.

use std::collections::BTreeMap;

use gridsight_model::{Activation, ChannelStatistics, Graph, Model, NodeId, Spec};
use ndarray::{ArrayView4, Axis};
use tch::{Device, Kind, Tensor};

use crate::activation::activate;
use crate::binding::Mode;
use crate::contention::Contention;
use crate::device::Compute;
use crate::error::Result;
use crate::group::Group;
use crate::layers::Layers;
use crate::transfer::tensor;

/// Pictures that run together. More would only take memory.
const BATCH: usize = 4;

/// `model` with batch norm put back where an exporter folded it away, as by [`Model::unfolded`].
///
/// The statistics are those of `images`, RGB bytes as `[pictures, rows, cols, 3]`. Each rank of
/// `group` gives as many of its own, and all get the same model.
pub fn restore_batch_norm(
    model: &Model,
    images: ArrayView4<'_, u8>,
    device: Device,
    group: &Group,
) -> Result<Model> {
    let folded = model.folded_layers()?;
    if folded.is_empty() || images.is_empty() {
        return Ok(model.clone());
    }
    let contention = Contention::new(device);
    let _confined = contention.confine();
    let compute = Compute { device, kind: Kind::Float };
    let layers = Layers::new(&without_activations(model, &folded)?, compute, BATCH, |_, _| None)?;

    // For each layer, its channels' means and then their mean squares.
    let mut moments: BTreeMap<NodeId, Vec<f64>> = folded.iter().map(|&id| (id, vec![])).collect();
    let pictures = images.len_of(Axis(0)) * group.ranks();
    for batch in images.axis_chunks_iter(Axis(0), BATCH) {
        let share = batch.len_of(Axis(0)) as f64 / pictures as f64;
        let observe = |id: NodeId, value: Tensor| {
            let Some(sums) = moments.get_mut(&id) else { return Ok(value) };
            let of_batch = moments_of(&value)?;
            sums.resize(of_batch.len(), 0.0);
            for (sum, moment) in sums.iter_mut().zip(of_batch) {
                *sum += share * moment;
            }
            activate(value, model.graph().nodes()[id].activation)
        };
        layers.forward_through(&tensor(batch)?.f_to_device(device)?, Mode::default(), observe)?;
    }

    let mut statistics = BTreeMap::new();
    for (id, mut mean) in moments {
        group.sum_numbers(&mut mean)?;
        let squares = mean.split_off(mean.len() / 2);
        let variance =
            squares.iter().zip(&mean).map(|(square, mean)| (square - mean * mean).max(0.0));
        statistics.insert(id, ChannelStatistics { variance: variance.collect(), mean });
    }
    Ok(model.unfolded(&statistics)?)
}

fn without_activations(model: &Model, layers: &[NodeId]) -> Result<Model> {
    let mut nodes = model.graph().nodes().to_vec();
    for &id in layers {
        nodes[id].activation = Activation::Linear;
    }
    let graph = Graph::new(nodes, model.graph().outputs().into())?;
    Ok(Model::new(Spec { graph, ..model.spec().clone() }, model.weights().clone())?)
}

/// Each channel's mean, and then each one's mean square.
fn moments_of(value: &Tensor) -> Result<Vec<f64>> {
    let pixels = value.f_permute([0, 2, 3, 1])?.f_flatten(0, 2)?;
    let mean = pixels.f_mean_dim(0, false, None)?;
    // Centred first, since f32 would lose a small variance beside a large mean.
    let variance = pixels.f_sub(&mean)?.f_square_()?.f_mean_dim(0, false, None)?;
    let mean = mean.f_to_kind(Kind::Double)?;
    Ok(Tensor::f_cat(&[&mean, &mean.f_square()?.f_add(&variance)?], 0)?.try_into()?)
}
