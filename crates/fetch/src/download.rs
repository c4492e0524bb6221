//! Getting one file, from one address or several, however often the connection breaks.

use std::io::{self, Read};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::Error;
use crate::digest::has_sha256;
use crate::partial::Partial;
use crate::request::Client;
use crate::retry::Retries;

/// How far a download has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Bytes so far, with those that an earlier run left.
    pub received: u64,
    /// The whole length in bytes, if the server gave it.
    pub total: Option<u64>,
    /// Set when a try has failed, to the wait before the next.
    pub retry_in: Option<Duration>,
}

/// Downloads `url` to `destination`, by the rules of [`Download::save`].
pub fn download(
    url: &str,
    destination: &Path,
    sha256: Option<&str>,
    progress: impl FnMut(Progress),
) -> Result<(), Error> {
    Download::new(url, sha256).save(destination, progress)
}

/// A file to download.
#[derive(Clone)]
pub struct Download {
    urls: Vec<String>,
    sha256: Option<String>,
    token: Option<String>,
}

impl Download {
    /// The file at `url`, which must match `sha256` (hexadecimal) if that is given.
    pub fn new(url: &str, sha256: Option<&str>) -> Self {
        Self { urls: vec![url.into()], sha256: sha256.map(str::to_ascii_lowercase), token: None }
    }

    /// Adds addresses to try, in order, if the earlier ones fail.
    pub fn or_from(mut self, urls: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.urls.extend(urls.into_iter().map(Into::into));
        self
    }

    /// Turns each address so far, `https://HOST/PATH`, into `MIRROR/HOST/PATH`.
    pub fn through_mirror(mut self, mirror: Option<&str>) -> Self {
        let Some(mirror) = mirror.filter(|mirror| !mirror.is_empty()) else { return self };
        for url in &mut self.urls {
            let place = url.split_once("://").map_or(url.as_str(), |(_, place)| place);
            *url = format!("{}/{place}", mirror.trim_end_matches('/'));
        }
        self
    }

    /// Sends a bearer token to the addresses' own hosts, and to none that they redirect to.
    pub(crate) fn with_token(self, token: Option<String>) -> Self {
        Self { token, ..self }
    }

    /// Asks the first address once, and fails unless it starts to send the file within `deadline`.
    pub(crate) fn probe(&self, deadline: Duration) -> Result<(), Error> {
        Client::new(Some(deadline)).get(&self.urls[0], 0, self.token.as_deref()).map(drop)
    }

    /// Downloads to `destination`, making its folder if need be.
    ///
    /// The file appears only once it is whole and matches its digest. If it is already there with
    /// that digest, nothing is asked, and `progress` is never called.
    ///
    /// A broken connection or a busy server is tried again. With a digest, the download goes on
    /// from where it stopped, even in a later run. Without one, pieces could not be checked, so it
    /// starts over. It may take any time, but two minutes of silence count as a break.
    pub fn save(
        &self,
        destination: &Path,
        mut progress: impl FnMut(Progress),
    ) -> Result<(), Error> {
        let is_there =
            || self.sha256.as_ref().is_some_and(|sha256| has_sha256(destination, sha256));
        if is_there() {
            return Ok(());
        }
        let partial =
            Partial::beside(destination).map_err(|cause| unwritable(destination, cause))?;
        // Another process may have been waited for.
        if partial.length() == 0 && is_there() {
            return Ok(());
        }
        let mut transfer = Transfer {
            download: self,
            destination,
            client: Client::new(None),
            partial,
            progress: &mut progress,
        };
        let mut failures = Vec::new();
        for url in &self.urls {
            match transfer.complete_from(url) {
                Ok(()) => return Ok(transfer.partial.finish(destination)?),
                Err(error @ Error::File(_)) => return Err(error),
                Err(error) => failures.push(error),
            }
        }
        if self.sha256.is_none() {
            transfer.clear()?;
        }
        Err(if failures.len() == 1 { failures.remove(0) } else { Error::Everywhere(failures) })
    }
}

/// A download under way.
struct Transfer<'a> {
    download: &'a Download,
    destination: &'a Path,
    client: Client,
    partial: Partial,
    progress: &'a mut dyn FnMut(Progress),
}

impl Transfer<'_> {
    /// Makes the partial file whole, and checks it.
    fn complete_from(&mut self, url: &str) -> Result<(), Error> {
        let Some(expected) = &self.download.sha256 else { return self.receive_with_retries(url) };
        let had_a_start = self.partial.length() > 0;
        if self.partial.sha256() != *expected {
            self.receive_with_retries(url)?;
        }
        let actual = self.partial.sha256();
        if actual == *expected {
            return Ok(());
        }
        self.clear()?;
        if had_a_start {
            // The fault may have been in the start, which came from somewhere else.
            return self.complete_from(url);
        }
        Err(Error::Corrupt { url: url.into(), expected: expected.clone(), actual })
    }

    fn receive_with_retries(&mut self, url: &str) -> Result<(), Error> {
        let mut retries = Retries::default();
        loop {
            let Err(error) = self.receive(url) else { return Ok(()) };
            let Some(wait) = retries.wait_after(&error) else { return Err(error) };
            (self.progress)(Progress {
                received: self.partial.length(),
                total: None,
                retry_in: Some(wait),
            });
            thread::sleep(wait);
        }
    }

    /// Makes one request, for all that is missing.
    fn receive(&mut self, url: &str) -> Result<(), Error> {
        let start = if self.download.sha256.is_some() { self.partial.length() } else { 0 };
        let reply = self.client.get(url, start, self.download.token.as_deref())?;
        if reply.start == 0 {
            self.clear()?;
        }
        let mut body = reply.body.into_reader();
        let mut piece = vec![0; 1 << 17];
        loop {
            let received = self.partial.length();
            (self.progress)(Progress { received, total: reply.total, retry_in: None });
            let length = match body.read(&mut piece) {
                Ok(0) => return Ok(()),
                Ok(length) => length,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(Error::CutOff { url: url.into(), received, cause }),
            };
            self.partial
                .append(&piece[..length])
                .map_err(|cause| unwritable(self.destination, cause))?;
        }
    }

    fn clear(&mut self) -> Result<(), Error> {
        self.partial.clear().map_err(|cause| unwritable(self.destination, cause))
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    gridsight_files::Error::Write { path: path.into(), cause }.into()
}
