//! Reads JSON files whose bulk is long arrays, a window at a time and on every core.
//!
//! `serde_json` parses each element. This module only walks the punctuation between them, so that
//! the file is never in memory whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use serde::de::DeserializeOwned;

use super::source::Source;
use crate::{Error, limits};

/// Bytes of a window that one task parses.
const PIECE: usize = 16 << 10;
/// Bytes that few elements fall short of, for making room for those of a piece at once.
const SHORT_ELEMENT: usize = 64;

/// A position in a JSON text.
pub(crate) struct Stream<'a> {
    path: &'a Path,
    source: Source<'a>,
    buffer: String,
    position: usize,
    line: u32,
}

impl<'a> Stream<'a> {
    pub(crate) fn open(path: &'a Path) -> Result<Self, Error> {
        let failed = |cause| Error::reading(path, cause);
        let (file, limit) = (File::open(path).map_err(failed)?, limits::JSON_BYTES);
        if file.metadata().map_err(failed)?.len() > limit {
            return Err(gridsight_files::Error::TooLarge { path: path.into(), limit }.into());
        }
        Ok(Self::new(path, file.take(limit)))
    }

    /// A stream over `source`, which errors call `path`.
    pub(crate) fn new(path: &'a Path, source: impl Read + Send + 'a) -> Self {
        Self { path, source: Source::new(source), buffer: String::new(), position: 0, line: 1 }
    }

    /// The next byte that is not white space; `None` at the end.
    pub(crate) fn peek(&mut self) -> Result<Option<u8>, Error> {
        loop {
            self.advance(self.rest().len() - self.rest().trim_ascii_start().len());
            if !self.rest().is_empty() || !self.refill()? {
                return Ok(self.rest().bytes().next());
            }
        }
    }

    /// Reads an object, calling `field` with each key, which must then read the value.
    pub(crate) fn object(
        &mut self,
        mut field: impl FnMut(&mut Self, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.expect(b'{')?;
        while !self.skip(b'}')? {
            let key: String = self.value()?;
            self.expect(b':')?;
            field(self, &key)?;
            if !self.skip(b',')? {
                return self.expect(b'}');
            }
        }
        Ok(())
    }

    /// Reads one value of modest size.
    pub(crate) fn value<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        loop {
            match first_value(self.rest()) {
                // A number that touches the window's end may go on.
                Ok(Some((value, length))) if length < self.rest().len() => {
                    self.advance(length);
                    return Ok(value);
                }
                Ok(_) => self.require_more()?,
                Err(cause) => return Err(self.syntax_error(&cause)),
            }
        }
    }

    /// Reads an array of objects, giving each with the line on which it starts, in batches.
    pub(crate) fn array<T: DeserializeOwned + Send>(&mut self) -> Result<Batches<T>, Error> {
        let (mut batches, mut total) = (Vec::new(), 0);
        self.expect(b'[')?;
        while !self.skip(b']')? {
            if self.rest().is_empty() {
                self.require_more()?;
            }
            // Where elements start is only a guess, so a run counts only if the one before it
            // ended exactly there.
            let (window, base) = (&self.buffer[self.position..], self.position);
            let parse = || -> Vec<Run<T>> {
                let starts = likely_starts(window.as_bytes());
                let pieces = starts.par_windows(2).with_max_len(1);
                pieces.map(|piece| Run::parse(window, piece[0], piece[1])).collect()
            };
            let (read, runs) = rayon::join(|| self.source.read_ahead(), parse);
            read.map_err(|cause| Error::reading(self.path, cause))?;
            for mut run in runs {
                if base + run.start != self.position {
                    break;
                }
                run.items.iter_mut().for_each(|(_, line)| *line = line.saturating_add(self.line));
                total += run.items.len();
                batches.push(run.items);
                self.position = base + run.end;
                self.line = self.line.saturating_add(run.lines);
                match run.outcome {
                    Outcome::Reached => continue,
                    Outcome::Closed => return Ok(batches),
                    Outcome::Starved => self.require_more()?,
                    Outcome::Invalid(cause) => return Err(self.syntax_error(&cause)),
                }
                break;
            }
            if total > limits::JSON_ENTRIES {
                return Err(Error::too_many(
                    self.path,
                    "entries in one list",
                    limits::JSON_ENTRIES,
                ));
            }
        }
        Ok(batches)
    }

