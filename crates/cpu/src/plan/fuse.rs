//! Merges layers with their only reader, so that the tensor between them is never stored.

use gridsight_model::Activation;

use super::layer::{FilterSpec, Layer, Method, Network, Tensor, Work};
use super::method::Target;
use crate::kernels::{Arithmetic, Reduction, Window, is_piecewise_linear};

pub(super) fn fuse(network: &mut Network, target: Target) {
    merge_pairs(network, |_, first, second| compose(first, second, target));
    let channels = network.channels();
    merge_pairs(network, |_, first, second| interleave(first, second, &channels));
    merge_pairs(network, |tensor, first, second| merge(tensor, first, second, target));
}

/// Replaces each layer and an input that only it reads by what `merge` makes of them, if anything.
fn merge_pairs(network: &mut Network, merge: impl Fn(Tensor, &Layer, &Layer) -> Option<Layer>) {
    let readers = drop_unread(network);
    for tensor in 0..network.slots.len() {
        let Some(mut layer) = network.slots[tensor].take() else { continue };
        // The later input first, since it is the more likely to be in cache.
        let mut inputs = layer.inputs.clone();
        inputs.sort_unstable_by(|a, b| b.cmp(a));
        for input in inputs {
            if readers[input] == 1
                && let Some(source) = &network.slots[input]
                && source.residual.is_none()
                && layer.residual.is_none()
                && let Some(merged) = merge(input, source, &layer)
            {
                layer = merged;
                network.slots[input] = None;
                break;
            }
        }
        network.slots[tensor] = Some(layer);
    }
}

/// Removes the layers that no output depends on, and counts each tensor's readers.
fn drop_unread(network: &mut Network) -> Vec<usize> {
    let mut readers = vec![0; network.slots.len()];
    for &output in &network.outputs {
        readers[output] += 1;
    }
    for (tensor, slot) in network.slots.iter_mut().enumerate().rev() {
        if readers[tensor] == 0 {
            *slot = None;
        }
        for input in slot.iter().flat_map(Layer::reads) {
            readers[input] += 1;
        }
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
    let possible = before.window == Window::POINT
        && after.window == Window::POINT
        && before.activation == Activation::Linear
        && before.preceded_by.is_none();
    let weights = |inputs: usize, outputs: usize| inputs as u64 * outputs as u64;
    let outputs = second.shape.channels;
    let apart = weights(before.inputs, after.inputs) + weights(after.inputs, outputs);
    if !possible || weights(before.inputs, outputs) >= apart {
        return None;
    }
    let mut filter = FilterSpec {
        inputs: before.inputs,
        balanced: before.balanced,
        preceded_by: Some(Box::new(before.clone())),
        ..after.clone()
    };
    filter.format = target.format(&filter, 1);
    let work = Work::Convolve { filter, method: Method::Product, pooled: false };
    Some(Layer { work, inputs: first.inputs.clone(), ..*second })
}

/// A concatenation of two equal halves and a shuffle of two groups as one step. `channels` has an
/// entry for each tensor.
fn interleave(first: &Layer, second: &Layer, channels: &[usize]) -> Option<Layer> {
    match (&first.work, &first.inputs[..], &second.work) {
        (Work::Concat, &[left, right], Work::Shuffle(2)) if channels[left] == channels[right] => {
            Some(Layer { work: Work::Interleave, inputs: vec![left, right], ..*second })
        }
        _ => None,
    }
}

/// One layer that does the work of `first`, which makes `tensor`, and of `second`, which reads it.
fn merge(tensor: Tensor, first: &Layer, second: &Layer, target: Target) -> Option<Layer> {
    if first.final_activation != Activation::Linear {
        return None;
    }
    let mut residual = None;
    let work = match (&first.work, &second.work) {
        (work, Work::Arithmetic(Arithmetic::Add)) if work.takes_residual() => {
            residual = second.inputs.iter().copied().find(|&input| input != tensor);
            work.clone()
        }
        (
            Work::Convolve { filter, method, pooled: false },
            Work::Pool(Reduction::Maximum, window),
        ) if can_pool(*method)
            && is_piecewise_linear(filter.activation)
            && halves(window, first, second) =>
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
            let format = match expand {
                Some(_) => target.projection_format(depthwise, filter),
                None => filter.format,
            };
            Work::Bottleneck {
                expand: expand.clone(),
                depthwise: depthwise.clone(),
                project: Some(FilterSpec { format, ..filter.clone() }),
            }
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
