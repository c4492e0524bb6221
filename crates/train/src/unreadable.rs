//! When unreadable pictures are too many to go on without.

use std::time::Duration;

use gridsight_loader::Failures;

use crate::error::{Error, Result};

/// A run goes on without one picture in this many.
const TOLERATED_ONE_IN: usize = 10;
/// How often more than that are tried again, with a pause before each try.
const RETRIES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

/// Whether `count` unreadable pictures of `total` are too many. One is not, unless it is all.
pub(crate) fn are_too_many(count: usize, total: usize) -> bool {
    count > (total / TOLERATED_ONE_IN).max(1) || (count > 0 && count == total)
}

/// Waits a few seconds for a disk or a network share to come back. `retry` tries the `failures`
/// again and returns how many remain, of the `total` pictures in the `set`.
pub(crate) fn wait_for_pictures(
    set: &'static str,
    total: usize,
    failures: &Failures,
    mut retry: impl FnMut() -> Result<usize>,
) -> Result<()> {
    let mut count = total;
    for _ in 0..RETRIES {
        std::thread::sleep(PAUSE);
        count = retry()?;
        if !are_too_many(count, total) {
            return Ok(());
        }
    }
    let example = failures.list().into_iter().next();
    Err(Error::TooManyUnreadable { set, count, total, example })
}
