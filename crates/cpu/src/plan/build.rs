//! Makes the kernels of each layer. Weights are folded and packed one node at a time, so that the
//! model is never held twice.

use gridsight_model::Model;

use super::arena::Arena;
use super::folded::Folded;
use super::layer::{FilterSpec, Layer, Method, Network, Tensor, Work};
use crate::error::Error;
use crate::kernels::{
    Bottleneck, Convolution, CopyChannels, Depthwise, Destination, Direct, Elementwise, Format,
    GlobalMean, Interleave, Kernel, Normalize, Pooling, Processor, Rearrange, SelfAttention,
    Shuffle, Stem, Step, View, winograd,
};

type Kernels = Vec<Box<dyn Kernel>>;

pub(super) fn steps(
    model: &Model,
    network: &Network,
    arena: &Arena,
    processor: Processor,
) -> Result<Vec<Step>, Error> {
    let builder = Builder { model, arena, processor };
    let mut steps = Vec::new();
    for (tensor, layer) in network.layers() {
        let name = &model.graph().nodes()[layer.node].name;
        let label = format!("{name} {} {}", layer.shape, describe(&layer.work));
        for kernel in builder.kernels(tensor, layer)? {
            steps.push(Step { label: label.clone(), kernel });
        }
    }
    Ok(steps)
}

fn describe(work: &Work) -> String {
    let method = match work {
        Work::Convolve { method: Method::Winograd(tile), .. } => &format!("Winograd {tile}×{tile}"),
        Work::Convolve { method: Method::Stem(_), .. } => "stem",
        Work::Convolve { method: Method::Direct, .. } => "direct",
        Work::Convolve { method: Method::Product, .. } | Work::Local(_) => "product",
        Work::Bottleneck { .. } | Work::Depthwise(_) => "depthwise",
        Work::Pool(..) | Work::GlobalMean => "pooling",
        Work::Attention(_) => "attention",
        Work::Normalize(_) | Work::Arithmetic(_) => "arithmetic",
        Work::Shuffle(_) | Work::Interleave => "shuffle",
        Work::Upsample(_) | Work::Concat | Work::Slice(_) | Work::Rearrange(_) => "copy",
    };
    let mut text = method.to_owned();
    for format in work.formats() {
        if format != Format::Float {
            text += &format!(", {format}");
        }
    }
    text
}

fn one(kernel: impl Kernel + 'static) -> Kernels {
    vec![Box::new(kernel)]
}

struct Builder<'a> {
    model: &'a Model,
    arena: &'a Arena,
    processor: Processor,
}

impl Builder<'_> {
    fn kernels(&self, tensor: Tensor, layer: &Layer) -> Result<Kernels, Error> {
        let processor = self.processor;
        let inputs: Vec<View> = layer.inputs.iter().map(|&input| self.arena.view(input)).collect();
        let output = self.arena.view(tensor);
        let destination = Destination {
            view: output,
            residual: layer.residual.map(|residual| self.arena.view(residual)),
            final_activation: layer.final_activation,
        };
        Ok(match layer.work {
            Work::Convolve { ref filter, method, pooled } => {
                self.convolve(filter, method, pooled, &inputs, destination)?
            }
            Work::Bottleneck { ref expand, ref depthwise, ref project } => {
                let expand = expand.as_ref().map(|spec| self.fold(spec));
                let project = project.as_ref().map(|spec| self.fold(spec));
                one(Bottleneck::new(
                    processor,
                    expand.as_ref().map(|it| (it.filter(), it.spec.format)),
                    &self.fold(depthwise).filter(),
                    project.as_ref().map(|it| (it.filter(), it.spec.format)),
                    inputs[0],
                    destination,
                )?)
            }
            Work::Depthwise(ref spec) => {
                one(Depthwise::new(processor, &self.fold(spec).filter(), inputs[0], output)?)
            }
            Work::Local(ref spec) => {
                let folded = Folded::local(self.model, spec);
                let filters = folded.filters();
                one(Convolution::new(processor, spec.format, &filters, inputs[0], destination)?)
            }
            Work::Normalize(normalization) => one(Normalize::new(normalization, output)),
            Work::Pool(reduction, window) => {
                one(Pooling::new(processor, reduction, window, inputs[0], output))
            }
            Work::GlobalMean => one(GlobalMean::new(processor, inputs[0], output)),
            Work::Attention(geometry) => {
                one(SelfAttention::new(processor, geometry, inputs[0], output))
            }
            Work::Upsample(factor) => one(CopyChannels::new(inputs[0], output, factor)),
            Work::Concat => self.concatenate(tensor, &layer.inputs),
            Work::Slice(start) if self.arena.lies_in(tensor, layer.inputs[0], start) => Vec::new(),
            Work::Slice(start) => {
                one(CopyChannels::new(inputs[0].channels(start, output.shape.channels), output, 1))
            }
            Work::Shuffle(groups) => one(Shuffle::new(groups, inputs[0], output)),
            Work::Interleave => one(Interleave::new(processor, [inputs[0], inputs[1]], output)),
            Work::Arithmetic(arithmetic) => {
                let operands = [inputs[0], inputs[inputs.len() - 1]];
                let activation = layer.final_activation;
                one(Elementwise::new(processor, arithmetic, activation, operands, output))
            }
            Work::Rearrange(order) => {
                one(Rearrange::new(&order.sources(inputs[0].shape), inputs[0], output))
            }
        })
    }

    fn convolve(
        &self,
        spec: &FilterSpec,
        method: Method,
        pooled: bool,
        inputs: &[View],
        output: Destination,
    ) -> Result<Kernels, Error> {
        let processor = self.processor;
        let folded = self.fold(spec);
        let filter = folded.filter();
        Ok(match method {
            Method::Stem(normalization) => {
                one(Stem::new(processor, spec.format, &filter, normalization, pooled, output)?)
            }
            Method::Product => {
                one(Convolution::new(processor, spec.format, &[filter], inputs[0], output)?)
            }
            Method::Direct => one(Direct::new(processor, &filter, inputs[0], output)?),
            Method::Winograd(tile) => {
                winograd(processor, spec.format, &filter, tile, pooled, inputs[0], output)?
            }
        })
    }

    /// Copies the `parts` that are not in place already.
    fn concatenate(&self, whole: Tensor, parts: &[Tensor]) -> Kernels {
        let mut copies = Kernels::new();
        let mut start = 0;
        for &part in parts {
            let input = self.arena.view(part);
            if !self.arena.lies_in(part, whole, start) {
                let output = self.arena.view(whole).channels(start, input.shape.channels);
                copies.push(Box::new(CopyChannels::new(input, output, 1)));
            }
            start += input.shape.channels;
        }
        copies
    }

    fn fold<'a>(&self, spec: &'a FilterSpec) -> Folded<'a> {
        Folded::new(self.model, spec)
    }
}
