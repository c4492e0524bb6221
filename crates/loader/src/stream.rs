//! Building batches ahead of the step that needs them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, sync_channel};

use crate::batch::{Batch, Request};
use crate::error::Error;
use crate::loader::Loader;

/// How many batches [`Loader::batches`] keeps under way.
const AHEAD: usize = 2;

/// Batches that are built in the background, and come out in the order of their requests.
pub struct Stream {
    loader: Loader,
    pending: VecDeque<Receiver<std::thread::Result<Result<Batch, Error>>>>,
}

impl Loader {
    /// An empty stream. Submit requests a couple of steps before their batches are needed.
    pub fn stream(&self) -> Stream {
        Stream { loader: self.clone(), pending: VecDeque::new() }
    }

    /// The batches of `requests`, in order, each built while earlier ones are in use.
    pub fn batches<I: IntoIterator<Item = Request>>(
        &self,
        requests: I,
    ) -> impl Iterator<Item = Result<Batch, Error>> + use<I> {
        let mut stream = self.stream();
        let mut requests = requests.into_iter().fuse();
        std::iter::from_fn(move || {
            let room = AHEAD + 1 - stream.pending();
            for request in requests.by_ref().take(room) {
                stream.submit(request);
            }
            stream.next()
        })
    }
}

impl Stream {
    /// Starts building a batch, and returns at once.
    pub fn submit(&mut self, request: Request) {
        let builder = self.loader.builder.clone();
        let (sender, receiver) = sync_channel(1);
        self.loader.pool.spawn_fifo(move || {
            // Rayon would abort the process, so a panic in a source goes to the caller instead.
            let outcome = catch_unwind(AssertUnwindSafe(|| builder.batch(request)));
            // A stream that has been dropped no longer wants the batch.
            sender.send(outcome).ok();
        });
        self.pending.push_back(receiver);
    }

    /// How many batches have been requested and not yet taken.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }
}

impl Iterator for Stream {
    type Item = Result<Batch, Error>;

    /// Waits for the oldest request's batch; `None` while there is no request.
    fn next(&mut self) -> Option<Self::Item> {
        let outcome = self.pending.pop_front()?.recv().ok()?;
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
