//! Why the engine cannot plan or run a model.

use crate::instructions::InstructionSet;

/// Why the engine cannot plan or run a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph does not work at the model's input size.
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    /// No instruction set has this name.
    #[error("{0:?} is not an instruction set; choose avx512, avx2, neon or scalar")]
    UnknownInstructions(String),
    /// The chosen instructions would not run here.
    #[error("this processor does not have {0}")]
    MissingInstructions(InstructionSet),
    /// The images are not of the planned size.
    #[error("the network takes images of {expected:?} (rows, columns, colours), not {found:?}")]
    InputShape {
        /// What the model was planned for.
        expected: [usize; 3],
        /// What was passed.
        found: [usize; 3],
    },
    /// The system refused the memory for a frame's values or for a layer's packed weights.
    #[error("the network needs {megabytes} MB at once, which is more than the system gives")]
    OutOfMemory {
        /// What was asked for.
        megabytes: usize,
    },
    /// The planner made a step that is not safe to run. It is a bug in this crate.
    #[error("the engine's plan is faulty: {step} {fault}; please report this")]
    InvalidPlan {
        /// The step's label.
        step: String,
        /// What is wrong with it.
        fault: &'static str,
    },
}

impl Error {
    pub(crate) fn out_of_memory(floats: u64) -> Self {
        const FLOATS_IN_A_MEGABYTE: u64 = 1 << 18;
        Self::OutOfMemory { megabytes: (floats / FLOATS_IN_A_MEGABYTE) as usize }
    }
}
