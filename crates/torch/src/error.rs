//! What can go wrong on libtorch.

/// How libtorch and the libraries under it say that memory has run out. tch passes on only an
/// exception's text, and not its type.
const OUT_OF_MEMORY: [&str; 5] =
    ["out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "ALLOC_FAILED"];

/// A failure to build or run a network, a loss or a process group.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("libtorch: {0}")]
    Torch(String),
    /// The host's or a GPU's memory has run out. It is never inside a [`Self::Layer`].
    #[error("out of memory ({0})")]
    OutOfMemory(String),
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

impl Error {
    /// A failure to find room for `count` values of `T`.
    pub(crate) fn allocating<T>(count: usize) -> Self {
        Self::OutOfMemory(format!(
            "tried to allocate {} bytes",
            count.saturating_mul(size_of::<T>())
        ))
    }

    /// Says which layer failed. Memory runs out because of them all, so no layer is blamed for it.
    pub(crate) fn in_layer(self, layer: &str) -> Self {
        match self {
            Self::OutOfMemory(_) => self,
            cause => Self::Layer { layer: layer.into(), cause: cause.into() },
        }
    }
}

impl From<tch::TchError> for Error {
    fn from(error: tch::TchError) -> Self {
        let text = match error {
            tch::TchError::Torch(text) => text,
            other => other.to_string(),
        };
        // The lines after the first are a C++ backtrace.
        let line = text.lines().next().unwrap_or_default();
        if OUT_OF_MEMORY.iter().any(|words| line.contains(words)) {
            return Self::OutOfMemory(failed_request(line).into());
        }
        Self::Torch(line.into())
    }
}

/// The part of an allocator's message that says how much was asked for, or else all of it.
fn failed_request(message: &str) -> &str {
    let Some(start) = message.to_ascii_lowercase().find("tried to allocate") else {
        return message;
    };
    message[start..].split(". ").next().unwrap_or(message).trim_end_matches(')')
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[cfg(test)]
mod tests {
    use tch::{Device, Kind, TchError, Tensor};

    use super::*;

    #[test]
    fn running_out_of_memory_has_its_own_type_on_any_device() {
        let on_host = Tensor::f_empty([1_i64 << 60], (Kind::Uint8, Device::Cpu)).unwrap_err();
        let on_host = Error::from(on_host).in_layer("stem");
        assert_eq!(
            on_host.to_string(),
            format!("out of memory (tried to allocate {} bytes)", 1_u64 << 60)
        );

        let on_gpu = "CUDA out of memory. Tried to allocate 2.50 GiB. GPU 0 has a total capacity";
        let on_gpu = Error::from(TchError::Torch(on_gpu.into()));
        assert_eq!(on_gpu.to_string(), "out of memory (Tried to allocate 2.50 GiB)");
    }
}
