//! Where results go: standard output, and the page that `--report` names.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use gridsight::files;

static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Standard output for a command's results.
///
/// Once its reader has left, as `head` does, it discards what is written. So the command finishes
/// its work, and the exit status is about that work.
pub(crate) fn stdout() -> Stdout {
    Stdout
}

/// Whether [`stdout`] is discarding. A command that has nothing to do but print may then stop.
pub(crate) fn reader_has_left() -> bool {
    READER_HAS_LEFT.load(Ordering::Relaxed)
}

pub(crate) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_reader_has_left(|| io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_reader_has_left(|| io::stdout().flush())
    }
}

fn unless_reader_has_left(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    if reader_has_left() {
        return Ok(());
    }
    match write() {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            READER_HAS_LEFT.store(true, Ordering::Relaxed);
            Ok(())
        }
        outcome => outcome,
    }
}

/// Fails unless `--report` may write to `path`. It replaces an earlier page but no other file.
/// Models, labels and pictures are never pages, so this keeps every input safe.
pub(crate) fn check_report(path: Option<&Path>) -> anyhow::Result<()> {
    let Some(path) = path.filter(|&path| path != Path::new("/dev/stdout")) else { return Ok(()) };
    let has_contents = path.metadata().is_ok_and(|there| there.is_file() && there.len() > 0);
    anyhow::ensure!(
        !has_contents || is_page(path),
        "{} is not an earlier report, and would be lost; choose another name for --report",
        path.display()
    );
    Ok(())
}

/// Whether the file that `path` leads to is named as a page, or starts as ours do.
fn is_page(path: &Path) -> bool {
    const START: &[u8] = b"<!doctype html>";
    let real = path.canonicalize().unwrap_or_default();
    let mut start = [0; START.len()];
    let read = files::open(path).and_then(|mut file| file.read_exact(&mut start));
    files::has_extension(&real, &["html", "htm"]) || (read.is_ok() && start == START)
}
