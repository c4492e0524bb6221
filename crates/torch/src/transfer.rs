//! Arrays to tensors and back, and copies that fail cleanly when memory runs out.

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
    let mut values = filled(0.0, host.numel())?;
    host.f_copy_data(&mut values, host.numel())?;
    ArrayD::from_shape_vec(shape, values).map_err(|error| Error::Torch(error.to_string()))
}

/// A copy of `tensor` in memory of its own. `Tensor::copy` would panic if there were none.
pub(crate) fn copied(tensor: &Tensor) -> Result<Tensor> {
    let mut copy = tensor.f_empty_like()?;
    copy.f_copy_(tensor)?;
    Ok(copy)
}

/// An empty vector with room for `count` values. `Vec::with_capacity` would abort if there were none.
pub(crate) fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| Error::allocating::<T>(count))?;
    Ok(values)
}

/// `vec![value; count]`, with an error instead of an abort.
pub(crate) fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut values = reserved(count)?;
    values.resize(count, value);
    Ok(values)
}

/// Fails unless `tensor` has the shape `expected`.
pub(crate) fn expect_shape(what: &'static str, tensor: &Tensor, expected: &[i64]) -> Result<()> {
    match tensor.size() {
        actual if actual == expected => Ok(()),
        actual => Err(Error::Shape { what, expected: expected.into(), actual }),
    }
}
