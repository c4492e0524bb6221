//! The part of a download that has arrived.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use gridsight_files::Durability;

use crate::Sha256;

/// A hidden file beside the destination, such as `.model.onnx.partial`. Unlike a draft it outlives
/// a failure, so that the next run goes on from its end. An empty one is removed.
pub(crate) struct Partial {
    path: PathBuf,
    file: File,
    length: u64,
    digest: Sha256,
    /// Whether `path` is no longer this file, and may be another process's.
    has_left: bool,
}

impl Partial {
    /// Opens or makes the partial file, and waits while another process is filling it.
    pub(crate) fn beside(destination: &Path) -> io::Result<Self> {
        let name = destination.file_name().unwrap_or_default();
        let path = destination.with_file_name(format!(".{}.partial", name.display()));
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let file = loop {
            let file =
                File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            // Some network file systems cannot lock, which matters only if two runs meet.
            file.lock().ok();
            // The process that was waited for may have moved or removed it.
            if is_at(&file, &path)? {
                break file;
            }
        };
        let mut digest = Sha256::default();
        let length = io::copy(&mut BufReader::with_capacity(1 << 16, &file), &mut digest)?;
        Ok(Self { path, file, length, digest, has_left: false })
    }

    pub(crate) fn length(&self) -> u64 {
        self.length
    }

    pub(crate) fn sha256(&self) -> String {
        self.digest.clone().finish()
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.digest.update(bytes);
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.length = 0;
        self.digest = Sha256::default();
        self.file.set_len(0)?;
        self.file.rewind()
    }

    /// Makes this the file at `destination`.
    pub(crate) fn finish(mut self, destination: &Path) -> Result<(), gridsight_files::Error> {
        let failed = |cause| gridsight_files::Error::Write { path: destination.into(), cause };
        if destination.symlink_metadata().is_err() {
            self.file
                .sync_all()
                .and_then(|()| fs::rename(&self.path, destination))
                .map_err(failed)?;
            self.has_left = true;
            return Ok(());
        }
        // What is there may be a link, or have permissions to keep.
        gridsight_files::write_with(destination, Durability::Synced, |to| {
            self.file.rewind()?;
            io::copy(&mut self.file, to).map(drop)
        })?;
        self.clear().map_err(failed)
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        if self.length == 0 && !self.has_left {
            fs::remove_file(&self.path).ok();
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let inode = file.metadata()?.ino();
    Ok(path.metadata().is_ok_and(|there| there.ino() == inode))
}

#[cfg(not(unix))]
fn is_at(_: &File, path: &Path) -> io::Result<bool> {
    path.try_exists()
}
