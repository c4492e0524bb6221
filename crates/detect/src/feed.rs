//! A short queue from the thread that draws a stream's items to the threads that work on them.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a batch that is not full waits for more items.
const LINGER: Duration = Duration::from_millis(2);

/// One end of the queue. Dropping any clone closes the queue, so that no thread waits for a thread
/// that has ended.
pub(crate) struct Feed<T>(Arc<Shared<T>>);

struct Shared<T> {
    batch: usize,
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    items: VecDeque<T>,
    is_open: bool,
}

impl<T> Feed<T> {
    /// A queue that holds one batch.
    pub(crate) fn new(batch: usize) -> Self {
        let state = Mutex::new(State { items: VecDeque::new(), is_open: true });
        Self(Arc::new(Shared { batch, state, changed: Condvar::new() }))
    }

    /// Queues `items` until they end or the queue is closed.
    pub(crate) fn fill(self, items: impl Iterator<Item = T>) {
        for item in items {
            let mut state = self.wait_while(|queued| queued == self.0.batch);
            if !state.is_open {
                return;
            }
            state.items.push_back(item);
            self.0.changed.notify_all();
        }
    }

    /// Waits for one item, and takes with it those that are ready. Waiting for a full batch would
    /// hang a source that gives its next item only once the last is answered.
    pub(crate) fn next_batch(&self) -> Option<Vec<T>> {
        let state = self.wait_while(|queued| queued == 0);
        let has_room = |state: &mut State<T>| state.is_open && state.items.len() < self.0.batch;
        let lingered = self.0.changed.wait_timeout_while(state, LINGER, has_room);
        let (mut state, _) = lingered.unwrap_or_else(PoisonError::into_inner);
        let batch: Vec<T> = state.items.drain(..).collect();
        self.0.changed.notify_all();
        (!batch.is_empty()).then_some(batch)
    }

    /// Waits while the queue is open and its length meets `condition`.
    fn wait_while(&self, condition: impl Fn(usize) -> bool) -> MutexGuard<'_, State<T>> {
        let must_wait = |state: &mut State<T>| state.is_open && condition(state.items.len());
        self.0.changed.wait_while(self.lock(), must_wait).unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Feed<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        self.lock().is_open = false;
        self.0.changed.notify_all();
    }
}
