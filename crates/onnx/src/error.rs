//! Why an ONNX file could not be read or written.

use std::path::PathBuf;

/// Why an import or an export failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("the file would have {0} bytes, over ONNX's limit of 2 GiB")]
    TooLarge(usize),
    #[error("not a whole ONNX file: {0}")]
    Malformed(String),
    #[error("node {node:?} ({operator}): {problem}")]
    Node { node: String, operator: String, problem: String },
    #[error("{0}")]
    Unsupported(String),
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<Error> },
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}
