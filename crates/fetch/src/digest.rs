//! SHA-256 of streams and files, in the hexadecimal form that `sha256sum` prints.

use std::io::{self, BufReader, Write};
use std::path::Path;

use ring::digest::{Context, SHA256};

use crate::Error;

/// A running SHA-256.
#[derive(Clone)]
pub struct Sha256(Context);

impl Default for Sha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Sha256 {
    /// Takes in more bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The digest of all the bytes, as 64 lower-case hexadecimal digits.
    pub fn finish(self) -> String {
        self.0.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Write for Sha256 {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The SHA-256 of the file at `path`, which is read a piece at a time.
pub fn file_sha256(path: &Path) -> Result<String, Error> {
    let mut digest = Sha256::default();
    gridsight_files::open(path)
        .and_then(|file| io::copy(&mut BufReader::with_capacity(1 << 16, file), &mut digest))
        .map_err(|cause| gridsight_files::Error::Read { path: path.into(), cause })?;
    Ok(digest.finish())
}

/// Whether there is a file at `path` with the digest `expected`.
pub(crate) fn has_sha256(path: &Path, expected: &str) -> bool {
    path.is_file() && file_sha256(path).is_ok_and(|actual| actual.eq_ignore_ascii_case(expected))
}
