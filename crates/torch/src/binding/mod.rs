//! Turns one node of a graph into a function on tensors.

mod attention;
#[cfg(test)]
mod tests;

use gridsight_model::{Activation, Conv, Model, Node, Op, Pool, Role, Shape};
use tch::Tensor;

use self::attention::attend;
use crate::activation::activate;
use crate::convolution::{Packed, convolve, depthwise, locally_connected};
use crate::device::Compute;
use crate::error::Result;
use crate::kernels;
use crate::norm::Norm;
use crate::transfer::tensor;

/// Computes a node from its inputs.
pub(crate) type Function = Box<dyn Fn(&[&Tensor], Mode) -> Result<Tensor> + Send>;

/// Which layers behave as they do in training.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mode {
    pub(crate) dropout: bool,
    pub(crate) batch_statistics: bool,
}

/// A node that is being bound to tensors, with the shapes of its first input and of its output.
pub(crate) struct Binding<'a> {
    pub(crate) node: &'a Node,
    pub(crate) input: Shape,
    pub(crate) output: Shape,
    pub(crate) compute: Compute,
}

impl Binding<'_> {
    /// The node with `weight`, and with the other tensors that `live` gives, which training changes.
    pub(crate) fn trainable(
        &self,
        weight: Tensor,
        live: impl Fn(Role) -> Option<Tensor>,
    ) -> Result<Function> {
        let op = self.op(weight, live(Role::Bias))?;
        let parts = [Role::Scale, Role::Shift, Role::Mean, Role::Variance].map(live);
        let (Some(norm), [Some(scale), Some(shift), Some(mean), Some(variance)]) =
            (self.node.norm, parts)
        else {
            return Ok(self.activated(op));
        };
        let norm = Norm { scale, shift, mean, variance, epsilon: norm.epsilon };
        let activation = self.node.activation;
        Ok(Box::new(move |x, mode| norm.apply(&op(x, mode)?, activation, mode.batch_statistics)))
    }

    /// The node with a copy of `model`'s tensors, if it has any, and with batch norm folded in.
    pub(crate) fn frozen(&self, model: &Model, batch: usize) -> Result<Function> {
        let Some((weight, bias)) = model.folded_node(&self.node.name) else {
            return Ok(self.activated(self.op(Tensor::new(), None)?));
        };
        let weight = self.upload(tensor(weight.view())?)?;
        let bias = self.upload(tensor(bias.view())?)?;
        let Op::Conv(conv) = self.node.op else {
            return Ok(self.activated(self.op(weight, Some(bias))?));
        };
        if !self.compute.fuses_convolutions() {
            return Ok(self.activated(self.op(channels_last(&weight)?, Some(bias))?));
        }
        let packed =
            Packed::new(conv.into(), weight, bias, self.node.activation, batch, self.input)?;
        Ok(Box::new(move |x, _| packed.convolve(x[0])))
    }

    /// `tensor` on the device, in the activations' precision.
    fn upload(&self, tensor: Tensor) -> Result<Tensor> {
        Ok(tensor.f_to_device(self.compute.device)?.f_to_kind(self.compute.kind)?)
    }

    fn activated(&self, function: Function) -> Function {
        // These may return memory that their input or their backward pass still needs, which an
        // activation must not overwrite.
        let shares = matches!(
            self.node.op,
            Op::Slice { .. } | Op::Shuffle { .. } | Op::Attention(_) | Op::Dropout { .. }
        );
        match self.node.activation {
            Activation::Linear => function,
            activation if shares => {
                Box::new(move |x, mode| activate(function(x, mode)?.f_mul_scalar(1)?, activation))
            }
            activation => Box::new(move |x, mode| activate(function(x, mode)?, activation)),
        }
    }

    /// The node's op alone. `weight` is undefined if it has none.
    fn op(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Function> {
        let kind = self.compute.kind;
        // Biases that learn are f32, whatever the activations are.
        let bias = move || Ok(bias.as_ref().map(|bias| bias.f_to_kind(kind)).transpose()?);
        let [channels, rows, cols] =
            [self.output.channels, self.output.rows, self.output.cols].map(|size| size as i64);
        Ok(match self.node.op {
            Op::Input { mean, std } => self.input_scaling(mean, std)?,
            Op::Conv(conv)
                if conv.groups > 1 && [self.input.channels, conv.filters] == [conv.groups; 2] =>
            {
                Box::new(move |x, _| depthwise(x[0], &weight, bias()?, conv))
            }
            // On pooled values it is a plain product, which costs far less to set up.
            Op::Conv(Conv { size: 1, padding: 0, groups: 1, .. })
                if self.input.rows * self.input.cols == 1 =>
            {
                dense(weight, bias, channels)
            }
            Op::Conv(conv) => Box::new(move |x, _| convolve(x[0], &weight, bias()?, conv)),
            Op::Local { size, stride, padding, .. } => Box::new(move |x, _| {
                let window = [size, stride, padding].map(|pixels| pixels as i64);
                channels_last(&locally_connected(
                    x[0],
                    &weight,
                    &bias()?.unwrap_or_default(),
                    window,
                )?)
            }),
            Op::Dense { .. } => dense(weight, bias, channels),
            Op::MaxPool(pool) => self.max_pool(pool),
            Op::AveragePool { size, stride } => Box::new(move |x, _| {
                Ok(x[0].f_avg_pool2d(
                    [size as i64; 2],
                    [stride as i64; 2],
                    [0; 2],
                    false,
                    true,
                    None,
                )?)
            }),
            Op::GlobalMean => Box::new(|x, _| {
                // As NHWC, so that the gradient is NHWC too, and adds to others quickly.
                let means = x[0].f_permute([0, 2, 3, 1])?.f_mean_dim(&[1, 2][..], true, None)?;
                Ok(means.f_permute([0, 3, 1, 2])?)
            }),
            Op::Upsample { .. } => {
                Box::new(move |x, _| Ok(x[0].f_upsample_nearest2d([rows, cols], None, None)?))
            }
            Op::Concat => Box::new(|x, _| Ok(Tensor::f_cat(x, 1)?)),
            Op::Slice { start, .. } => {
                Box::new(move |x, _| channels_last(&x[0].f_narrow(1, start as i64, channels)?))
            }
            Op::Shuffle { groups } => Box::new(move |x, _| shuffle(x[0], groups as i64)),
            Op::Attention(attention) => Box::new(move |x, _| attend(x[0], attention)),
            Op::Add => Box::new(|x, _| Ok(x[0].f_add(x[1])?)),
            Op::Multiply => Box::new(|x, _| Ok(x[0].f_mul(x[1])?)),
            Op::Scale { factor } => Box::new(move |x, _| Ok(x[0].f_mul_scalar(f64::from(factor))?)),
            Op::Rearrange { order } => {
                // Values with no source read a zero that is appended to the input.
                let zero = self.input.values() as i64;
                let sources = order.sources(self.input);
                let sources: Vec<_> = sources.iter().map(|at| at.map_or(zero, i64::from)).collect();
                let sources = Tensor::f_from_slice(&sources)?.f_to_device(self.compute.device)?;
                Box::new(move |x, _| {
                    let flat = x[0].f_flatten(1, -1)?.f_constant_pad_nd([0, 1])?;
                    channels_last(
                        &flat.f_index_select(1, &sources)?.f_view([-1, channels, rows, cols])?,
                    )
                })
            }
            Op::Dropout { probability } => {
                Box::new(move |x, mode| Ok(x[0].f_dropout(probability.into(), mode.dropout)?))
            }
        })
    }

    fn input_scaling(&self, mean: [f32; 3], std: [f32; 3]) -> Result<Function> {
        let compute = self.compute;
        let kind = compute.kind;
        let scale = std.map(|std| 1.0 / (255.0 * std));
        let shift = [0, 1, 2].map(|channel| -mean[channel] / std[channel]);
        let scales = self.upload(Tensor::f_from_slice(&scale)?)?;
        let shifts = self.upload(Tensor::f_from_slice(&shift)?)?;
        Ok(Box::new(move |x, _| {
            if kernels::run_on(compute) && kernels::are_bytes(x[0]) {
                return kernels::scale_bytes(x[0], scale, shift, kind);
            }
            Ok(shifts.f_addcmul(&x[0].f_to_kind(kind)?, &scales)?.f_permute([0, 3, 1, 2])?)
        }))
    }

    fn max_pool(&self, pool: Pool) -> Function {
        let size = pool.size as i64;
        let before = pool.pad_before as i64;
        let stride = pool.stride.map(|stride| stride as i64);
        // The padding that the last window really reaches into, below and to the right.
        let overhang = |input: usize, output: usize, stride: i64| {
            ((output as i64 - 1) * stride + size - input as i64 - before).max(0)
        };
        let below = overhang(self.input.rows, self.output.rows, stride[0]);
        let right = overhang(self.input.cols, self.output.cols, stride[1]);
        // libtorch pads both sides alike, by at most half a window.
        let symmetric =
            pool.pad_before <= pool.pad_after && below.max(right) <= before && before <= size / 2;
        let is_2x2 = size == 2 && stride == [2, 2] && [before, below, right] == [0; 3];
        Box::new(move |x, _| {
            Ok(if is_2x2 && kernels::can_pool_2x2(x[0]) {
                kernels::max_pool_2x2(x[0])?
            } else if symmetric {
                x[0].f_max_pool2d([size; 2], stride, [before; 2], [1; 2], false)?
            } else {
                let padded =
                    x[0].f_pad([before, right, before, below], "constant", f64::NEG_INFINITY)?;
                padded.f_max_pool2d([size; 2], stride, [0; 2], [1; 2], false)?
            })
        })
    }
}

fn dense(
    weight: Tensor,
    bias: impl Fn() -> Result<Option<Tensor>> + Send + 'static,
    outputs: i64,
) -> Function {
    Box::new(move |x, _| {
        let products = x[0].f_flatten(1, -1)?.f_linear(&weight.f_flatten(1, -1)?, bias()?)?;
        Ok(products.f_view([-1, outputs, 1, 1])?)
    })
}

fn shuffle(x: &Tensor, groups: i64) -> Result<Tensor> {
    let by_group = x.f_permute([0, 2, 3, 1])?.f_unflatten(3, [groups, -1])?;
    Ok(by_group.f_transpose(3, 4)?.f_contiguous()?.f_flatten(3, 4)?.f_permute([0, 3, 1, 2])?)
}

/// The same 4-d tensor, with its channels last in memory.
fn channels_last(x: &Tensor) -> Result<Tensor> {
    Ok(x.f_permute([0, 2, 3, 1])?.f_contiguous()?.f_permute([0, 3, 1, 2])?)
}
