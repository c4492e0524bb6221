//! What can go wrong with a download.

use std::path::PathBuf;
use std::time::Duration;

/// A file that could not be fetched. Whatever was at its destination is still there.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("cannot download {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("cannot download {url}: the connection broke: {cause}")]
    Disconnected { url: String, cause: std::io::Error },
    #[error("cannot download {url}: the server answered with status {status}{}", advice(*retry_after))]
    Refused { url: String, status: u16, retry_after: Option<Duration> },
    #[error("the download of {url} was cut off after {received} bytes: {cause}")]
    CutOff { url: String, received: u64, cause: std::io::Error },
    #[error("{url} is corrupt or has changed: its SHA-256 is {actual}, not {expected}")]
    Corrupt { url: String, expected: String, actual: String },
    /// What went wrong at each of a file's addresses.
    #[error("{}", .0.iter().map(Error::to_string).collect::<Vec<_>>().join("; "))]
    Everywhere(Vec<Error>),
    #[error("{variable} is not the address of an HTTP or SOCKS proxy")]
    BadProxy { variable: String },
    #[error("HF_HUB_OFFLINE is set, and the cache has no sound copy at {}", path.display())]
    Offline { path: PathBuf },
    #[error("`{name}` is not the name of a Hugging Face repository or file")]
    BadName { name: String },
    #[error("there is no pretrained model called `{name}`; there are {known}")]
    UnknownModel { name: String, known: String },
    #[error(
        "{cause}\nTo do without a download, get {url} some other way. Save it as {}, or in the \
         folder that GRIDSIGHT_MODELS names",
        path.display()
    )]
    Pretrained { url: String, path: PathBuf, cause: Box<Error> },
    #[error("there is no home folder to keep downloads in; set GRIDSIGHT_CACHE")]
    NoCache,
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}

fn advice(retry_after: Option<Duration>) -> String {
    retry_after.map(|wait| format!("; try again in {} s", wait.as_secs())).unwrap_or_default()
}
