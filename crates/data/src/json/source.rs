//! The text of a large JSON file, read ahead of its parser.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::polygons::append_without_polygons;

/// How a file is read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    /// Whether each COCO polygon is kept, and not emptied to save time.
    pub(crate) keeps_polygons: bool,
    /// Bytes read at a time, which stay in a core's cache while they are sifted.
    pub(crate) block: usize,
    /// Bytes kept ready for the parser: enough to share among cores, and at least 4.
    pub(crate) window: usize,
    /// Bytes of a window that one task parses.
    pub(crate) piece: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { keeps_polygons: false, block: 128 << 10, window: 512 << 10, piece: 16 << 10 }
    }
}

pub(super) struct Source<'a> {
    text: Box<dyn Read + Send + 'a>,
    options: Options,
    block: Vec<u8>,
    ahead: Vec<u8>,
}

impl<'a> Source<'a> {
    pub(super) fn new(bytes: impl Read + Send + 'a, options: Options) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self { text: Box::new(text), options, block: vec![0; options.block], ahead: Vec::new() }
    }

    /// Gets the next window ready, unless it is already.
    pub(super) fn read_ahead(&mut self) -> io::Result<()> {
        while self.ahead.len() < self.options.window
            && let length @ 1.. = self.text.read(&mut self.block)?
        {
            if self.options.keeps_polygons {
                self.ahead.extend_from_slice(&self.block[..length]);
            } else {
                append_without_polygons(&self.block[..length], &mut self.ahead);
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_end_within_a_character_but_a_file_may_not() {
        let read = |bytes: &[u8]| {
            let mut source =
                Source::new(bytes, Options { block: 7, window: 8, ..Options::default() });
            let mut text = String::new();
            while source.append_to(&mut text)? {}
            io::Result::Ok(text)
        };
        let text = "한".repeat(100);
        assert_eq!(read(text.as_bytes()).unwrap(), text);
        assert!(read(&text.as_bytes()[..4]).unwrap_err().to_string().contains("UTF-8"));
    }
}
