//! Streaming one address into one file.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gridsight_files::Durability;
use ureq::tls::{Certificate, TlsConfig};

use crate::{Error, Sha256};

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// Long enough for a caching mirror to fetch a file before it answers.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

/// How far a download has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// Bytes so far.
    pub received: u64,
    /// The whole length in bytes, if the server gave it.
    pub total: Option<u64>,
}

/// Downloads `url` to `destination`, following redirects and making the folder if need be.
///
/// The file appears only once it is whole and, if `sha256` (hexadecimal) is given, matches it.
/// A slow download may take any time, but two minutes of silence end it.
pub fn download(
    url: &str,
    destination: &Path,
    sha256: Option<&str>,
    mut progress: impl FnMut(Progress),
) -> Result<(), Error> {
    let response = agent().get(url).call().map_err(|cause| match cause {
        ureq::Error::StatusCode(status) => Error::Refused { url: url.into(), status },
        ureq::Error::Io(cause) => Error::Unreachable { url: url.into(), cause: cause.to_string() },
        cause => Error::Unreachable { url: url.into(), cause: cause.to_string() },
    })?;
    let total = response.body().content_length();
    let mut body = response.into_body().into_reader();

    // The writer only knows about failed writes, so a failed reply is carried past it.
    let mut failure = None;
    let written = gridsight_files::write_with(destination, Durability::Synced, |file| {
        let report = |received| progress(Progress { received, total });
        failure = receive(url, &mut body, file, sha256, report)?.err();
        if failure.is_some() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(()) }
    });
    failure.map_or_else(|| Ok(written?), Err)
}

/// Copies `body` into `file`. The outer error is the file's, the inner one the reply's.
fn receive(
    url: &str,
    body: &mut dyn Read,
    file: &mut dyn Write,
    sha256: Option<&str>,
    mut report: impl FnMut(u64),
) -> io::Result<Result<(), Error>> {
    let (mut digest, mut received, mut piece) = (Sha256::default(), 0, vec![0; 1 << 17]);
    loop {
        report(received);
        let length = match body.read(&mut piece) {
            Ok(0) => break,
            Ok(length) => length,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Err(cause) => return Ok(Err(Error::CutOff { url: url.into(), received, cause })),
        };
        file.write_all(&piece[..length])?;
        digest.update(&piece[..length]);
        received += length as u64;
    }
    let actual = digest.finish();
    Ok(match sha256.filter(|expected| !expected.eq_ignore_ascii_case(&actual)) {
        Some(expected) => {
            Err(Error::Corrupt { url: url.into(), expected: expected.into(), actual })
        }
        None => Ok(()),
    })
}

fn agent() -> ureq::Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange; these files are public")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(roots.into())
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("gridsight/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(CONNECT_LIMIT))
        .timeout_connect(Some(CONNECT_LIMIT))
        .timeout_per_read(Some(SILENCE_LIMIT))
        .build()
        .into()
}
