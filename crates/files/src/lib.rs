//! Bounded reads and atomic writes, with errors that name the file.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("classes.txt");
//! gridsight_files::write(&path, "\u{feff}cat\n")?;
//! assert_eq!(gridsight_files::read_text(&path, 1024)?, "cat\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

/// Starts the name of a file that is still being written.
const DRAFT: &str = ".gridsight-draft";

/// A file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is larger than the limit of {limit} bytes for such a file", path.display())]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("{} is not UTF-8 text; save it as UTF-8", path.display())]
    NotText { path: PathBuf },
}

/// Reads a whole file, refusing one of more than `limit` bytes before its memory is taken.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let failed = |cause| Error::Read { path: path.into(), cause };
    let too_large = || Error::TooLarge { path: path.into(), limit };
    let file = File::open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    if length > limit {
        return Err(too_large());
    }
    // Pipes and devices report no length, so the read itself is bounded too.
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Reads a text file of at most `limit` bytes: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let bytes = read(path, limit)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(Error::NotText { path: path.into() }),
    }
}

/// Replaces `path` with `contents` in one step, making its folder if need be.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    write_with(path, Durability::Cached, |file| file.write_all(contents.as_ref()))
}

/// Whether a write waits for the disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Whole or absent if the process dies. For files that can be made again.
    Cached,
    /// Whole or absent even if the power fails. For models and checkpoints.
    Synced,
}

/// Replaces `path` with what `fill` writes. On any failure the earlier file stays as it was.
/// A device or a pipe is written to, and not replaced.
pub fn write_with(
    path: &Path,
    durability: Durability,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    replace(path, durability, fill).map_err(|cause| Error::Write { path: path.into(), cause })
}

/// Deletes the half-written files that a killed process left in `folder`, as far as it can.
/// Nothing else may be writing there.
pub fn remove_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(DRAFT.as_bytes()) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn replace(
    path: &Path,
    durability: Durability,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming onto `/dev/null` or a pipe would put a file in its place.
    if path.metadata().is_ok_and(|there| !there.is_file()) {
        return fill_file(&File::create(path)?, fill);
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Opened like any new file, so that the result has the user's usual permissions.
    let draft =
        tempfile::Builder::new().prefix(DRAFT).make_in(folder, |at| File::create_new(at))?;
    fill_file(draft.as_file(), fill)?;
    if durability == Durability::Synced {
        draft.as_file().sync_all()?;
    }
    draft.persist(path)?;
    Ok(())
}

fn fill_file(file: &File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    fill(&mut writer)?;
    writer.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        write(&path, "good").unwrap();
        let error = write_with(&path, Durability::Synced, |file| {
            file.write_all(b"half")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(error.unwrap_err().to_string().contains("model"));
        assert_eq!(fs::read(&path).unwrap(), b"good");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_device_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("null");
        std::os::unix::fs::symlink("/dev/null", &link).unwrap();
        write(&link, "page").unwrap();
        assert!(link.is_symlink());
    }

    #[test]
    fn text_follows_its_byte_order_mark_and_is_never_guessed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("names");
        write(&path, b"\xff\xfec\0\xe9\0").unwrap();
        assert_eq!(read_text(&path, 6).unwrap(), "cé");
        assert!(matches!(read_text(&path, 5), Err(Error::TooLarge { .. })));
        write(&path, b"c\xe9").unwrap();
        assert!(matches!(read_text(&path, 6), Err(Error::NotText { .. })));
    }
}
