//! Keeping track of the pictures that cannot be read.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::source::{Source, SourceError};

/// A picture that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unreadable {
    /// Its index in the source.
    pub index: usize,
    /// Its name in the source.
    pub name: String,
    /// The source's error, with its causes.
    pub reason: String,
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.reason.contains(&self.name) {
            write!(f, "{}: ", self.name)?;
        }
        f.write_str(&self.reason)
    }
}

/// Which of a source's pictures failed when they were last read. Any thread may add to it.
#[derive(Debug, Default)]
pub struct Failures(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    failing: BTreeMap<usize, Unreadable>,
    ever_failed: HashSet<usize>,
    unreported: Vec<Unreadable>,
}

impl Failures {
    /// Notes how reading picture `index` of `source` went, and passes that `outcome` on.
    pub fn watch<T>(
        &self,
        source: &dyn Source,
        index: usize,
        outcome: Result<T, SourceError>,
    ) -> Result<T, Unreadable> {
        let error = match outcome {
            Ok(value) => {
                self.state().failing.remove(&index);
                return Ok(value);
            }
            Err(error) => error,
        };
        let causes = std::iter::successors(Some(&*error as &dyn std::error::Error), |e| e.source());
        let reason = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        let unreadable = Unreadable { index, name: source.name(index), reason };

        let mut state = self.state();
        state.failing.insert(index, unreadable.clone());
        if state.ever_failed.insert(index) {
            state.unreported.push(unreadable.clone());
        }
        Err(unreadable)
    }

    /// How many pictures are failing now.
    pub fn count(&self) -> usize {
        self.state().failing.len()
    }

    /// The pictures that are failing now, by index.
    pub fn list(&self) -> Vec<Unreadable> {
        self.state().failing.values().cloned().collect()
    }

    /// The pictures that have failed for the first time since the last call.
    pub fn take_new(&self) -> Vec<Unreadable> {
        std::mem::take(&mut self.state().unreported)
    }

    pub(crate) fn contains(&self, index: usize) -> bool {
        self.state().failing.contains_key(&index)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
