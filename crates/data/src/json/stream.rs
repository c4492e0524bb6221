//! Reads JSON files whose bulk is long arrays, a window at a time and on every core.
//!
//! `serde_json` parses each element. This module only walks the punctuation between them, so that
//! the file is never in memory whole.

use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::faults;
use super::run::{Outcome, Run, first_value, likely_starts, line_breaks, skip_space};
use super::source::{Options, Source};
use crate::{Error, ImageId, limits};

/// A position in a JSON text.
pub(crate) struct Stream<'a> {
    path: &'a Path,
    source: Source<'a>,
    piece: usize,
    buffer: String,
    position: usize,
    line: u32,
}

impl<'a> Stream<'a> {
    pub(crate) fn open(path: &'a Path, options: Options) -> Result<Self, Error> {
        let failed = |cause| Error::reading(path, cause);
        let file = gridsight_files::open(path).map_err(failed)?;
        let limit = limits::JSON_BYTES;
        if file.metadata().map_err(failed)?.len() > limit {
            return Err(gridsight_files::Error::TooLarge { path: path.into(), limit }.into());
        }
        Ok(Self::new(path, file.take(limit), options))
    }

    /// A stream over `source`, which errors call `path`.
    pub(crate) fn new(path: &'a Path, source: impl Read + Send + 'a, options: Options) -> Self {
        let source = Source::new(source, options);
        Self { path, source, piece: options.piece, buffer: String::new(), position: 0, line: 1 }
    }

    /// The next byte that is not white space; `None` at the end.
    pub(crate) fn peek(&mut self) -> Result<Option<u8>, Error> {
        loop {
            self.advance(self.rest().len() - skip_space(self.rest().as_bytes()).len());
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
        if self.skip(b'}')? {
            return Ok(());
        }
        loop {
            if self.peek()? == Some(b'}') {
                return Err(self.error("trailing comma"));
            }
            let key: String = self.value()?;
            self.expect(b':')?;
            field(self, &key)?;
            if !self.skip(b',')? {
                return self.expect(b'}');
            }
        }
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
                Err(cause) => return Err(self.error_at(&cause, faults::reason(&cause))),
            }
        }
    }

    /// Reads an array, giving each element with the line on which it starts, in batches. Messages
    /// call it `name`.
    pub(crate) fn array<T: DeserializeOwned + Send>(
        &mut self,
        name: &str,
    ) -> Result<Batches<T>, Error> {
        let mut batches = Vec::new();
        let mut total = 0;
        self.expect(b'[')?;
        if self.skip(b']')? {
            return Ok(batches);
        }
        loop {
            if self.peek()?.is_none() {
                return Err(self.error("the JSON is cut off"));
            }
            // Where elements start is only a guess, so a run counts only if the one before it
            // ended exactly there.
            let base = self.position;
            let window = &self.buffer[base..];
            let parse = || -> Vec<Run<T>> {
                let starts = likely_starts(window.as_bytes(), self.piece);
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
                    Outcome::Continues => continue,
                    Outcome::Closed => return Ok(batches),
                    Outcome::NeedsMore => self.require_more()?,
                    Outcome::Invalid(cause) => {
                        return Err(self.element_error::<T>(name, total, &cause));
                    }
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
        let unread = self.buffer.len();
        let failed = |cause| Error::reading(self.path, cause);
        while self.source.append_to(&mut self.buffer).map_err(failed)?
            && self.buffer.len() < 2 * unread
        {}
        Ok(self.buffer.len() > unread)
    }

    fn require_more(&mut self) -> Result<(), Error> {
        if self.refill()? { Ok(()) } else { Err(self.error("the JSON is cut off")) }
    }

    /// `cause` counts its lines from the current position.
    fn error_at(&self, cause: &serde_json::Error, message: String) -> Error {
        let line = self.line.saturating_add(cause.line().saturating_sub(1) as u32);
        Error::invalid(self.path, Some(line), message)
    }

    /// The fault of the element at the current position, which is number `index` of array `name`.
    fn element_error<T: DeserializeOwned>(
        &self,
        name: &str,
        index: usize,
        cause: &serde_json::Error,
    ) -> Error {
        #[derive(Deserialize)]
        struct Identified {
            id: ImageId,
        }
        let mut place = format!("{name}[{index}]");
        if let Some(field) = faults::field::<T>(self.rest()) {
            place += &format!(".{field}");
        }
        if let Ok(Some((Identified { id }, _))) = first_value(self.rest()) {
            place += &format!(" (id {id})");
        }
        self.error_at(cause, format!("{place}: {}", faults::reason(cause)))
    }
}

/// An array's elements and their lines, left in the batches in which they were parsed.
pub(crate) type Batches<T> = Vec<Vec<(T, u32)>>;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &[u8]) -> Result<Vec<(Value, u32)>, Error> {
        Ok(Stream::new("a.json".as_ref(), text, Options::default()).array("list")?.concat())
    }

    #[test]
    fn windows_and_false_starts_change_neither_values_nor_lines() {
        let element =
            |n: u32| json!({"n": -1.5e-7 * f64::from(n), "s": "},{", "in": [{}, {"n": 1}]});
        let values: Vec<_> = (0..12_000).map(element).collect();
        let lines: Vec<_> = values.iter().map(Value::to_string).collect();
        let text = format!("[{}]", lines.join(",\r\n"));
        assert!(text.len() > Options::default().window);
        let expected: Vec<_> = values.into_iter().zip(1..).collect();
        assert!(read(text.as_bytes()).unwrap() == expected);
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
        assert!(
            message("[{},\n{\n\"a\": NaN}]").starts_with("a.json:3: list[1].a: expected a value")
        );
        assert_eq!(message("[{}, ]"), "a.json:1: list[1]: trailing comma");
        assert_eq!(message("[{},\n{\"a\": 1"), "a.json:2: the JSON is cut off");
    }
}
