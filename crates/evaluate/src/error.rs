//! Why nothing could be scored.

/// Why nothing could be scored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("the {0} split has no labelled object to score against")]
    NoLabels(String),
    #[error(transparent)]
    Data(#[from] gridsight_data::Error),
    #[error(transparent)]
    Detect(#[from] gridsight_detect::Error),
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
}
