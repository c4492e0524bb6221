//! What can go wrong on libtorch.

/// A failure to build or run a network, a loss or a process group.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("libtorch: {0}")]
    Torch(String),
    #[error("layer {layer}: {cause}")]
    Layer { layer: String, cause: Box<Error> },
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    #[error("cannot use CUDA: {0}")]
    NoCuda(String),
    #[error("{what} has shape {actual:?}, where {expected:?} is needed")]
    Shape { what: &'static str, expected: Vec<i64>, actual: Vec<i64> },
    #[error("this loss does not fit the model's heads: {0}")]
    UnfitLoss(&'static str),
    #[error("a truth has class {class_id}, but the model has only {classes} classes")]
    UnknownClass { class_id: usize, classes: usize },
    #[error("the saved state has no tensor called {0}")]
    MissingState(&'static str),
    #[error("the launcher's {variable} is {problem}")]
    Launcher { variable: &'static str, problem: String },
    #[error("could not join the other ranks at {address}: {cause}")]
    Join { address: String, cause: String },
    #[error("rank {rank} lost contact with another rank: {cause}")]
    LostRank { rank: usize, cause: String },
}

impl From<tch::TchError> for Error {
    fn from(error: tch::TchError) -> Self {
        let text = match error {
            tch::TchError::Torch(text) => text,
            other => other.to_string(),
        };
        // The lines after the first are a C++ backtrace.
        Self::Torch(text.lines().next().unwrap_or_default().into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
