//! Arrays to tensors and back.

use ndarray::{ArrayD, ArrayView, Dimension};
use tch::kind::Element;
use tch::{Device, Kind, Tensor};

use crate::error::{Error, Result};

/// Sizes as libtorch takes them.
pub(crate) fn dims(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// A copy of `array`, on the host.
pub(crate) fn tensor<T: Element, D: Dimension>(array: ArrayView<'_, T, D>) -> Result<Tensor> {
    let standard = array.as_standard_layout();
    let values = standard.as_slice().unwrap_or_default();
    Ok(Tensor::f_from_slice(values)?.f_view(&dims(array.shape())[..])?)
}

/// A copy of `tensor`, from any device.
pub(crate) fn array(tensor: &Tensor) -> Result<ArrayD<f32>> {
    let shape: Vec<_> = tensor.size().iter().map(|&size| size as usize).collect();
    let host = tensor.f_detach()?.f_to_device(Device::Cpu)?.f_to_kind(Kind::Float)?;
    let mut values = vec![0.0; host.numel()];
    host.f_copy_data(&mut values, host.numel())?;
    ArrayD::from_shape_vec(shape, values).map_err(|error| Error::Torch(error.to_string()))
}

/// Fails unless `tensor` has the shape `expected`.
pub(crate) fn expect_shape(what: &'static str, tensor: &Tensor, expected: &[i64]) -> Result<()> {
    match tensor.size() {
        actual if actual == expected => Ok(()),
        actual => Err(Error::Shape { what, expected: expected.into(), actual }),
    }
}
