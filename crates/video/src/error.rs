//! What can go wrong with a video.

use std::io;
use std::path::PathBuf;

/// A video that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error(
        "video needs ffmpeg 5.1 or later, and there is none on the PATH; install it, for example \
         with `apt install ffmpeg`"
    )]
    NotInstalled,
    #[error("cannot start ffmpeg: {cause}")]
    Start { cause: io::Error },
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    /// It follows the frames that could be decoded.
    #[error("{} is damaged or cut off: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("cannot write {}: {reason}", path.display())]
    Unwritable { path: PathBuf, reason: String },
}
