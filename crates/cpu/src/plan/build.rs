//! Makes the kernels of each layer. Weights are folded and packed one node at a time, so that the
//! model is never held twice.

use gridsight_model::{Model, Shape};

use super::Target;
use super::arena::Arena;
use super::folded::Folded;
use super::layer::{Layer, Method, Network, Tensor, Weighted, Work};
use crate::kernels::{
    Arithmetic, Bottleneck, Convolution, CopyChannels, Depthwise, Destination, Elementwise, Format,
    Kernel, MaxPool, Mean, Normalize, Processor, Rearrange, Stem, Step, View, winograd,
};

pub(super) fn steps(model: &Model, network: &Network, arena: &Arena, target: Target) -> Vec<Step> {
    let builder = Builder { model, arena, processor: target.processor };
    let mut steps = Vec::new();
    for (tensor, layer) in network.layers() {
        let name = &model.graph().nodes()[layer.node].name;
        let label = format!("{name} {} {}", layer.shape, describe(&layer.work));
        let kernels = builder.kernels(tensor, layer);
        steps.extend(kernels.into_iter().map(|kernel| Step { label: label.clone(), kernel }));
    }
    steps
}

fn describe(work: &Work) -> String {
    let method = match work {
        Work::Convolve { method: Method::Winograd(tile), .. } => &format!("Winograd {tile}×{tile}"),
        Work::Convolve { method: Method::Stem(_), .. } => "stem",
        Work::Convolve { method: Method::Product, .. } | Work::Local(_) => "product",
        Work::Bottleneck { .. } | Work::Depthwise(_) => "depthwise",
        Work::MaxPool(_) | Work::Mean => "pooling",
        Work::Normalize(_) | Work::Arithmetic(_) => "arithmetic",
        Work::Upsample(_) | Work::Concat | Work::Slice(_) | Work::Rearrange(_) => "copy",
    };
    work.formats()
        .filter(|&format| format != Format::Float)
        .fold(method.to_owned(), |text, format| format!("{text}, {format}"))
}

struct Builder<'a> {
    model: &'a Model,
    arena: &'a Arena,
    processor: Processor,
}

impl Builder<'_> {
    fn kernels(&self, tensor: Tensor, layer: &Layer) -> Vec<Box<dyn Kernel>> {
        let (processor, output) = (self.processor, self.arena.view(tensor));
        let input = layer.inputs.first().map_or(output, |&input| self.arena.view(input));
        let residual = layer.residual.map(|residual| self.arena.view(residual));
        let destination = Destination { view: output, residual, then: layer.then };
        let kernel: Box<dyn Kernel> = match &layer.work {
            &Work::Convolve { ref filter, method, pooled } => {
                let (folded, format) = (self.fold(filter), filter.format);
                let filter = folded.filter();
                match method {
                    Method::Stem(pixels) => {
                        Box::new(Stem::new(processor, format, &filter, pixels, pooled, destination))
                    }
                    Method::Product => {
                        Box::new(Convolution::new(processor, format, &[filter], input, destination))
                    }
                    Method::Winograd(tile) => {
                        return winograd(
                            processor,
                            format,
                            &filter,
                            (tile, pooled),
                            input,
                            destination,
                        );
                    }
                }
            }
            Work::Bottleneck { expand, depthwise, project } => {
                let ends = [expand, project].map(|end| end.as_ref().map(|end| self.fold(end)));
                let [expand, project] = ends
                    .each_ref()
                    .map(|end| end.as_ref().map(|end| (end.filter(), end.source.format)));
                let depthwise = self.fold(depthwise);
                Box::new(Bottleneck::new(
                    processor,
                    expand,
                    &depthwise.filter(),
                    project,
                    input,
                    destination,
                ))
            }
            Work::Depthwise(filter) => {
                Box::new(Depthwise::new(processor, &self.fold(filter).filter(), input, output))
            }
            Work::Local(filter) => {
                let folded = Folded::local(self.model, filter);
                Box::new(Convolution::new(
                    processor,
                    filter.format,
                    &folded.filters(),
                    input,
                    destination,
                ))
            }
            &Work::Normalize(pixels) => Box::new(Normalize { pixels, output }),
            &Work::MaxPool(window) => Box::new(MaxPool { processor, window, input, output }),
            Work::Mean => Box::new(Mean { processor, input, output }),
            &Work::Upsample(factor) => Box::new(CopyChannels { input, output, factor }),
            Work::Concat => return self.concatenate(tensor, &layer.inputs),
            &Work::Slice(start) if self.arena.lies_in(tensor, layer.inputs[0], start) => {
                return Vec::new();
            }
            &Work::Slice(start) => Box::new(CopyChannels {
                input: channels(input, start, output.shape.channels),
                output,
                factor: 1,
            }),
            Work::Arithmetic(arithmetic) => {
                let arithmetic = match *arithmetic {
                    Arithmetic::Add(()) => Arithmetic::Add(self.arena.view(layer.inputs[1])),
                    Arithmetic::Multiply(()) => {
                        Arithmetic::Multiply(self.arena.view(layer.inputs[1]))
                    }
                    Arithmetic::Scale(factor) => Arithmetic::Scale(factor),
                };
                Box::new(Elementwise {
                    processor,
                    arithmetic,
                    activation: layer.then,
                    input,
                    output,
                })
            }
            Work::Rearrange(order) => {
                Box::new(Rearrange::new(&order.sources(input.shape), input, output))
            }
        };
        vec![kernel]
    }

    /// Copies the `parts` that are not in place already.
    fn concatenate(&self, whole: Tensor, parts: &[Tensor]) -> Vec<Box<dyn Kernel>> {
        let mut copies: Vec<Box<dyn Kernel>> = Vec::new();
        let mut start = 0;
        for &part in parts {
            let input = self.arena.view(part);
            if !self.arena.lies_in(part, whole, start) {
                let output = channels(self.arena.view(whole), start, input.shape.channels);
                copies.push(Box::new(CopyChannels { input, output, factor: 1 }));
            }
            start += input.shape.channels;
        }
        copies
    }

    fn fold<'a>(&self, source: &'a Weighted) -> Folded<'a> {
        Folded::new(self.model, source)
    }
}

/// `count` channels of `view`, from `start` on.
fn channels(view: View, start: usize, count: usize) -> View {
    View { offset: view.offset + start, shape: Shape { channels: count, ..view.shape }, ..view }
}
