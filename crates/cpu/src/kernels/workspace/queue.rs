//! One worker's tasks in one step, which other workers may steal.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many tasks have been taken from the front (low half) and from the back (high half).
#[derive(Default)]
pub(super) struct Queue(AtomicU64);

impl Queue {
    pub(super) fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    /// One of `tasks` that nobody has taken. The owner takes from the front and others from the
    /// back, so that the owner's tasks follow each other.
    pub(super) fn take(&self, tasks: Range<usize>, is_owner: bool) -> Option<usize> {
        let halves = |taken: u64| (taken as u32 as usize, (taken >> 32) as usize);
        let one_more = |taken| {
            let (front, back) = halves(taken);
            (front + back < tasks.len()).then_some(taken + if is_owner { 1 } else { 1 << 32 })
        };
        let (front, back) = halves(self.0.fetch_update(Relaxed, Relaxed, one_more).ok()?);
        Some(if is_owner { tasks.start + front } else { tasks.end - 1 - back })
    }
}
