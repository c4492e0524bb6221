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
    /// The network gave NaN or infinity for one picture.
    #[error(
        "the network's output is not finite; its weights may be corrupt, or its values too large \
         for 16 bits, in which case f32 precision helps"
    )]
    NotFinite,
    /// The detector's `Spec` does not describe a network that can run.
    #[error(transparent)]
    Spec(Arc<gridsight_model::Error>),
    /// A class was asked for by a name that the model lacks.
    #[error("the model has no class called {name:?}; it has {}", classes.join(", "))]
    UnknownClass {
        /// What was asked for.
        name: String,
        /// The names that there are.
        classes: Vec<String>,
    },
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
