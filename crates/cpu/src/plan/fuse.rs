//! Merges layers with their only reader, so that the tensor between them is never stored.

use gridsight_model::Activation;

use super::Target;
use super::layer::{Layer, Method, Network, Tensor, Weighted, Work};
use crate::kernels::{Arithmetic, Window, is_ramp};

pub(super) fn fuse(network: &mut Network, target: Target) {
    merge_pairs(network, |_, first, second| compose(first, second, target));
    merge_pairs(network, |tensor, first, second| merge(tensor, first, second, target));
}

fn merge_pairs(network: &mut Network, merge: impl Fn(Tensor, &Layer, &Layer) -> Option<Layer>) {
    let readers = drop_unread(network);
    for tensor in 0..network.slots.len() {
        let Some(mut layer) = network.slots[tensor].take() else { continue };
        // The later input first, since it is the more likely to be in cache.
        let mut inputs = layer.inputs.clone();
        inputs.sort_unstable_by(|a, b| b.cmp(a));
        for input in inputs.into_iter().filter(|&input| readers[input] == 1) {
            let source = network.slots[input].as_ref();
            if let Some(merged) = source.and_then(|source| merge(input, source, &layer)) {
                (layer, network.slots[input]) = (merged, None);
                break;
            }
        }
        network.slots[tensor] = Some(layer);
    }
}

/// Removes the layers that no output depends on, and counts each tensor's readers.
fn drop_unread(network: &mut Network) -> Vec<usize> {
    let mut readers = vec![0; network.slots.len()];
    network.outputs.iter().for_each(|&tensor| readers[tensor] += 1);
    for (tensor, slot) in network.slots.iter_mut().enumerate().rev() {
        slot.take_if(|_| readers[tensor] == 0);
        slot.iter().flat_map(Layer::reads).for_each(|input| readers[input] += 1);
    }
    readers
}

/// Two 1×1 convolutions with no activation between them as one, where that is less work.
fn compose(first: &Layer, second: &Layer, target: Target) -> Option<Layer> {
    let (
        Work::Convolve { filter: before, method: Method::Product, .. },
        Work::Convolve { filter: after, .. },
    ) = (&first.work, &second.work)
    else {
        return None;
    };
    let (inputs, between, outputs) = (before.inputs, after.inputs, second.shape.channels);
    let possible = [before.window, after.window] == [Window::POINT; 2]
        && before.activation == Activation::Linear
        && before.prelude.is_none();
    (possible && inputs * outputs < (inputs + outputs) * between).then(|| {
        let (format, prelude) = (target.format(inputs, 1, outputs), Some(Box::new(before.clone())));
        let filter = Weighted { inputs, format, prelude, ..after.clone() };
        let work = Work::Convolve { filter, method: Method::Product, pooled: false };
        Layer { work, inputs: first.inputs.clone(), ..*second }
    })
}

/// One layer that does the work of `first`, which makes `tensor`, and of `second`, which reads it.
fn merge(tensor: Tensor, first: &Layer, second: &Layer, target: Target) -> Option<Layer> {
    if first.residual.is_some() || first.then != Activation::Linear {
        return None;
    }
    let mut residual = None;
    let work = match (&first.work, &second.work) {
        (work, Work::Arithmetic(Arithmetic::Add(()))) if work.takes_residual() => {
            residual = second.inputs.iter().copied().find(|&input| input != tensor);
            work.clone()
        }
        (Work::Convolve { filter, method, pooled: false }, Work::MaxPool(window))
            if can_pool(*method) && is_ramp(filter.activation) && halves(window, first, second) =>
        {
            Work::Convolve { filter: filter.clone(), method: *method, pooled: true }
        }
        (
            Work::Convolve { filter, method: Method::Product, .. },
            Work::Bottleneck { depthwise, .. },
        ) if filter.window == Window::POINT => Work::Bottleneck {
            expand: Some(filter.clone()),
            depthwise: depthwise.clone(),
            project: None,
        },
        (Work::Bottleneck { expand, depthwise, project: None }, Work::Convolve { filter, .. })
            if filter.window == Window::POINT =>
        {
            let project =
                Weighted { format: target.projection_format(depthwise, filter), ..filter.clone() };
            let (expand, depthwise) = (expand.clone(), depthwise.clone());
            Work::Bottleneck { expand, depthwise, project: Some(project) }
        }
        _ => return None,
    };
    Some(Layer { work, inputs: first.inputs.clone(), residual, ..*second })
}

fn can_pool(method: Method) -> bool {
    matches!(method, Method::Stem(_) | Method::Winograd(2 | 4))
}

/// Whether `pool` takes the maximum of whole 2×2 blocks that exactly cover `source`.
fn halves(window: &Window, source: &Layer, pool: &Layer) -> bool {
    *window == Window { size: [2, 2], stride: [2, 2], ..Window::POINT }
        && (source.shape.rows, source.shape.cols) == (2 * pool.shape.rows, 2 * pool.shape.cols)
}
