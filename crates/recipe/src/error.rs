//! Why a recipe cannot be read or followed.

/// A recipe that cannot be read or followed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("{origin}: {problem}")]
    Invalid { origin: String, problem: String },
    #[error("{key} is {value}, but must be from {low} to {high}")]
    OutOfRange { key: &'static str, value: f64, low: f64, high: f64 },
    #[error("the training pictures have no usable box")]
    NoBoxes,
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[error(transparent)]
    Augmentation(#[from] gridsight_loader::Error),
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
}

impl Error {
    pub(crate) fn invalid(origin: &str, problem: impl ToString) -> Self {
        Self::Invalid { origin: origin.into(), problem: problem.to_string() }
    }
}
