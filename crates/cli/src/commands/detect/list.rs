//! A list of paths, one a line.

use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::path::PathBuf;

use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_LINE_BYTES: u64 = 32 << 10;

/// Each line's path as soon as the line has come; a blank line's is empty. An error ends the list.
pub(super) fn paths(
    list: impl Read + Send + 'static,
) -> impl Iterator<Item = io::Result<PathBuf>> + Send {
    let mut unopened = Some(list);
    let mut reader = None;
    iter::from_fn(move || {
        if let Some(list) = unopened.take() {
            reader = Some(decoded(list));
        }
        let path = next_path(reader.as_mut()?);
        if path.is_err() {
            reader = None;
        }
        path.transpose()
    })
}

fn decoded(list: impl Read + Send + 'static) -> Box<dyn BufRead + Send> {
    let mut list = BufReader::new(list);
    // The decoder waits for three bytes to seek a byte-order mark, and a first line may be shorter.
    if list.fill_buf().is_ok_and(|start| start.first().is_none_or(u8::is_ascii)) {
        return Box::new(list);
    }
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(list);
    Box::new(BufReader::new(decoder))
}

fn next_path(reader: &mut impl BufRead) -> io::Result<Option<PathBuf>> {
    let mut line = Vec::new();
    match reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
        0 => Ok(None),
        MAX_LINE_BYTES => {
            Err(io::Error::other(format!("a line is longer than {MAX_LINE_BYTES} bytes")))
        }
        _ => Ok(Some(path_of(line.trim_ascii()))),
    }
}

/// A name need not be UTF-8.
#[cfg(unix)]
fn path_of(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_saved_on_windows_reads_as_a_clean_one() {
        let text = "\u{feff}a b.jpg \r\n\r\n사진.png";
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes().to_vec(), utf16] {
            let paths: Vec<_> = paths(io::Cursor::new(bytes)).map(Result::unwrap).collect();
            assert_eq!(paths, ["a b.jpg", "", "사진.png"].map(PathBuf::from));
        }
    }

    #[test]
    fn an_endless_line_ends_the_list() {
        let failed: Vec<_> = paths(io::repeat(b'x')).map(|path| path.is_err()).collect();
        assert_eq!(failed, [true]);
    }
}