    /// Fails unless the text ends here.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.peek()?.map_or(Ok(()), |_| Err(self.error("there is more after the JSON ends")))
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::invalid(self.path, Some(self.line), message)
    }

    fn rest(&self) -> &str {
        &self.buffer[self.position..]
    }

    fn advance(&mut self, length: usize) {
        self.line = self.line.saturating_add(line_breaks(&self.rest()[..length]));
        self.position += length;
    }

    fn skip(&mut self, byte: u8) -> Result<bool, Error> {
        let found = self.peek()? == Some(byte);
        self.position += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Error> {
        match self.skip(byte)? {
            true => Ok(()),
            false => Err(self.error(format!("not COCO JSON: expected `{}`", char::from(byte)))),
        }
    }

    /// Reads on, at least doubling what is unread so that a long value is retried few times.
    fn refill(&mut self) -> Result<bool, Error> {
        self.buffer.drain(..self.position);
        self.position = 0;
        if self.buffer.len() > limits::JSON_VALUE_BYTES {
            let limit = limits::JSON_VALUE_BYTES;
            return Err(self.error(format!("one value is longer than the limit of {limit} bytes")));
        }
        let (unread, failed) = (self.buffer.len(), |cause| Error::reading(self.path, cause));
        while self.source.append_to(&mut self.buffer).map_err(failed)?
            && self.buffer.len() < 2 * unread
        {}
        Ok(self.buffer.len() > unread)
    }

    fn require_more(&mut self) -> Result<(), Error> {
        if self.refill()? { Ok(()) } else { Err(self.error("the JSON is cut off")) }
    }

    /// `cause` counts its lines from the current position.
    fn syntax_error(&self, cause: &serde_json::Error) -> Error {
        let text = cause.to_string();
        let message = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
        let message = match message {
            "expected value" => "expected a value; JSON allows no NaN or Infinity",
            other => other,
        };
        let line = self.line.saturating_add(cause.line().saturating_sub(1) as u32);
        Error::invalid(self.path, Some(line), message)
    }
}

/// An array's elements and their lines, left in the batches in which they were parsed.
pub(crate) type Batches<T> = Vec<Vec<(T, u32)>>;

/// Consecutive elements, parsed from `start` up to `end`.
struct Run<T> {
    start: usize,
    end: usize,
    /// Each with the number of line breaks between `start` and it.
    items: Vec<(T, u32)>,
    lines: u32,
    outcome: Outcome,
}

enum Outcome {
    /// The next element is another run's.
    Reached,
    /// The array ended.
    Closed,
    /// The window ends within the next element.
    Starved,
    Invalid(serde_json::Error),
}

impl<T: DeserializeOwned> Run<T> {
    fn parse(window: &str, start: usize, stop: usize) -> Self {
        let mut items = Vec::with_capacity((stop - start) / SHORT_ELEMENT);
        let (mut end, mut lines) = (start, 0);
        let is_one_line = line_breaks(&window[start..stop]) == 0;
        let outcome = loop {
            if end >= stop {
                break Outcome::Reached;
            }
            if window.as_bytes()[end] == b']' {
                end += 1;
                break Outcome::Closed;
            }
            let (item, length) = match first_value(&window[end..]) {
                Ok(Some(found)) => found,
                Ok(None) => break Outcome::Starved,
                Err(cause) => break Outcome::Invalid(cause),
            };
            let (mark, rest) = match window.as_bytes()[end + length..].trim_ascii_start() {
                [mark @ (b',' | b']'), rest @ ..] => (*mark, rest.trim_ascii_start()),
                [] => break Outcome::Starved,
                _ => break Outcome::Invalid(serde::de::Error::custom("expected `,` or `]`")),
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
fn first_value<T: DeserializeOwned>(text: &str) -> serde_json::Result<Option<(T, usize)>> {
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

/// 0, then a `{` that follows `},` about every [`PIECE`] bytes, then the window's length.
fn likely_starts(window: &[u8]) -> Vec<usize> {
    let follows_element = |at: &usize| {
        let before = window[..*at].trim_ascii_end().strip_suffix(b",");
        before.is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
    };
    let guesses = window.chunks(PIECE).enumerate().skip(1).filter_map(|(index, piece)| {
        memchr::memchr_iter(b'{', piece).map(|at| index * PIECE + at).find(follows_element)
    });
    [0].into_iter().chain(guesses).chain([window.len()]).collect()
}

fn line_breaks(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::coco::source::WINDOW;

    fn read(text: &[u8]) -> Result<Vec<(Value, u32)>, Error> {
        Ok(Stream::new("a.json".as_ref(), text).array()?.concat())
    }

    #[test]
    fn windows_and_false_starts_change_neither_values_nor_lines() {
        let element =
            |n: u32| json!({"n": -1.5e-7 * f64::from(n), "s": "},{", "in": [{}, {"n": 1}]});
        let values: Vec<_> = (0..12_000).map(element).collect();
        let lines: Vec<_> = values.iter().map(Value::to_string).collect();
        let text = format!("[{}]", lines.join(",\r\n"));
        assert!(text.len() > WINDOW);
        let expected: Vec<_> = values.into_iter().zip(1..).collect();
        assert!(read(text.as_bytes()).unwrap() == expected);
    }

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

    #[test]
    fn a_list_that_is_cut_off_anywhere_is_an_error() {
        let text = br#"[ {"a": 1} , {} ]"#;
        for end in 1..text.len() {
            assert!(read(&text[..end]).unwrap_err().to_string().ends_with("cut off"), "{end}");
        }
    }

    #[test]
    fn faults_name_their_line() {
        let message = |text: &str| read(text.as_bytes()).unwrap_err().to_string();
        assert!(message("[{},\n{\n\"a\": NaN}]").starts_with("a.json:3: expected a value"));
        assert_eq!(read(b"[{}, ]").unwrap().len(), 1);
        assert_eq!(message("[{},\n{\"a\": 1"), "a.json:2: the JSON is cut off");
    }
}
