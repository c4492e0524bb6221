//! Convolutions: plain, depthwise, prepacked for oneDNN, and locally connected.

use gridsight_model::{Activation, Conv, Shape};
use tch::Tensor;

use crate::activation::{activate, fused};
use crate::bridge::{Argument, OpenMp, call, list};
use crate::error::Result;
use crate::kernels;

/// A convolution's geometry, as libtorch takes it.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    stride: [i64; 2],
    padding: [i64; 2],
    dilation: [i64; 2],
    groups: i64,
}

impl From<Conv> for Window {
    fn from(conv: Conv) -> Self {
        Self {
            stride: conv.stride.map(|stride| stride as i64),
            padding: [conv.padding as i64; 2],
            dilation: [conv.dilation as i64; 2],
            groups: conv.groups as i64,
        }
    }
}

impl Window {
    pub(crate) fn convolve(
        self,
        x: &Tensor,
        weight: &Tensor,
        bias: Option<Tensor>,
    ) -> Result<Tensor> {
        Ok(x.f_conv2d(weight, bias, self.stride, self.padding, self.dilation, self.groups)?)
    }
}

/// Any convolution, whose weights may learn.
pub(crate) fn convolve(
    x: &Tensor,
    weight: &Tensor,
    bias: Option<Tensor>,
    conv: Conv,
) -> Result<Tensor> {
    let window = Window::from(conv);
    let learns_on_threads =
        weight.requires_grad() && kernels::accept(x) && tch::get_num_threads() > 1;
    let (Some(open_mp), true) = (OpenMp::find(), learns_on_threads) else {
        return window.convolve(x, weight, bias);
    };
    let fixed_bias = bias.as_ref().map(Tensor::f_detach).transpose()?;
    let y = window.convolve(&x.f_detach()?, &weight.f_detach()?, fixed_bias)?;
    kernels::with_conv_gradient(y, x, weight, bias.as_ref(), conv, open_mp)
}

/// A convolution with one filter for each channel.
pub(crate) fn depthwise(
    x: &Tensor,
    weight: &Tensor,
    bias: Option<Tensor>,
    conv: Conv,
) -> Result<Tensor> {
    if bias.is_some() || !kernels::accept(x) {
        return convolve(x, weight, bias, conv);
    }
    let y = Window::from(conv).convolve(&x.f_detach()?, &weight.f_detach()?, None)?;
    kernels::with_depthwise_gradient(y, x, weight, conv)
}

/// A convolution with fixed weights, already in the order that oneDNN's kernel reads them, which
/// adds its bias and applies its activation as it goes.
pub(crate) struct Packed {
    window: Window,
    weight: Tensor,
    bias: Tensor,
    activation: Activation,
}

impl Packed {
    /// Packs for inputs of the shape `[batch, input]`. Other batch sizes work, a little slower.
    pub(crate) fn new(
        window: Window,
        weight: Tensor,
        bias: Tensor,
        activation: Activation,
        batch: usize,
        input: Shape,
    ) -> Result<Self> {
        let weight = call!(
            c"mkldnn::_reorder_convolution_weight",
            &weight,
            &list(window.padding),
            &list(window.stride),
            &list(window.dilation),
            window.groups,
            &list([batch, input.channels, input.rows, input.cols].map(|size| size as i64)),
        )?;
        Ok(Self { window, weight, bias, activation })
    }

    pub(crate) fn convolve(&self, x: &Tensor) -> Result<Tensor> {
        let fused = fused(self.activation);
        let (name, numbers) = fused.unwrap_or(("none", &[]));
        let y = call!(
            c"mkldnn::_convolution_pointwise",
            x,
            &self.weight,
            &self.bias,
            &list(self.window.padding),
            &list(self.window.stride),
            &list(self.window.dilation),
            self.window.groups,
            name,
            &list(numbers.iter().copied()),
            Argument::NONE,
        )?;
        if fused.is_some() { Ok(y) } else { activate(y, self.activation) }
    }
}

/// [`Op::Local`](gridsight_model::Op::Local), as one matrix product for each position.
pub(crate) fn locally_connected(
    x: &Tensor,
    weight: &Tensor,
    bias: &Tensor,
    [size, stride, padding]: [i64; 3],
) -> Result<Tensor> {
    let (filters, rows, cols) = bias.size3()?;
    let patches = x.f_im2col([size; 2], [1; 2], [padding; 2], [stride; 2])?;
    let matrices = weight.f_reshape([rows * cols, filters, -1])?;
    let products = matrices.f_bmm(&patches.f_permute([2, 1, 0])?)?;
    Ok(products.f_permute([2, 1, 0])?.f_reshape([-1, filters, rows, cols])?.f_add(bias)?)
}
