//! Which failures are worth another try, and how long to wait for it.

use std::time::{Duration, SystemTime};

use ureq::http::HeaderMap;

use crate::Error;

/// The most retries in a row that bring no new bytes.
const MAX_RETRIES: u32 = 6;
/// Doubles with each of those retries.
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for longer is given up on. Hugging Face's limits last five minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(310);

/// The failures so far at one address.
#[derive(Default)]
pub(crate) struct Retries {
    in_a_row: u32,
    most_received: u64,
}

impl Retries {
    /// How long to wait before trying again after `error`, or `None` to give up.
    pub(crate) fn wait_after(&mut self, error: &Error) -> Option<Duration> {
        let backoff = FIRST_WAIT * 2_u32.pow(self.in_a_row);
        let wait = match *error {
            Error::CutOff { received, .. } if received > self.most_received => {
                *self = Self { in_a_row: 0, most_received: received };
                return Some(Duration::ZERO);
            }
            Error::CutOff { .. } | Error::Disconnected { .. } => backoff,
            Error::Refused { status: 408 | 429 | 500 | 502..=504, retry_after, .. } => {
                retry_after.unwrap_or(backoff)
            }
            // Somebody who is offline from the start should hear so at once.
            Error::Unreachable { .. } if self.most_received > 0 => backoff,
            _ => return None,
        };
        self.in_a_row += 1;
        (self.in_a_row <= MAX_RETRIES && wait <= LONGEST_WAIT).then_some(wait)
    }
}

/// The wait that a reply asks for: `Retry-After`, in seconds or as a date, or else the `t` in a
/// spent `RateLimit: "resolvers";r=0;t=55`, which is how Hugging Face says it.
pub(crate) fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| text.trim().parse().ok().map(Duration::from_secs);
    if let Some(text) = header("retry-after") {
        let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
        return seconds(text).or_else(|| httpdate::parse_http_date(text).ok().map(until));
    }
    let limit = header("ratelimit")?;
    let parameter = |name| limit.split(';').find_map(|part| part.trim().strip_prefix(name));
    if parameter("r=")? == "0" { seconds(parameter("t=")?) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requested_wait_is_read_in_each_form() {
        let wait = |name: &'static str, value: &str| {
            let mut headers = HeaderMap::new();
            headers.insert(name, value.parse().unwrap());
            requested_wait(&headers).map(|wait| wait.as_secs())
        };
        assert_eq!(wait("retry-after", "120"), Some(120));
        assert_eq!(wait("retry-after", "Fri, 31 Dec 1999 23:59:59 GMT"), Some(0));
        assert_eq!(wait("retry-after", "soon"), None);
        assert_eq!(wait("ratelimit", "\"resolvers\";r=0;t=55"), Some(55));
        assert_eq!(wait("ratelimit", "\"resolvers\";r=9;t=55"), None);
    }

    #[test]
    fn waits_double_and_end_unless_bytes_keep_coming() {
        let cut = |received| Error::CutOff {
            url: String::new(),
            received,
            cause: std::io::Error::other(""),
        };
        let mut retries = Retries::default();
        assert!(
            (1..100).all(|received| retries.wait_after(&cut(received)) == Some(Duration::ZERO))
        );
        let waits = std::iter::from_fn(|| retries.wait_after(&cut(99)));
        assert_eq!(
            waits.map(|wait| wait.as_secs_f32()).collect::<Vec<_>>(),
            [0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
        );
    }
}
