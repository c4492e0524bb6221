//! Why the engine cannot plan or run a model.

use crate::InstructionSet;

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
    /// The system refused the memory for a frame's values.
    #[error("the network needs {megabytes} MB for one frame, which is more than the system gives")]
    OutOfMemory {
        /// What was asked for.
        megabytes: usize,
    },
}
