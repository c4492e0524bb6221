//! Reading with a limit, and without waiting for ever.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

/// Where a shell puts the streams that it hands to a program.
const SHELL_STREAMS: [&str; 4] = ["/dev/stdin", "/dev/null", "/dev/fd", "/proc/self/fd"];

/// Opens a file for reading.
///
/// A named pipe, a socket or a device is refused, since reading one may wait for ever. But
/// `/dev/stdin`, `/dev/null` and a shell's `<(…)` work.
pub fn open(path: &Path) -> io::Result<File> {
    Ok(open_with_length(path)?.0)
}

fn open_with_length(path: &Path) -> io::Result<(File, u64)> {
    let metadata = path.metadata()?;
    let is_special = !metadata.is_file() && !metadata.is_dir();
    if is_special && !SHELL_STREAMS.iter().any(|stream| path.starts_with(stream)) {
        let reason = "it is a pipe, a socket or a device, and not a regular file";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
    }
    Ok((File::open(path)?, metadata.len()))
}

/// Reads a whole file, refusing one of more than `limit` bytes before its memory is taken. It
/// also refuses what [`open`] does.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let failed = |cause| Error::Read { path: path.into(), cause };
    let too_large = || Error::TooLarge { path: path.into(), limit };
    let (file, length) = open_with_length(path).map_err(failed)?;
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    bytes.try_reserve_exact(length).map_err(|error| failed(error.into()))?;
    // Pipes and devices report no length, so the read itself is bounded too.
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Reads a text file of at most `limit` bytes: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let bytes = read(path, limit)?;
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8(rest.to_vec()).ok(),
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or_else(|| Error::NotText { path: path.into() })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}
