//! Why detection failed.

use std::fmt::Display;
use std::sync::Arc;

/// Why detection failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One picture could not be read. Others may still be fine.
    #[error(transparent)]
    Picture(#[from] gridsight_image::Error),
    /// The backend failed, or gave outputs that do not fit the model. Every picture of the batch
    /// shares the cause.
    #[error("the backend failed: {0}")]
    Backend(Arc<dyn std::error::Error + Send + Sync>),
    /// A setting or an argument is out of range.
    #[error("{name} must be {expected}, not {found}")]
    Setting {
        /// Which one.
        name: &'static str,
        /// What it may be.
        expected: String,
        /// What it was.
        found: String,
    },
}

impl Error {
    pub(crate) fn setting(name: &'static str, expected: impl Display, found: impl Display) -> Self {
        Self::Setting { name, expected: expected.to_string(), found: found.to_string() }
    }
}
