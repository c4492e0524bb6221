//! One HTTP request, with its redirects.

use std::io::ErrorKind::{ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::sync::Arc;
use std::time::Duration;

use ureq::http::{Response, StatusCode, Uri, header};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body};

use crate::{Error, environment, proxy, retry};

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// Long enough for a caching mirror to fetch a file before it answers.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;

pub(crate) struct Client {
    agent: Agent,
    /// Why there are no certificates to trust, if there are none.
    certificate_problem: Option<String>,
}

/// A file's bytes from `start` on.
pub(crate) struct Reply {
    pub(crate) start: u64,
    /// The whole file's length, if the server gave it.
    pub(crate) total: Option<u64>,
    pub(crate) body: Body,
}

impl Client {
    /// `deadline` bounds each whole request. Without one, only silence is bounded.
    pub(crate) fn new(deadline: Option<Duration>) -> Self {
        let found = rustls_native_certs::load_native_certs();
        let certificate_problem = found.certs.is_empty().then(|| {
            let causes: String = found.errors.iter().map(|error| format!(" ({error})")).collect();
            format!(
                "no certificates were found{causes}; install ca-certificates, or set SSL_CERT_FILE"
            )
        });
        let roots = found.certs.iter().map(|root| Certificate::from_der(root).to_owned());
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange; these files are public"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(roots.into())
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .user_agent(concat!("gridsight/", env!("CARGO_PKG_VERSION")))
            .timeout_global(deadline)
            .timeout_resolve(Some(CONNECT_LIMIT))
            .timeout_connect(Some(CONNECT_LIMIT))
            .timeout_per_read(Some(SILENCE_LIMIT))
            .http_status_as_error(false)
            .max_idle_connections(0)
            // Redirects are followed here, since each step has its own proxy and right to a token.
            .max_redirects(0);
        Self { agent: config.build().into(), certificate_problem }
    }

    /// Asks for `url` from byte `start` on. The reply starts there, or else at 0.
    /// `token` goes only to `url`'s own scheme, host and port.
    pub(crate) fn get(&self, url: &str, start: u64, token: Option<&str>) -> Result<Reply, Error> {
        let first: Uri = url.parse().map_err(|cause| unreachable(url, cause))?;
        let mut uri = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_same_origin =
                uri.scheme() == first.scheme() && uri.authority() == first.authority();
            let token = if is_same_origin { token } else { None };
            let response = self.send(url, &uri, start, token)?;
            let status = response.status();
            if status.is_redirection()
                && let Some(location) = text(&response, header::LOCATION)
            {
                uri = resolve(&uri, location).parse().map_err(|cause| unreachable(url, cause))?;
                continue;
            }
            return match status {
                StatusCode::OK => Ok(reply(response, 0)),
                StatusCode::PARTIAL_CONTENT if range_start(&response) == Some(start) => {
                    Ok(reply(response, start))
                }
                StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if start > 0 => {
                    self.get(url, 0, token)
                }
                // A token that has expired must not cost a file that anybody may have.
                StatusCode::UNAUTHORIZED if token.is_some() => self.get(url, start, None),
                _ => Err(Error::Refused {
                    url: url.into(),
                    status: status.as_u16(),
                    retry_after: retry::requested_wait(response.headers()),
                }),
            };
        }
        Err(unreachable(url, "too many redirects"))
    }

    /// Asks `uri`, which is where `url` has led.
    fn send(
        &self,
        url: &str,
        uri: &Uri,
        start: u64,
        token: Option<&str>,
    ) -> Result<Response<Body>, Error> {
        if uri.scheme_str() == Some("https")
            && let Some(problem) = &self.certificate_problem
        {
            return Err(unreachable(url, problem));
        }
        let proxy = proxy::for_uri(uri, environment::text)?;
        let mut request = self.agent.get(uri).config().proxy(proxy).build();
        if start > 0 {
            request = request.header(header::RANGE, format!("bytes={start}-"));
        }
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        request.call().map_err(|error| match error {
            ureq::Error::Io(cause)
                if matches!(cause.kind(), ConnectionAborted | ConnectionReset | UnexpectedEof) =>
            {
                Error::Disconnected { url: url.into(), cause }
            }
            ureq::Error::Io(cause) => unreachable(url, cause),
            cause => unreachable(url, cause),
        })
    }
}

fn reply(response: Response<Body>, start: u64) -> Reply {
    let body = response.into_body();
    Reply { start, total: body.content_length().and_then(|rest| rest.checked_add(start)), body }
}

fn text(response: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The 200 of `Content-Range: bytes 200-999/1000`.
fn range_start(response: &Response<Body>) -> Option<u64> {
    let range = text(response, header::CONTENT_RANGE)?.strip_prefix("bytes ")?;
    range.split_once('-')?.0.parse().ok()
}

/// The address that a redirect from `base` to `location` means.
fn resolve(base: &Uri, location: &str) -> String {
    let scheme = base.scheme_str().unwrap_or_default();
    let host = base.authority().map_or("", |authority| authority.as_str());
    if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{host}{location}")
    } else if location.parse::<Uri>().is_ok_and(|uri| uri.scheme().is_some()) {
        location.into()
    } else {
        let folder = base.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        format!("{scheme}://{host}{folder}/{location}")
    }
}

fn unreachable(url: &str, cause: impl ToString) -> Error {
    Error::Unreachable { url: url.into(), cause: cause.to_string() }
}
