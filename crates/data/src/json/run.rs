//! Parsing a stretch of a long array, so that each core can take one.

use serde::de::DeserializeOwned;

/// Bytes that few elements fall short of, for making room for those of a run at once.
const SHORT_ELEMENT: usize = 64;

/// Consecutive elements, parsed from `start` up to `end`.
pub(super) struct Run<T> {
    pub(super) start: usize,
    pub(super) end: usize,
    /// Each with the number of line breaks between `start` and it.
    pub(super) items: Vec<(T, u32)>,
    pub(super) lines: u32,
    pub(super) outcome: Outcome,
}

/// Why a run stopped.
pub(super) enum Outcome {
    /// The next element is another run's.
    Continues,
    /// The array ended.
    Closed,
    /// The window ends within the next element.
    NeedsMore,
    Invalid(serde_json::Error),
}

impl<T: DeserializeOwned> Run<T> {
    /// Parses the elements of `window` that begin from `start` and before `stop`.
    pub(super) fn parse(window: &str, start: usize, stop: usize) -> Self {
        let mut items = Vec::with_capacity((stop - start) / SHORT_ELEMENT);
        let mut end = start;
        let mut lines = 0;
        let is_one_line = line_breaks(&window[start..stop]) == 0;
        let invalid = |message| Outcome::Invalid(serde::de::Error::custom(message));
        let outcome = loop {
            if end >= stop {
                break Outcome::Continues;
            }
            if window.as_bytes()[end] == b']' {
                break invalid("trailing comma");
            }
            let (item, length) = match first_value(&window[end..]) {
                Ok(Some(found)) => found,
                Ok(None) => break Outcome::NeedsMore,
                Err(cause) => break Outcome::Invalid(cause),
            };
            let (mark, rest) = match skip_space(&window.as_bytes()[end + length..]) {
                [mark @ (b',' | b']'), rest @ ..] => (*mark, skip_space(rest)),
                [] => break Outcome::NeedsMore,
                _ => break invalid("expected `,` or `]`"),
            };
            items.push((item, lines));
            let next = window.len() - rest.len();
            if !is_one_line || next > stop {
                lines += line_breaks(&window[end..next]);
            }
            end = next;
            if mark == b']' {
                break Outcome::Closed;
            }
        };
        items.shrink_to_fit();
        Self { start, end, items, lines, outcome }
    }
}

/// The value that `text` starts with, and its length; `None` if it ends within that.
pub(super) fn first_value<T: DeserializeOwned>(
    text: &str,
) -> serde_json::Result<Option<(T, usize)>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok(Some((value, values.byte_offset()))),
        Some(Err(cause)) if !cause.is_eof() && !is_at_end(&cause, text) => Err(cause),
        _ => Ok(None),
    }
}

/// A number that is cut short, such as `1.`, is reported as malformed and not as cut short.
fn is_at_end(cause: &serde_json::Error, text: &str) -> bool {
    let last_line = memchr::memrchr(b'\n', text.as_bytes()).map_or(0, |at| at + 1);
    cause.column() == text.len() - last_line && cause.line() == line_breaks(text) as usize + 1
}

/// 0, then a `{` that follows `},` about every `piece` bytes, then the window's length.
pub(super) fn likely_starts(window: &[u8], piece: usize) -> Vec<usize> {
    let follows_element = |at: &usize| {
        let before = window[..*at].trim_ascii_end().strip_suffix(b",");
        before.is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
    };
    let guesses = window.chunks(piece).enumerate().skip(1).filter_map(|(index, bytes)| {
        memchr::memchr_iter(b'{', bytes).map(|at| index * piece + at).find(follows_element)
    });
    [0].into_iter().chain(guesses).chain([window.len()]).collect()
}

/// `bytes` without the white space at its start. JSON has fewer kinds of that than ASCII.
pub(super) fn skip_space(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] = bytes {
        bytes = rest;
    }
    bytes
}

pub(super) fn line_breaks(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_end_anywhere_in_a_value() {
        #[derive(serde::Deserialize)]
        struct Kept {
            kept: f64,
        }
        let text = r#"{"kept":-1.5e+2,"skipped":[-2.5e-1,true,null,"\u00e9"]}"#;
        for end in 0..text.len() {
            assert!(first_value::<Kept>(&text[..end]).unwrap().is_none(), "{end}");
        }
        assert_eq!(first_value::<Kept>(text).unwrap().unwrap().0.kept, -150.0);
    }
}
