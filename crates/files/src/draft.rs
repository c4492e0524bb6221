//! Outputs that take their name only when they are whole.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::cleanup::{Temporary, remove_drafts};

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// A hidden file or folder that becomes an output when it is finished.
///
/// Dropping a draft removes it. One that a killed process left is removed by the next draft in the
/// same place.
///
/// ```
/// # let parent = tempfile::tempdir()?;
/// let dataset = parent.path().join("dataset");
/// let draft = gridsight_files::Draft::folder(&dataset)?;
/// gridsight_files::write(&draft.path().join("classes.txt"), "cat\n")?;
/// assert!(!dataset.exists());
/// draft.finish()?;
/// assert!(dataset.join("classes.txt").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Draft {
    temporary: Temporary,
    /// Where it goes, with links followed.
    target: PathBuf,
    /// Whether `target` is an existing folder, which holds the draft and will take its contents.
    is_inside_target: bool,
}

impl Draft {
    /// An empty file that will replace `path`, for another program to fill. Links and permissions
    /// are treated as by [`write_with`](crate::write_with), but a device or a pipe is refused.
    pub fn file(path: &Path) -> Result<Self, Error> {
        let (draft, _) = Self::of_file(path).map_err(|cause| unwritable(path, cause))?;
        draft.remove_abandoned_neighbours();
        Ok(draft)
    }

    /// An empty folder that will become `path`, which must be new or an empty folder.
    pub fn folder(path: &Path) -> Result<Self, Error> {
        Self::of_folder(path).map_err(|cause| unwritable(path, cause))
    }

    /// Where to write.
    pub fn path(&self) -> &Path {
        &self.temporary.path
    }

    /// Gives the draft its name.
    pub fn finish(self) -> Result<(), Error> {
        let target = self.target.clone();
        self.put_in_place().map_err(|cause| unwritable(&target, cause))
    }

    pub(crate) fn of_file(path: &Path) -> io::Result<(Self, File)> {
        let (target, earlier) = follow_links(path)?;
        if let Some(earlier) = &earlier {
            if !earlier.is_file() {
                return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
            }
            if earlier.permissions().readonly() {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
            }
        }
        let (temporary, file) = Temporary::new(parent(&target), |path| File::create_new(path))?;
        if let Some(earlier) = &earlier {
            copy_access(earlier, &file);
        }
        Ok((Self { temporary, target, is_inside_target: false }, file))
    }

    fn of_folder(path: &Path) -> io::Result<Self> {
        // Without a trailing slash, which would hide that it is a link.
        let (target, earlier) = follow_links(path.components().as_path())?;
        // An existing folder may be a mount point or somebody's working directory, so it is kept.
        let is_inside_target = earlier.is_some();
        let place = if is_inside_target { &target } else { parent(&target) };
        remove_drafts(place);
        if earlier.is_some() && (!target.is_dir() || fs::read_dir(&target)?.next().is_some()) {
            let reason = "it is not a new or empty folder";
            return Err(io::Error::new(ErrorKind::AlreadyExists, reason));
        }
        let (temporary, ()) = Temporary::new(place, |path| fs::create_dir(path))?;
        Ok(Self { temporary, target, is_inside_target })
    }

    pub(crate) fn remove_abandoned_neighbours(&self) {
        remove_drafts(parent(self.path()));
    }

    pub(crate) fn put_in_place(self) -> io::Result<()> {
        self.temporary.move_with(|draft| {
            if !self.is_inside_target {
                return fs::rename(draft, &self.target);
            }
            for entry in fs::read_dir(draft)? {
                let entry = entry?;
                fs::rename(entry.path(), self.target.join(entry.file_name()))?;
            }
            Ok(())
        })
    }
}

/// Where the links at `path` lead, and what is there, if anything.
fn follow_links(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
        match path.symlink_metadata() {
            Ok(there) if there.is_symlink() => path = parent(&path).join(path.read_link()?),
            Ok(there) => return Ok((path, Some(there))),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((path, None)),
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other("its links lead in a circle"))
}

/// Gives `file` the owner, group and permissions of `earlier`, as far as the user and the file
/// system allow.
fn copy_access(earlier: &Metadata, file: &File) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(file, None, Some(earlier.gid())).ok();
        fchown(file, Some(earlier.uid()), None).ok();
    }
    file.set_permissions(earlier.permissions()).ok();
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::Write { path: path.into(), cause }
}
