//! Keeping outputs from replacing inputs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::Error;

/// Files that no output may replace: a command's inputs, and the files of its dataset.
///
/// Files are told apart by identity, so a link or another spelling of a path makes no difference.
/// A folder protects every file that lies in it, at any depth.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let model = folder.path().join("model");
/// gridsight_files::write(&model, "weights")?;
/// let inputs = gridsight_files::Protected::new([&model]);
/// assert!(inputs.check(&folder.path().join("./model")).is_err());
/// assert!(inputs.check(&folder.path().join("report.html")).is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Protected {
    paths: Vec<PathBuf>,
    /// Looked up only once an output turns out to exist, which is rare.
    identities: OnceLock<HashSet<Identity>>,
}

impl Protected {
    /// Protects these files and folders. They need not exist.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), identities: OnceLock::new() }
    }

    /// Fails with [`Error::IsInput`] if writing to `output` would replace a protected file.
    pub fn check(&self, output: &Path) -> Result<(), Error> {
        if !output.is_file() {
            return Ok(());
        }
        let protected = (self.identities)
            .get_or_init(|| self.paths.iter().filter_map(|path| identity(path)).collect());
        // A dataset may hold a link to a file elsewhere, and a link elsewhere may lead into it.
        let absolute = std::path::absolute(output).ok();
        let real_folder = absolute.and_then(|path| path.parent()?.canonicalize().ok());
        let real_file = output.canonicalize().ok();
        let places = real_file.iter().chain(&real_folder).flat_map(|path| path.ancestors());
        if places.filter_map(identity).any(|place| protected.contains(&place)) {
            return Err(Error::IsInput { path: output.into() });
        }
        Ok(())
    }
}

/// The device and the inode.
#[cfg(unix)]
type Identity = (u64, u64);

#[cfg(unix)]
fn identity(path: &Path) -> Option<Identity> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<Identity> {
    path.canonicalize().ok()
}
