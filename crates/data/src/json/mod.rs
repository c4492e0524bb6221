//! JSON: small files whole, and large ones as a [`stream`].

#[cfg(test)]
mod differential;
pub(crate) mod faults;
pub(crate) mod fields;
mod polygons;
mod run;
pub(crate) mod source;
pub(crate) mod stream;

use serde::de::{DeserializeOwned, IgnoredAny};

use crate::problem::Fault;

/// Parses a whole file's text. A fault names the field that it is in.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|cause| {
        let reason = faults::reason(&cause);
        let message = match faults::field::<T>(text) {
            Some(field) => format!("{field}: {reason}"),
            None => reason,
        };
        Fault::at(cause.line() as u32, message)
    })
}

pub(crate) fn is_valid(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Whether `text`, which may be only the start of a file, has `key` at any depth and in any case.
pub(crate) fn has_key(text: &str, key: &str) -> bool {
    let next_pieces = text.split('"').skip(1);
    let mut pairs = text.split('"').zip(next_pieces);
    pairs.any(|(name, next)| name.eq_ignore_ascii_case(key) && next.trim_start().starts_with(':'))
}
