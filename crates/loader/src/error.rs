//! Why a batch could not be built, or a picture not be used.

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
    /// The system refused to start threads.
    #[error("cannot start the loader's threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// A picture that cannot be read, whose places other pictures take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unreadable {
    /// Its index in the source.
    pub index: usize,
    /// Its name in the source.
    pub name: String,
    /// The source's error, with its causes.
    pub reason: String,
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.reason.contains(&self.name) {
            write!(f, "{}: ", self.name)?;
        }
        f.write_str(&self.reason)
    }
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
