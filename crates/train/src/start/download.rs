//! Fetching published weights, with progress.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use gridsight_fetch::{Pretrained, Progress, hub_file};
use gridsight_recipe::Recipe;

use crate::error::{Error, Result};
use crate::event::{Event, Listener};

type Fetched = std::result::Result<PathBuf, gridsight_fetch::Error>;

pub(super) struct Downloads<'a, 'b> {
    listener: &'a mut Listener<'b>,
    pub(super) time_taken: Duration,
}

impl<'a, 'b> Downloads<'a, 'b> {
    pub(super) fn new(listener: &'a mut Listener<'b>) -> Self {
        Self { listener, time_taken: Duration::ZERO }
    }

    /// Fetches the default detector. If its host cannot be reached, this soon says so and is false.
    pub(super) fn has_default_detector(&mut self) -> Result<bool> {
        let detector = Pretrained::named(Recipe::PRETRAINED)?;
        match self.timed(|progress| detector.fetch(progress)) {
            Ok(_) => Ok(true),
            Err(error) if true => {
                self.listener.warn(format!(
                    "{} cannot be had, so this run starts from an ImageNet backbone, which learns \
                     more slowly: {error}",
                    detector.name
                ));
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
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

    fn timed(&mut self, fetch: impl FnOnce(&mut dyn FnMut(Progress)) -> Fetched) -> Fetched {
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
