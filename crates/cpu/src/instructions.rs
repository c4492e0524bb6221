//! The families of vector instructions that the engine has kernels for.

use std::fmt;

/// A family of vector instructions. It parses from `avx512`, `avx2`, `neon` or `scalar`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// AVX-512 with VNNI, as in Ice Lake, Zen 4 and later.
    Avx512,
    /// AVX2 with FMA.
    Avx2,
    /// NEON, on 64-bit Arm.
    Neon,
    /// Plain Rust, for any processor.
    Scalar,
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Neon => "NEON",
            Self::Scalar => "scalar",
        })
    }
}
