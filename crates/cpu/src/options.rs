//! The caller's choices: number format, instructions and threads.

use std::str::FromStr;

use gridsight_backend::Precision;

use crate::error::Error;
use crate::instructions::InstructionSet;
use crate::kernels::Processor;

/// The environment variable that stands in for [`Options::instructions`].
const INSTRUCTIONS_VARIABLE: &str = "GRIDSIGHT_INSTRUCTIONS";

/// How a [`CpuBackend`](crate::CpuBackend) runs.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// [`Precision::F32`] keeps to f32. `F16` lets large matrix products run in scaled 16-bit
    /// integers, and `Auto` and `Bf16` also allow bf16, each on processors where it is faster.
    /// A layer whose weights show that integers would cost it accuracy never uses them.
    pub precision: Precision,
    /// The vector instructions. By default they are those that `GRIDSIGHT_INSTRUCTIONS` names,
    /// else the best that the processor has.
    pub instructions: Option<InstructionSet>,
    /// The most threads that work on one frame, the calling thread included; by default one for
    /// each core. The size of the caller's rayon pool is a limit too. Zero counts as one.
    pub threads: Option<usize>,
}

impl Options {
    pub(crate) fn processor(&self) -> Result<Processor, Error> {
        let named = std::env::var(INSTRUCTIONS_VARIABLE).ok().filter(|name| !name.is_empty());
        let set = match (self.instructions, named) {
            (Some(set), _) => set,
            (None, Some(name)) => name.parse()?,
            (None, None) => InstructionSet::available().next().unwrap_or(InstructionSet::Scalar),
        };
        Processor::new(set).ok_or(Error::MissingInstructions(set))
    }

    pub(crate) fn most_threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.unwrap_or_else(cores).max(1)
    }
}

impl InstructionSet {
    /// The sets that this processor has, fastest first. [`Self::Scalar`] is always the last.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [Self::Avx512, Self::Avx2, Self::Neon, Self::Scalar];
        all.into_iter().filter(|&set| Processor::new(set).is_some())
    }
}

impl FromStr for InstructionSet {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().as_str() {
            "avx512" | "avx-512" => Ok(Self::Avx512),
            "avx2" => Ok(Self::Avx2),
            "neon" => Ok(Self::Neon),
            "scalar" => Ok(Self::Scalar),
            _ => Err(Error::UnknownInstructions(name.to_owned())),
        }
    }
}
