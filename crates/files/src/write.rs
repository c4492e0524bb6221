//! Replacing a file in one step.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::Error;
use crate::draft::Draft;

/// Whether a write waits for the disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Whole or absent if the process dies. For files that can be made again.
    Cached,
    /// Whole or absent even if the power fails. For models and checkpoints.
    Synced,
}

/// Replaces `path` with `contents`, by the rules of [`write_with`].
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    write_with(path, Durability::Cached, |file| file.write_all(contents.as_ref()))
}

/// Replaces `path` with what `fill` writes, making its folder if need be. On any failure the
/// earlier file stays as it was.
///
/// A link stays a link, and its target is replaced. The new file has the earlier one's
/// permissions, and a read-only file is refused. A device or a pipe is written to.
pub fn write_with(
    path: &Path,
    durability: Durability,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    replace(path, durability, fill).map_err(|cause| Error::Write { path: path.into(), cause })
}

fn replace(
    path: &Path,
    durability: Durability,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // These may lead to a regular file that the shell is appending to.
    if path == Path::new("/dev/stdout") {
        return fill_buffered(io::stdout().lock(), fill);
    }
    if path == Path::new("/dev/stderr") {
        return fill_buffered(io::stderr().lock(), fill);
    }
    if path.metadata().is_ok_and(|there| !there.is_file()) {
        return fill_buffered(File::create(path)?, fill);
    }
    let (draft, file) = Draft::of_file(path)?;
    // Only a large file is likely to be caught half-written. Small ones come by the thousand, and
    // listing the folder for each would take quadratic time.
    if durability == Durability::Synced {
        draft.remove_abandoned_neighbours();
    }
    fill_buffered(&file, fill)?;
    if durability == Durability::Synced {
        file.sync_all()?;
    }
    draft.put_in_place()
}

fn fill_buffered(
    to: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(to);
    fill(&mut writer)?;
    writer.flush()
}
