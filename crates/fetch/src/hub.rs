//! Files from Hugging Face, kept in a cache.

use std::env;
use std::path::PathBuf;

use crate::{Error, Progress, download, file_sha256};

/// Where downloads are kept: `GRIDSIGHT_CACHE`, or `gridsight` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf, Error> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let ours = folder("GRIDSIGHT_CACHE").or_else(|| Some(user_cache()?.join("gridsight")));
    ours.ok_or(Error::NoCache)
}

/// Where Hugging Face's files come from, and where they are kept.
#[derive(Debug, Clone)]
pub struct Hub {
    /// The site or a mirror of it, such as `https://huggingface.co`.
    pub endpoint: String,
    /// Files are kept in this folder as `OWNER/NAME/FILE`.
    pub cache: PathBuf,
    /// Answer from the cache only.
    pub offline: bool,
}

impl Hub {
    /// The settings given by `HF_ENDPOINT`, `HF_HUB_OFFLINE` and `GRIDSIGHT_CACHE`.
    pub fn from_env() -> Result<Self, Error> {
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Ok(Self {
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: cache_folder()?.join("hub"),
            offline: text("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "true", "yes"].contains(&&*value.to_lowercase())),
        })
    }

    /// The path of `file` from the main branch of `repo` (`OWNER/NAME`).
    ///
    /// A cached copy is used without asking the server, and then `progress` is never called.
    /// One that does not match `sha256` is downloaded again.
    pub fn file(
        &self,
        repo: &str,
        file: &str,
        sha256: Option<&str>,
        progress: impl FnMut(Progress),
    ) -> Result<PathBuf, Error> {
        let path = self.cache.join(plain_name(repo)?).join(plain_name(file)?);
        let sound = |expected: &str| {
            file_sha256(&path).is_ok_and(|actual| actual.eq_ignore_ascii_case(expected))
        };
        if path.is_file() && sha256.is_none_or(sound) {
            return Ok(path);
        }
        if self.offline {
            return Err(Error::Offline { path });
        }
        let url = format!("{}/{repo}/resolve/main/{file}", self.endpoint.trim_end_matches('/'));
        download(&url, &path, sha256, progress)?;
        Ok(path)
    }
}

/// [`Hub::file`] with the environment's settings.
pub fn hub_file(
    repo: &str,
    file: &str,
    sha256: Option<&str>,
    progress: impl FnMut(Progress),
) -> Result<PathBuf, Error> {
    Hub::from_env()?.file(repo, file, sha256, progress)
}

/// A name becomes a path, so it must not lead out of the cache.
fn plain_name(name: &str) -> Result<&str, Error> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let plain = |part: &str| !["", ".", ".."].contains(&part) && part.chars().all(allowed);
    if name.split('/').all(plain) { Ok(name) } else { Err(Error::BadName { name: name.into() }) }
}
