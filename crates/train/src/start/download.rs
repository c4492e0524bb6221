//! Fetching published weights, with progress.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use gridsight_fetch::{Pretrained, Progress, hub_file};
use gridsight_recipe::Recipe;

use crate::error::{Error, Result};
use crate::event::{Event, Listener};

/// How long the default detector's host has to answer.
const PROBE_DEADLINE: Duration = Duration::from_secs(5);

pub(super) struct Downloads<'a, 'b> {
    listener: &'a mut Listener<'b>,
    pub(super) time_taken: Duration,
}

impl<'a, 'b> Downloads<'a, 'b> {
    pub(super) fn new(listener: &'a mut Listener<'b>) -> Self {
        Self { listener, time_taken: Duration::ZERO }
    }

    /// Whether the default detector can be had. If it cannot, this says so within seconds.
    pub(super) fn has_default_detector(&mut self) -> Result<bool> {
        let detector = Pretrained::named(Recipe::PRETRAINED)?;
        let Err(error) = self.timed(|_| detector.probe(PROBE_DEADLINE)) else { return Ok(true) };
        self.listener.warn(format!(
            "{} cannot be had, so this run starts from an ImageNet backbone, which learns more \
             slowly: {error}",
            detector.name
        ));
        Ok(false)
    }

    pub(super) fn detector(&mut self, detector: &Pretrained) -> Result<PathBuf> {
        Ok(self.timed(|progress| detector.fetch(progress))?)
    }

    pub(super) fn backbone(&mut self, backbone: &gridsight_model::Pretrained) -> Result<PathBuf> {
        let repo = format!("{}@{}", backbone.repo, backbone.revision);
        self.timed(|progress| hub_file(&repo, backbone.file, Some(backbone.sha256), progress))
            .map_err(|cause| Error::Pretrained {
                repository: backbone.repo.into(),
                cause: cause.into(),
            })
    }

    fn timed<T>(&mut self, fetch: impl FnOnce(&mut dyn FnMut(Progress)) -> T) -> T {
        let started = Instant::now();
        let fetched = fetch(&mut |Progress { received, total, retry_in, .. }| {
            if let Some(pause) = retry_in {
                self.listener
                    .note(format!("the download failed; trying again in {} s", pause.as_secs()));
            }
            self.listener.tell(Event::Download { received, total });
        });
        self.time_taken += started.elapsed();
        fetched
    }
}
