//! Where a network runs and in which number format, as people ask for them.

use std::str::FromStr;

/// Text that names no [`Device`] or [`Precision`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name} must be {expected}, not {found}")]
pub struct ParseError {
    name: &'static str,
    expected: &'static str,
    found: String,
}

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
    type Err = ParseError;

    /// Reads `auto`, `cpu`, `cuda` or `cuda:N`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(index) = text.strip_prefix("cuda:").and_then(|index| index.parse().ok()) {
            return Ok(Self::Cuda(Some(index)));
        }
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(None)),
            _ => Err(ParseError {
                name: "the device",
                expected: "auto, cpu, cuda or cuda:N",
                found: text.to_owned(),
            }),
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
    /// IEEE half precision. The native CPU engine has none, and uses scaled 16-bit integers.
    F16,
}

impl FromStr for Precision {
    type Err = ParseError;

    /// Reads `auto`, `f32`, `bf16` or `f16`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "f32" => Ok(Self::F32),
            "bf16" => Ok(Self::Bf16),
            "f16" => Ok(Self::F16),
            _ => Err(ParseError {
                name: "the precision",
                expected: "auto, f32, bf16 or f16",
                found: text.to_owned(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_and_other_text_lists_the_choices() {
        assert_eq!("cuda".parse(), Ok(Device::Cuda(None)));
        assert_eq!("cuda:3".parse(), Ok(Device::Cuda(Some(3))));
        assert_eq!("bf16".parse(), Ok(Precision::Bf16));
        let error = "cuda:x".parse::<Device>().unwrap_err();
        assert_eq!(error.to_string(), "the device must be auto, cpu, cuda or cuda:N, not cuda:x");
        let error = "int8".parse::<Precision>().unwrap_err();
        assert_eq!(error.to_string(), "the precision must be auto, f32, bf16 or f16, not int8");
    }
}
