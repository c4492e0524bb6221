//! The parts of a training step that libtorch is slow at on a CPU.
//!
//! Each takes and gives NCHW tensors, and works on them as NHWC. How work is split never depends on
//! timing, so neither do the results.
//!
//! They read tensors' memory as slices, which is sound because no kernel writes to a tensor that it
//! reads, and the network that owns those tensors runs on one thread at a time.
#![allow(unsafe_code)]

mod activation;
mod chunking;
mod conv;
mod depthwise;
mod input;
mod norm;
mod pool;
mod split;
#[cfg(test)]
mod tests;

pub(crate) use conv::with_conv_gradient;
pub(crate) use depthwise::with_depthwise_gradient;
pub(crate) use input::{are_bytes, scale_bytes};
pub(crate) use norm::{BatchStatistics, batch_norm, stored_norm};
pub(crate) use pool::{can_pool_2x2, max_pool_2x2};
use tch::{Device, Kind, Tensor};

use crate::device::Compute;
use crate::error::Result;

/// Enough values for a job to be worth a thread.
const MIN_JOB_VALUES: usize = 1 << 15;

/// Whether the kernels can work on `x`.
pub(crate) fn accept(x: &Tensor) -> bool {
    run_on(Compute { device: x.device(), kind: x.kind() }) && x.numel() > 0
}

/// Whether the kernels run on this device, in this precision.
pub(crate) fn run_on(compute: Compute) -> bool {
    compute.device == Device::Cpu && matches!(compute.kind, Kind::Float | Kind::BFloat16)
}

/// Calls the form of a generic function for numbers of `$kind`.
macro_rules! typed {
    ($kind:expr, $function:ident($($argument:expr),*)) => {
        match $kind {
            tch::Kind::Float => $function::<f32>($($argument),*),
            _ => $function::<$crate::bridge::Bf16>($($argument),*),
        }
    };
}
use typed;

/// Compiles `$body` for each instruction set, and runs the best that the processor has. Whatever
/// it calls must be `#[inline(always)]`.
macro_rules! vectorized {
    (|$simd:pat_param| $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
use vectorized;

/// The values of `x` as contiguous `[batch, rows, cols, channels]`, detached from autograd.
fn to_nhwc(x: &Tensor) -> Result<Tensor> {
    Ok(x.f_detach()?.f_permute([0, 2, 3, 1])?.f_contiguous()?)
}

/// The inverse of [`to_nhwc`].
fn to_nchw(x: Tensor) -> Result<Tensor> {
    Ok(x.f_permute([0, 3, 1, 2])?)
}

fn shape(x: &Tensor) -> Result<[usize; 4]> {
    Ok(<[i64; 4]>::from(x.size4()?).map(|size| size as usize))
}
