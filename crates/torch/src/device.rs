//! Where a network runs, and in which number format.

use std::fmt;

use gridsight_backend::{Device as Choice, Precision};
use tch::{Cuda, Device, Kind, Tensor};

use crate::bridge;
use crate::error::{Error, Result};

/// The device that `choice` means, where `own_gpu` is the index that `auto` and a bare `cuda` stand
/// for: 0, or [`Launch::own_gpu`](crate::Launch::own_gpu).
///
/// `auto` is the CPU if there is no GPU, or only an [`unsupported_gpu`]. Asking for a GPU that
/// cannot be used is an error that says why.
pub fn select_device(choice: Choice, own_gpu: usize) -> Result<Device> {
    select(choice, own_gpu, Cuda::device_count() as usize, unsupported_gpu)
}

fn select(
    choice: Choice,
    own_gpu: usize,
    gpus: usize,
    unsupported: impl Fn(usize) -> Option<String>,
) -> Result<Device> {
    let index = match choice {
        Choice::Cpu => return Ok(Device::Cpu),
        Choice::Auto if gpus == 0 => return Ok(Device::Cpu),
        Choice::Auto | Choice::Cuda(None) => own_gpu,
        Choice::Cuda(Some(index)) => index,
    };
    if index >= gpus {
        return Err(Error::NoCuda(why_missing(index, gpus)));
    }
    match unsupported(index) {
        None => Ok(Device::Cuda(index)),
        Some(_) if choice == Choice::Auto => Ok(Device::Cpu),
        Some(reason) => Err(Error::NoCuda(reason)),
    }
}

fn why_missing(index: usize, gpus: usize) -> String {
    match gpus {
        0 if cfg!(cuda) => {
            "no GPU was found; check `nvidia-smi`, and CUDA_VISIBLE_DEVICES if it is set".into()
        }
        0 => "this program was built against a libtorch without it; run `cargo xtask build` on a \
              machine with an NVIDIA driver"
            .into(),
        _ => format!("there is no GPU {index}; this machine has {gpus}, counted from 0"),
    }
}

/// If GPU `index` is there but this libtorch was not compiled for it, a sentence that says so.
pub fn unsupported_gpu(index: usize) -> Option<String> {
    if index >= Cuda::device_count() as usize {
        return None;
    }
    // libtorch has no call that lists its architectures, so run one kernel. Any other failure,
    // such as a full card, is left for the real work to report.
    let trial = Tensor::f_ones([1], (Kind::Float, Device::Cuda(index)));
    let failure = trial.and_then(|one| one.f_double_value(&[0])).err()?;
    if !failure.to_string().contains("no kernel image") {
        return None;
    }
    let (major, minor) = bridge::compute_capability(index).ok()?;
    Some(format!(
        "this program's libtorch has no kernels for GPU {index}, which has compute capability \
         {major}.{minor}"
    ))
}

/// A device, and the type that activations have on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compute {
    /// Where tensors live.
    pub device: Device,
    /// `Float`, `BFloat16` or `Half`.
    pub kind: Kind,
}

impl Compute {
    /// For training, `Auto` is bf16 where the device has it, else f16 on a GPU and f32 on a CPU.
    pub fn for_training(device: Device, precision: Precision) -> Result<Self> {
        let kind = match (precision, device) {
            (Precision::F32, _) => Kind::Float,
            (Precision::Bf16, _) => Kind::BFloat16,
            (Precision::F16, _) => Kind::Half,
            (Precision::Auto, Device::Cuda(index)) => match bridge::compute_capability(index)? {
                (8.., _) => Kind::BFloat16,
                _ => Kind::Half,
            },
            (Precision::Auto, _) if cpu_has_bf16() => Kind::BFloat16,
            (Precision::Auto, _) => Kind::Float,
        };
        Ok(Self { device, kind })
    }

    /// As for training, but a GPU's `Auto` is f16, which is more exact and just as fast.
    pub fn for_inference(device: Device, precision: Precision) -> Result<Self> {
        match (precision, device) {
            (Precision::Auto, Device::Cuda(_)) => Ok(Self { device, kind: Kind::Half }),
            _ => Self::for_training(device, precision),
        }
    }

    /// `f32`, `bf16` or `f16`.
    pub fn precision(self) -> &'static str {
        match self.kind {
            Kind::BFloat16 => "bf16",
            Kind::Half => "f16",
            _ => "f32",
        }
    }

    /// Whether oneDNN's prepacked, fused convolutions run here.
    pub(crate) fn fuses_convolutions(self) -> bool {
        let native = self.kind == Kind::Float || (self.kind == Kind::BFloat16 && cpu_has_bf16());
        self.device == Device::Cpu && native && tch::utils::has_mkldnn()
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.precision();
        match self.device {
            Device::Cuda(index) => write!(f, "cuda:{index}, {kind}"),
            _ => write!(f, "cpu, {kind}"),
        }
    }
}

fn cpu_has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    return false;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_passes_over_a_card_that_libtorch_cannot_run_and_cuda_refuses_it() {
        let first_is_old = |index| (index == 0).then(|| "too old".to_string());
        assert_eq!(select(Choice::Auto, 0, 2, first_is_old).unwrap(), Device::Cpu);
        assert_eq!(select(Choice::Auto, 1, 2, first_is_old).unwrap(), Device::Cuda(1));
        let refusal = |choice| select(choice, 0, 2, first_is_old).unwrap_err().to_string();
        assert_eq!(refusal(Choice::Cuda(None)), "cannot use CUDA: too old");
        assert!(refusal(Choice::Cuda(Some(2))).contains("there is no GPU 2"));
    }
}
