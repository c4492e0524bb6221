//! The text of label files and lists.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, limits};

/// The lines that are not blank, trimmed and numbered from 1. CR, LF and CRLF all end a line.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(all.map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// A file's first few thousand characters; empty if it cannot be read.
pub(crate) fn start_of(file: &Path) -> String {
    let mut bytes = Vec::with_capacity(4096);
    let _ = File::open(file).and_then(|file| file.take(4096).read_to_end(&mut bytes));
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
