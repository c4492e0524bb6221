//! Where a network runs and in which number format, as people ask for them.

use std::str::FromStr;

use crate::Error;

/// Where a network runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Device {
    /// A GPU if there is one that this build can use, and otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this index, or the process's own: the first, unless a launcher of
    /// several processes says otherwise.
    Cuda(Option<usize>),
}

impl FromStr for Device {
    type Err = Error;

    /// Reads `auto`, `cpu`, `cuda` or `cuda:N`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let index = text.strip_prefix("cuda:").and_then(|index| index.parse().ok());
        match (text, index) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) | (_, Some(_)) => Ok(Self::Cuda(index)),
            _ => Err(Error::setting("the device", "auto, cpu, cuda or cuda:N", text)),
        }
    }
}

/// The number format that a network computes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// The fastest format that the device runs natively without changing scores noticeably.
    #[default]
    Auto,
    /// 32-bit floats.
    F32,
    /// 16-bit floats with the range of f32.
    Bf16,
    /// IEEE half precision.
    F16,
}

impl FromStr for Precision {
    type Err = Error;

    /// Reads `auto`, `f32`, `bf16` or `f16`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "f32" => Ok(Self::F32),
            "bf16" => Ok(Self::Bf16),
            "f16" => Ok(Self::F16),
            _ => Err(Error::setting("the precision", "auto, f32, bf16 or f16", text)),
        }
    }
}
