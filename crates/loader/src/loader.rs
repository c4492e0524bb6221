//! The threads and the cache that batches are built with.

use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::batch::{Batch, Builder, Request};
use crate::error::{Error, require};
use crate::failures::Failures;
use crate::settings::Settings;
use crate::source::Source;

/// Builds any step's batch on request. Clones share its cache and threads.
#[derive(Clone)]
pub struct Loader {
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) builder: Arc<Builder>,
}

impl Loader {
    /// Checks the settings and starts the threads. No picture is read until a batch needs it.
    pub fn new(source: Arc<dyn Source>, settings: Settings) -> Result<Self, Error> {
        let Settings { input, batch, rank, ranks, threads, .. } = settings;
        if source.is_empty() {
            return Err(Error::Empty);
        }
        settings.check_input(input)?;
        require(rank < ranks, "rank", rank, format!("below the number of ranks, {ranks}"))?;
        require(batch % ranks == 0, "batch", batch, format!("a multiple of the {ranks} ranks"))?;

        let pool = ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.thread_name(|index| format!("loader-{index}")).build()?;
        Ok(Self { pool: Arc::new(pool), builder: Arc::new(Builder::new(source, settings)) })
    }

    /// The steps that show every picture once. The last is filled from the epoch's first pictures.
    pub fn steps_per_epoch(&self) -> usize {
        self.builder.steps_per_epoch()
    }

    /// Builds one batch, and waits for it.
    pub fn batch(&self, request: Request) -> Result<Batch, Error> {
        self.pool.install(|| self.builder.batch(request))
    }

    /// The pictures that cannot be read. Others take their places, and each is tried again
    /// whenever its turn comes.
    pub fn failures(&self) -> &Failures {
        &self.builder.cache.failures
    }

    /// Tries the pictures that cannot be read again now.
    pub fn retry_failures(&self) {
        let retry = |index| drop(self.builder.cache.get(index));
        self.pool.install(|| self.failures().list().par_iter().for_each(|it| retry(it.index)));
    }

    /// The bytes of decoded pictures that are being kept.
    pub fn cached_bytes(&self) -> usize {
        self.builder.cache.bytes()
    }
}
