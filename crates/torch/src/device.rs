//! Where a network runs, and in which number format.

use std::fmt;

use gridsight_detect::{Device as Choice, Precision};
use tch::{Cuda, Device, Kind};

use crate::bridge;
use crate::error::{Error, Result};

/// The device that `choice` means, where `own_gpu` is the index that `auto` and a bare `cuda` stand
/// for: 0, or a launcher's local rank. A GPU that cannot be used is an error that says why.
pub fn select_device(choice: Choice, own_gpu: usize) -> Result<Device> {
    let index = match choice {
        Choice::Cpu => return Ok(Device::Cpu),
        Choice::Auto if !Cuda::is_available() => return Ok(Device::Cpu),
        Choice::Auto | Choice::Cuda(None) => own_gpu,
        Choice::Cuda(Some(index)) => index,
    };
    Err(Error::NoCuda(match Cuda::device_count() as usize {
        _ if !cfg!(cuda) => {
            "this program was built against a libtorch without it; run `cargo xtask \
                             build` on a machine with an NVIDIA driver"
                .into()
        }
        0 => "no GPU was found; check `nvidia-smi`, and CUDA_VISIBLE_DEVICES if it is set".into(),
        count if index >= count => {
            format!("there is no GPU {index}; this machine has {count}, counted from 0")
        }
        _ => return Ok(Device::Cuda(index)),
    }))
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
            (Precision::Auto, Device::Cuda(index)) => match bridge::cuda_generation(index)? {
                8.. => Kind::BFloat16,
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
