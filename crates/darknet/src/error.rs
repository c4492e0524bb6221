//! What can be wrong with Darknet's files, or keep a model out of them.

use std::io;
use std::path::{Path, PathBuf};

/// Why an import or an export failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("line {line}: {problem}")]
    Cfg { line: usize, problem: String },
    #[error("the weights have {found} bytes, but the cfg needs {expected}; {hint}")]
    WeightsSize { found: u64, expected: u64, hint: String },
    #[error("cannot read the weights: {0}")]
    WeightsUnreadable(io::Error),
    #[error("Darknet cannot express layer {name}: {reason}")]
    Inexpressible { name: String, reason: &'static str },
    #[error("{} already exists", .0.display())]
    Exists(PathBuf),
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<Error> },
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}

impl Error {
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::InFile { path: path.into(), cause: Box::new(self) }
    }
}
