//! Why a batch could not be built.

use crate::failures::Unreadable;

/// Why a batch could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source is empty.
    #[error("there are no pictures to train on")]
    Empty,
    /// A setting is out of range.
    #[error("`{name}` is {value}, but must be {expected}")]
    Setting {
        /// The field.
        name: &'static str,
        /// Its value.
        value: String,
        /// The values that it may take.
        expected: String,
    },
    /// Every picture failed; this is the first.
    #[error("none of the training pictures can be read; {0}")]
    NothingReadable(Unreadable),
    /// A batch's pictures, of this many bytes, do not fit in memory.
    #[error("cannot allocate {0} bytes for a batch")]
    OutOfMemory(usize),
    /// The system refused to start threads.
    #[error("cannot start the loader's threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// Checks one setting.
pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: impl std::fmt::Display,
    expected: impl Into<String>,
) -> Result<(), Error> {
    if holds {
        return Ok(());
    }
    Err(Error::Setting { name, value: value.to_string(), expected: expected.into() })
}
