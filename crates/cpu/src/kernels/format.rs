//! The number formats of matrix products.

use std::fmt;

use super::simd::Accuracy;

/// The number format of a product's two operands. Results are always f32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    /// Pairs of i16, with a scale for each row of values and each column of weights.
    Integer,
    /// Pairs of bf16. They need no scale, so a kernel can round its values as it makes them.
    Bf16,
    Float,
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Integer => "int16",
            Self::Bf16 => "bf16",
            Self::Float => "f32",
        })
    }
}

impl Format {
    /// How exact an activation must be after a product in this format.
    pub(super) fn accuracy(self) -> Accuracy {
        match self {
            Self::Float => Accuracy::Full,
            Self::Integer | Self::Bf16 => Accuracy::Half,
        }
    }

    /// The 32-bit words that hold `values`.
    pub(super) fn words(self, values: usize) -> usize {
        match self {
            Self::Float => values,
            Self::Integer | Self::Bf16 => values / 2,
        }
    }
}
