//! Files from Hugging Face, kept in a cache.

use std::path::PathBuf;

use crate::digest::has_sha256;
use crate::{Download, Error, Progress, cache_folder, environment};

const HUGGING_FACE: &str = "https://huggingface.co";

/// Where Hugging Face's files come from, and where they are kept.
#[derive(Clone)]
#[non_exhaustive]
pub struct Hub {
    /// The site or a mirror of it, such as `https://huggingface.co`.
    pub endpoint: String,
    /// Files are kept in this folder as `OWNER/NAME/FILE`.
    pub cache: PathBuf,
    /// The cache of Hugging Face's own clients, which is read but never written.
    pub their_cache: Option<PathBuf>,
    /// An access token. It is sent to `endpoint` alone.
    pub token: Option<String>,
    /// Answer from the caches only.
    pub offline: bool,
}

impl Hub {
    /// A hub at `endpoint`, with no token and no other cache.
    pub fn new(endpoint: impl Into<String>, cache: impl Into<PathBuf>) -> Self {
        Self {
            endpoint: endpoint.into(),
            cache: cache.into(),
            their_cache: None,
            token: None,
            offline: false,
        }
    }

    /// The settings that the environment gives, as the crate's page lists them.
    pub fn from_env() -> Result<Self, Error> {
        let endpoint = environment::text("HF_ENDPOINT").unwrap_or_else(|| HUGGING_FACE.into());
        let home = environment::path("HF_HOME")
            .or_else(|| Some(environment::user_cache()?.join("huggingface")));
        let in_home = |name| home.as_ref().map(|home| home.join(name));

        let mut token = environment::text("HF_TOKEN");
        // A saved login was made for the site itself, and not for a mirror.
        if token.is_none() && endpoint.trim_end_matches('/') == HUGGING_FACE {
            let file = environment::path("HF_TOKEN_PATH").or_else(|| in_home("token"));
            token = file.and_then(|file| gridsight_files::read_text(&file, 1 << 12).ok());
        }
        if environment::is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
            token = None;
        }
        Ok(Self {
            endpoint,
            cache: cache_folder()?.join("hub"),
            their_cache: environment::path("HF_HUB_CACHE").or_else(|| in_home("hub")),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: environment::is_on("HF_HUB_OFFLINE"),
        })
    }

    /// The path of `file` from `repo`, which is `OWNER/NAME` for the main branch, or
    /// `OWNER/NAME@REVISION`.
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
        let (repo, revision) = repo.split_once('@').unwrap_or((repo, "main"));
        for name in [repo, revision, file] {
            check_plain(name)?;
        }
        // With a digest, the file is the same whichever revision it comes from.
        let is_any_revision = sha256.is_some() || revision == "main";
        let folder = if is_any_revision { repo.into() } else { format!("{repo}@{revision}") };
        let path = self.cache.join(folder).join(file);
        if path.is_file() && sha256.is_none_or(|sha256| has_sha256(&path, sha256)) {
            return Ok(path);
        }
        if let Some(theirs) = sha256.and_then(|sha256| self.their_copy(repo, sha256)) {
            return Ok(theirs);
        }
        if self.offline {
            return Err(Error::Offline { path });
        }
        let url = |revision| {
            format!("{}/{repo}/resolve/{revision}/{file}", self.endpoint.trim_end_matches('/'))
        };
        let mut download = Download::new(&url(revision), sha256).with_token(self.token.clone());
        // Some mirrors hold only the main branch.
        if is_any_revision && revision != "main" {
            download = download.or_from([url("main")]);
        }
        download.save(&path, progress)?;
        Ok(path)
    }

    /// Their clients name a large file by its digest.
    fn their_copy(&self, repo: &str, sha256: &str) -> Option<PathBuf> {
        let folder =
            self.their_cache.as_ref()?.join(format!("models--{}", repo.replace('/', "--")));
        let path = folder.join("blobs").join(sha256);
        has_sha256(&path, sha256).then_some(path)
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
fn check_plain(name: &str) -> Result<(), Error> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let plain = |part: &str| !["", ".", ".."].contains(&part) && part.chars().all(allowed);
    if name.split('/').all(plain) { Ok(()) } else { Err(Error::BadName { name: name.into() }) }
}
