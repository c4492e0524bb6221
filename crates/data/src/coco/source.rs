//! The text of a COCO file, read ahead of its parser and without its polygons.
//!
//! Polygons are most of a file's bytes, and detection has no use for them. Finding where one ends
//! is many times quicker than having a JSON parser check each of its numbers.

use std::io::{self, Read};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr3, memmem};

/// Bytes read at a time, which stay in a core's cache while they are sifted.
const BLOCK: usize = 128 << 10;
/// Bytes kept ready for the parser: enough to share among cores.
pub(super) const WINDOW: usize = 512 << 10;
/// Quotes within a string are escaped, so wherever this stands it ends a key.
const KEY: &[u8] = b"\"segmentation\":";

pub(super) struct Source<'a> {
    text: Box<dyn Read + Send + 'a>,
    block: Vec<u8>,
    ahead: Vec<u8>,
}

impl<'a> Source<'a> {
    pub(super) fn new(bytes: impl Read + Send + 'a) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self { text: Box::new(text), block: vec![0; BLOCK], ahead: Vec::new() }
    }

    /// Gets the next window ready, unless it is already.
    pub(super) fn read_ahead(&mut self) -> io::Result<()> {
        while self.ahead.len() < WINDOW
            && let length @ 1.. = self.text.read(&mut self.block)?
        {
            append_without_polygons(&self.block[..length], &mut self.ahead);
        }
        Ok(())
    }

    /// Moves the next window to the end of `buffer`. Returns whether there was one.
    pub(super) fn append_to(&mut self, buffer: &mut String) -> io::Result<bool> {
        self.read_ahead()?;
        // A character that the window's end cuts in two waits for the next window.
        let whole = match str::from_utf8(&self.ahead) {
            Err(fault) if fault.valid_up_to() > 0 => {
                str::from_utf8(&self.ahead[..fault.valid_up_to()])
            }
            other => other,
        };
        let whole =
            whole.map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
        buffer.push_str(whole);
        let length = whole.len();
        self.ahead.drain(..length);
        Ok(length > 0)
    }
}

/// Each polygon becomes a `0`. `text` may be any stretch of JSON: a polygon that it holds only in
/// part is kept, as are all line breaks, so that messages name the right line.
fn append_without_polygons(mut text: &[u8], out: &mut Vec<u8>) {
    let key = memmem::Finder::new(KEY);
    let has_lines = memchr(b'\n', text).is_some();
    while let Some(at) = key.find(text) {
        out.extend_from_slice(&text[..at + KEY.len()]);
        text = &text[at + KEY.len()..];
        while let Some(points) = next_polygon(text) {
            out.extend_from_slice(&text[..points.start]);
            out.push(b'0');
            if has_lines {
                let breaks = memchr_iter(b'\n', &text[points.clone()]).count();
                out.resize(out.len() + breaks, b'\n');
            }
            text = &text[points.end..];
        }
    }
    out.extend_from_slice(text);
}

/// A list with no list or string in it, if only punctuation comes before it.
fn next_polygon(text: &[u8]) -> Option<Range<usize>> {
    let is_punctuation =
        |byte: &u8| matches!(byte, b'[' | b']' | b',') || byte.is_ascii_whitespace();
    let first = text.iter().position(|byte| !is_punctuation(byte))?;
    let start = text[..first].trim_ascii_end().strip_suffix(b"[")?.len();
    let last = first + memchr3(b']', b'[', b'"', &text[first..])?;
    (text[last] == b']').then_some(start..last + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn sifted(parts: &[&str]) -> String {
        let mut out = Vec::new();
        parts.iter().for_each(|part| append_without_polygons(part.as_bytes(), &mut out));
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_window_may_end_within_a_character_but_a_file_may_not() {
        let read = |bytes: &[u8]| {
            let (mut source, mut text) = (Source::new(bytes), String::new());
            while source.append_to(&mut text)? {}
            io::Result::Ok(text)
        };
        let text = "한".repeat(WINDOW);
        assert!(read(text.as_bytes()).unwrap() == text);
        assert!(read(&text.as_bytes()[..4]).unwrap_err().to_string().contains("UTF-8"));
    }

    #[test]
    fn polygons_go_and_their_lines_stay() {
        let text = "{\"segmentation\": [[1,\n2.5], [3e1,4]],\"bbox\":[1,2,3,4]}";
        assert_eq!(sifted(&[text]), "{\"segmentation\": [0\n, 0],\"bbox\":[1,2,3,4]}");
    }

    #[test]
    fn nothing_else_changes_wherever_the_text_is_cut() {
        let others = |text: &str| {
            let mut objects: Vec<Value> = serde_json::from_str(text).unwrap();
            objects.iter_mut().for_each(|object| object["segmentation"] = Value::Null);
            objects
        };
        for mask in [r#"[[1,2],"]"]"#, r#"[{"counts":[1]}]"#, "[1,[2]]", "[[],[{}]]", "[1]", "7"] {
            let text = format!(
                r#"[{{"name":"\"segmentation\":[[1]]","segmentation":{mask}}},
                {{"segmentation":{mask},"bbox":[1,2,3,4]}}]"#
            );
            for cut in 0..text.len() {
                assert_eq!(others(&sifted(&[&text[..cut], &text[cut..]])), others(&text), "{mask}");
            }
        }
    }
}
