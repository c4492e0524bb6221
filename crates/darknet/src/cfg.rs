//! The syntax of a cfg: sections of keys and values, read as Darknet reads them.

use gridsight_model::{Activation, limits};

use crate::Error;

/// The activations that Darknet has, by its names for them.
pub(crate) const ACTIVATIONS: [(&str, Activation); 13] = [
    ("linear", Activation::Linear),
    ("leaky", Activation::Leaky),
    ("logistic", Activation::Logistic),
    ("relu", Activation::Relu),
    ("relu6", Activation::Relu6),
    ("relie", Activation::Relie),
    ("ramp", Activation::Ramp),
    ("loggy", Activation::Loggy),
    ("tanh", Activation::Tanh),
    ("elu", Activation::Elu),
    ("selu", Activation::Selu),
    ("swish", Activation::Swish),
    ("mish", Activation::Mish),
];

/// A `[kind]` line and the entries under it.
pub(crate) struct Section {
    pub(crate) kind: String,
    line: usize,
    entries: Vec<Entry>,
}

struct Entry {
    key: String,
    value: String,
    line: usize,
}

/// Splits `text` into sections. Blanks vanish everywhere, and so do comments.
pub(crate) fn sections(text: &str) -> Result<Vec<Section>, Error> {
    let mut sections: Vec<Section> = Vec::new();
    for (line, written) in (1..).zip(lines(text)) {
        let refuse = |problem: String| Err(Error::Cfg { line, problem });
        let content = written.split('#').next().unwrap_or_default();
        let content: String = content.chars().filter(|c| !c.is_whitespace()).collect();
        if content.is_empty() || content.starts_with(';') {
            continue;
        }
        if let Some((kind, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            if sections.len() == limits::NODES {
                return refuse(format!("over the limit of {} sections", limits::NODES));
            }
            sections.push(Section { kind: kind.into(), line, entries: Vec::new() });
            continue;
        }
        match (sections.last_mut(), content.split_once('=')) {
            (None, _) => return refuse(format!("expected [net], found {}", quoted(written))),
            (_, None) => return refuse(format!("expected key=value, found {}", quoted(written))),
            (_, Some(("", _) | (_, ""))) => {}
            (Some(section), Some((key, value))) => {
                section.entries.push(Entry { key: key.into(), value: value.into(), line });
            }
        }
    }
    Ok(sections)
}

/// The lines of `text`, whichever way they end.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

/// The start of `text`, fit for a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(40).collect::<String>())
}

/// The integer that `text` starts with, as C's `atoi` finds it.
fn integer(text: &str) -> Option<i32> {
    let sign = usize::from(text.starts_with(['+', '-']));
    let digits = text[sign..].bytes().take_while(u8::is_ascii_digit).count();
    text[..sign + digits].parse().ok()
}

/// The finite number that `text` starts with, as C's `atof` finds it.
fn real(text: &str) -> Option<f32> {
    let is_part = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let longest = text.bytes().take(64).take_while(is_part).count();
    let number = (1..=longest).rev().find_map(|end| text[..end].parse::<f64>().ok())?;
    Some(number as f32).filter(|number| number.is_finite())
}

impl Section {
    /// Of equal keys, the first counts.
    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// A problem with the section as a whole.
    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        self.error_on(self.line, problem)
    }

    /// A problem on the line of `key`, or of the section if it has no such key.
    pub(crate) fn error_at(&self, key: &str, problem: impl std::fmt::Display) -> Error {
        self.error_on(self.entry(key).map_or(self.line, |entry| entry.line), problem)
    }

    fn error_on(&self, line: usize, problem: impl std::fmt::Display) -> Error {
        let kind: String = self.kind.escape_debug().take(40).collect();
        Error::Cfg { line, problem: format!("[{kind}] {problem}") }
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.entry(key).map(|entry| entry.value.as_str())
    }

    fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let wrong =
            || self.error_at(key, format!("{key} must be {expected}, not {}", quoted(text)));
        parse(text).map(Some).ok_or_else(wrong)
    }

    pub(crate) fn count(&self, key: &str, default: usize) -> Result<usize, Error> {
        let parse = |text: &str| integer(text)?.try_into().ok();
        Ok(self.parsed(key, "a whole number from 0 to 2147483647", parse)?.unwrap_or(default))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<bool, Error> {
        Ok(self.parsed(key, "0 or 1", integer)?.is_some_and(|value| value != 0))
    }

    pub(crate) fn real(&self, key: &str, default: f32) -> Result<f32, Error> {
        Ok(self.parsed(key, "a number", real)?.unwrap_or(default))
    }

    pub(crate) fn integers(&self, key: &str) -> Result<Option<Vec<i32>>, Error> {
        self.parsed(key, "whole numbers with commas", |text| text.split(',').map(integer).collect())
    }

    /// The first `count` numbers of a list, which must have that many.
    pub(crate) fn reals(&self, key: &str, count: usize) -> Result<Vec<f32>, Error> {
        let parse = |text: &str| {
            let numbers: Vec<f32> = text.split(',').take(count).map(real).collect::<Option<_>>()?;
            (numbers.len() == count).then_some(numbers)
        };
        let numbers = self.parsed(key, &format!("{count} numbers with commas"), parse)?;
        numbers.ok_or_else(|| self.error(format!("has no {key}")))
    }

    /// An unknown name is refused. Darknet would make it relu, but a fork that knows it would not.
    pub(crate) fn activation(&self, default: Activation) -> Result<Activation, Error> {
        let known = |text: &str| ACTIVATIONS.iter().find(|(name, _)| *name == text).map(|a| a.1);
        let expected = format!("one of {}", ACTIVATIONS.map(|(name, _)| name).join(", "));
        Ok(self.parsed("activation", &expected, known)?.unwrap_or(default))
    }

    /// Refuses any of `keys` that is switched on, as each would change the output.
    pub(crate) fn refuse_switches(&self, keys: &[&str]) -> Result<(), Error> {
        let is_off = |text: &str| text == "none" || integer(text) == Some(0);
        let mut on = keys.iter().filter(|key| self.text(key).is_some_and(|text| !is_off(text)));
        on.next().map_or(Ok(()), |key| self.refuse(key))
    }

    /// Refuses `key` if it is there at all.
    pub(crate) fn refuse(&self, key: &str) -> Result<(), Error> {
        let Some(text) = self.text(key) else { return Ok(()) };
        Err(self.error_at(key, format!("{key}={} is not supported", quoted(text))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_by_their_prefix() {
        assert_eq!(["3#x", "1.9", "-4,", "+2"].map(integer), [3, 1, -4, 2].map(Some));
        assert_eq!([".5", "1e-2x", "2e", "-1.5.2"].map(real), [0.5, 0.01, 2.0, -1.5].map(Some));
        assert_eq!(["", "-", "x1", "99999999999"].map(integer), [None; 4]);
        assert_eq!(["", ".", "nan", "1e99"].map(real), [None; 4]);
    }

    #[test]
    fn the_first_of_two_keys_wins_and_blanks_vanish() {
        let found =
            sections("; note\r[ net ] # top\r\n w id th\t= 1 6\nwidth=8\nheight=\n").unwrap();
        assert_eq!((found[0].kind.as_str(), found[0].line), ("net", 2));
        assert_eq!(found[0].count("width", 0).unwrap(), 16);
        assert_eq!(found[0].count("height", 7).unwrap(), 7);
    }
}
