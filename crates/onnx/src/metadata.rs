//! What a file says about its network: gridsight's entries in JSON, and Ultralytics' in Python.

use std::collections::BTreeMap;
use std::fmt::Write;

use gridsight_encoding::Head;
use gridsight_geometry::{Alignment, DEFAULT_PADDING, Overlap, ResizeMode};
use gridsight_model::{Spec, lineage};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Error;
use crate::proto::Entry;

/// The entries of gridsight's own exports: all that a caller needs around the network.
pub(crate) struct Own {
    pub(crate) classes: Vec<String>,
    pub(crate) resize: ResizeMode,
    pub(crate) overlap: Overlap,
    pub(crate) heads: Vec<Head>,
}

#[derive(Serialize, Deserialize)]
struct Preprocessing {
    width: u32,
    height: u32,
    channels: String,
    divisor: u32,
    resize: ResizeMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    padding: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alignment: Option<Alignment>,
}

impl Own {
    pub(crate) fn write(spec: &Spec) -> Vec<Entry> {
        let heads: Vec<_> = spec.graph.outputs().iter().map(|output| &output.head).collect();
        let is_padded = spec.resize != ResizeMode::Stretch;
        let preprocessing = Preprocessing {
            width: spec.input.width,
            height: spec.input.height,
            channels: "rgb".into(),
            divisor: 255,
            resize: if is_padded { ResizeMode::Letterbox } else { ResizeMode::Stretch },
            padding: is_padded.then(|| spec.resize.padding()),
            alignment: is_padded.then(|| spec.resize.alignment()),
        };
        vec![
            entry("classes", json!(spec.classes)),
            entry("preprocessing", json!(preprocessing)),
            entry("overlap", json!(spec.overlap)),
            entry("heads", json!(heads)),
        ]
    }

    /// `None` for a file that gridsight did not write.
    pub(crate) fn read(entries: &[Entry]) -> Result<Option<Self>, Error> {
        let texts = ["classes", "preprocessing", "overlap", "heads"].map(|key| find(entries, key));
        let [Some(classes), Some(preprocessing), Some(overlap), Some(heads)] = texts else {
            return Ok(None);
        };
        let parse = || {
            let Preprocessing { resize, padding, alignment, .. } =
                serde_json::from_str(preprocessing)?;
            let value = padding.unwrap_or(DEFAULT_PADDING);
            let alignment = alignment.unwrap_or(Alignment::Center);
            let is_padded = resize != ResizeMode::Stretch;
            serde_json::Result::Ok(Self {
                classes: serde_json::from_str(classes)?,
                resize: if is_padded { ResizeMode::padded(value, alignment) } else { resize },
                overlap: serde_json::from_str(overlap)?,
                heads: serde_json::from_str(heads)?,
            })
        };
        parse().map(Some).map_err(|cause| Error::Malformed(format!("in its metadata, {cause}")))
    }
}

/// The entries that Ultralytics' package, and tools made for its files, look for.
pub(crate) fn write_ultralytics(spec: &Spec) -> Vec<Entry> {
    let names = spec.classes.iter().enumerate();
    let names: Vec<_> = names.map(|(id, name)| format!("{id}: {}", python_string(name))).collect();
    vec![
        entry("names", format!("{{{}}}", names.join(", "))),
        entry("task", "detect"),
        entry("stride", spec.graph.stride()),
        entry("imgsz", format!("[{}, {}]", spec.input.height, spec.input.width)),
        entry("batch", 1),
        entry("channels", 3),
        entry("args", "{'dynamic': False, 'nms': False}"),
    ]
}

/// The keys of a model's origin that a file holds under the same names.
const LINEAGE: [&str; 2] = [lineage::BASE_MODEL, lineage::LICENSE];

pub(crate) fn write_lineage(origin: &BTreeMap<String, String>) -> impl Iterator<Item = Entry> {
    LINEAGE.into_iter().filter_map(|key| Some(entry(key, origin.get(key)?)))
}

pub(crate) fn read_lineage(entries: &[Entry]) -> BTreeMap<String, String> {
    LINEAGE.into_iter().filter_map(|key| Some((key.into(), find(entries, key)?.into()))).collect()
}

pub(crate) fn find<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

fn entry(key: &str, value: impl ToString) -> Entry {
    Entry { key: key.into(), value: value.to_string() }
}

fn python_string(text: &str) -> String {
    let mut literal = String::from('\'');
    for character in text.chars() {
        if character.is_control() || matches!(character, '\'' | '\\') {
            // Writing to a string cannot fail.
            let _ = write!(literal, "\\x{:02x}", u32::from(character));
        } else {
            literal.push(character);
        }
    }
    literal + "'"
}

/// The strings, in order, of a Python dict or list such as `{0: 'cat', 1: "dog's"}`. `None` if the
/// keys are not 0, 1, 2 and so on, or a literal is broken.
pub(crate) fn python_names(text: &str) -> Option<Vec<String>> {
    let text = text.trim();
    let is_dict = text.starts_with('{');
    let mut rest = text.strip_prefix(['{', '['])?.strip_suffix(['}', ']'])?.trim();
    let mut names = Vec::new();
    while !rest.is_empty() {
        if is_dict {
            let (key, value) = rest.split_once(':')?;
            if key.trim().trim_matches(['\'', '"']).parse() != Ok(names.len()) {
                return None;
            }
            rest = value.trim_start();
        }
        let (name, after) = split_literal(rest)?;
        names.push(name);
        rest = after.trim_start().trim_start_matches(',').trim_start();
    }
    Some(names)
}

/// The value of the Python string that `text` starts with, and what follows it.
fn split_literal(text: &str) -> Option<(String, &str)> {
    let mut characters = text.chars();
    let quote = characters.next().filter(|first| matches!(first, '\'' | '"'))?;
    let mut value = String::new();
    loop {
        let character = characters.next()?;
        if character == quote {
            return Some((value, characters.as_str()));
        }
        value.push(if character == '\\' { unescape(&mut characters)? } else { character });
    }
}

fn unescape(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match characters.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        other => return Some(other),
    };
    let hex: String = characters.take(digits).collect();
    char::from_u32(u32::from_str_radix(&hex, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_as_python_prints_them() {
        let printed = r#"{0: 'a: b', 1: "dog's", 2: 'é\xa0\'"\\', 3: '}'}"#;
        assert_eq!(python_names(printed).unwrap(), ["a: b", "dog's", "é\u{a0}'\"\\", "}"]);
        assert_eq!(python_names("['cat', 'dog']").unwrap(), ["cat", "dog"]);
        for broken in ["{1: 'cat'}", "{0: 'cat}", "{0: cat}", "cat"] {
            assert_eq!(python_names(broken), None, "{broken}");
        }
    }

    #[test]
    fn a_written_name_stays_text() {
        let name = "'); print(1)\n\\ 猫";
        assert_eq!(python_string(name), r"'\x27); print(1)\x0a\x5c 猫'");
        assert_eq!(python_names(&format!("[{}]", python_string(name))).unwrap(), [name]);
    }
}
