//! What can go wrong with a download.

use std::path::PathBuf;

/// A file that could not be fetched. Whatever was at its destination is still there.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("cannot download {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("cannot download {url}: the server answered with status {status}")]
    Refused { url: String, status: u16 },
    #[error("the download of {url} was cut off after {received} bytes: {cause}")]
    CutOff { url: String, received: u64, cause: std::io::Error },
    #[error("{url} is corrupt or has changed: its SHA-256 is {actual}, not {expected}")]
    Corrupt { url: String, expected: String, actual: String },
    #[error("HF_HUB_OFFLINE is set, and the cache has no sound copy at {}", path.display())]
    Offline { path: PathBuf },
    #[error("`{name}` is not the name of a Hugging Face repository or file")]
    BadName { name: String },
    #[error("there is no home folder to keep downloads in; set GRIDSIGHT_CACHE")]
    NoCache,
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}
