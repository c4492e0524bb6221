//! The text of label files and lists.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::problem::Fault;
use crate::{Error, limits};

/// Decodes UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    decode_as(encoding_rs::UTF_8, bytes)
}

/// Decodes as the byte-order mark says, or else as `encoding`.
pub(crate) fn decode_as<'a>(
    encoding: &'static encoding_rs::Encoding,
    bytes: &'a [u8],
) -> Result<Cow<'a, str>, Fault> {
    match encoding.decode(bytes) {
        (text, _, false) => Ok(text),
        (_, used, true) => Err(format!("it is not {} text; save it as UTF-8", used.name()).into()),
    }
}

/// `text` as a number, if it is a finite one.
pub(crate) fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// `text` with its accents and Hangul composed (NFC). macOS writes them in parts.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

/// Whether `flag` is `true`, or a number other than 0.
pub(crate) fn is_set(flag: &str) -> bool {
    finite(flag).map_or(flag.eq_ignore_ascii_case("true"), |number| number != 0.0)
}

/// The lines that are not blank, trimmed and numbered from 1. CR, LF and CRLF all end a line.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(all.map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// A file's first few thousand characters; empty if it cannot be read.
pub(crate) fn start_of(file: &Path) -> String {
    let mut bytes = Vec::with_capacity(4096);
    let _ = gridsight_files::open(file).and_then(|file| file.take(4096).read_to_end(&mut bytes));
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

/// Reads a list of pictures.
pub(crate) fn read_list(file: &Path) -> Result<String, Error> {
    let text = gridsight_files::read_text(file, limits::LIST_BYTES)?;
    if lines(&text).nth(limits::FILES).is_some() {
        return Err(Error::too_many(file, "lines", limits::FILES));
    }
    Ok(text)
}
