//! The life of a draft, from its hidden name to its removal.
//!
//! A draft is locked for as long as its process lives. So one that can be locked was abandoned,
//! and anybody may remove it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

/// Starts every draft's name.
const PREFIX: &str = ".gridsight-draft";
/// Windows cannot lock a folder, and its locks would keep other programs from writing a file.
const CAN_LOCK: bool = cfg!(unix);

/// This process's drafts.
static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Shared while a draft is made or moved, and held alone while all are discarded.
static CHANGING: RwLock<()> = RwLock::new(());

/// A hidden file or folder that is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct Temporary {
    pub(crate) path: PathBuf,
    _lock: Option<File>,
}

impl Temporary {
    /// Lets `create` make a file or folder under a fresh name in `folder`, which is made too.
    pub(crate) fn new<T>(
        folder: &Path,
        create: impl Fn(&Path) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let _changing = changing();
        fs::create_dir_all(folder)?;
        loop {
            let path = folder.join(format!("{PREFIX}-{:016x}", RandomState::new().hash_one(())));
            let created = create(&path)?;
            let lock = if CAN_LOCK { File::open(&path).ok() } else { None };
            let lock = lock.filter(|file| file.lock().is_ok());
            // Until it was locked, another process could have taken it for abandoned.
            if path.try_exists()? {
                live().insert(path.clone());
                return Ok((Self { path, _lock: lock }, created));
            }
        }
    }

    /// Lets `relocate` move the file or folder away, or its contents. What is left is removed.
    pub(crate) fn move_with(
        self,
        relocate: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let _changing = changing();
        relocate(&self.path)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.path);
        live().remove(&self.path);
    }
}

/// Deletes the drafts that killed processes left in `folder`, as far as it can. Those that are
/// still being written stay.
pub fn remove_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if CAN_LOCK
            && entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir())
            && let Ok(draft) = File::open(entry.path())
            && draft.try_lock_shared().is_ok()
        {
            remove(&entry.path());
        }
    }
}

/// Deletes all of this process's drafts and calls `exit`, while no thread can start or finish one.
/// It is for a program that has been told to stop. Call it from a thread, not a signal handler.
pub fn discard_drafts_then(exit: impl FnOnce()) {
    let _alone = CHANGING.write().unwrap_or_else(PoisonError::into_inner);
    let drafts = live();
    for path in drafts.iter() {
        remove(path);
    }
    exit();
}

fn remove(path: &Path) {
    if fs::remove_file(path).is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
        fs::remove_dir_all(path).ok();
    }
}

fn live() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn changing() -> RwLockReadGuard<'static, ()> {
    CHANGING.read().unwrap_or_else(PoisonError::into_inner)
}
