//! The training batches, built ahead of the steps that need them.

use gridsight_loader::{Batch, Loader, Request, Stream};

use crate::error::Result;
use crate::unreadable::{are_too_many, wait_for_pictures};

/// Batches being built while one is in use.
const BATCHES_AHEAD: usize = 3;

pub(crate) struct Feed {
    pub(crate) loader: Loader,
    stream: Stream,
    /// The number of training pictures.
    pictures: usize,
}

impl Feed {
    pub(crate) fn new(loader: Loader, pictures: usize) -> Self {
        Self { stream: loader.stream(), loader, pictures }
    }

    /// The batch with this `number`, which must follow the last call's. `request` describes the
    /// batch of any number. It fails if too many pictures stay unreadable.
    pub(crate) fn batch(
        &mut self,
        number: usize,
        request: impl Fn(usize) -> Request,
    ) -> Result<Batch> {
        loop {
            while self.stream.pending() <= BATCHES_AHEAD {
                self.stream.submit(request(number + self.stream.pending()));
            }
            let batch = self.stream.next().expect("batches were just requested");
            let failures = self.loader.failures();
            if !are_too_many(failures.count(), self.pictures) {
                return Ok(batch?);
            }
            wait_for_pictures("training", self.pictures, failures, || {
                self.loader.retry_failures();
                Ok(failures.count())
            })?;
            // The batches under way have stand-ins for pictures that are back, so build them anew.
            self.stream = self.loader.stream();
        }
    }
}
