//! What a run tells its caller.

use std::ops::ControlFlow;
use std::path::PathBuf;

use gridsight_metrics::CocoScores;
use serde::{Deserialize, Serialize};

/// Progress, as passed to the callback of [`Trainer::run`](crate::Trainer::run).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A choice that was made for the caller.
    Note(&'a str),
    /// Something was left out, such as a picture that cannot be read.
    Warning(&'a str),
    /// Pretrained weights are arriving.
    Download {
        /// Bytes so far.
        received: u64,
        /// Bytes in all, if the server says.
        total: Option<u64>,
    },
    /// The weights were updated. The answer can stop the run.
    Step {
        /// The epoch under way, counted from 1.
        epoch: usize,
        /// How much of the schedule is done, from 0 to 1.
        done: f64,
    },
    /// Validation is under way. The answer can stop the run.
    Validating {
        /// The pictures scored so far.
        scored: usize,
        /// The pictures to score.
        total: usize,
    },
    /// An epoch ended.
    Epoch(&'a Epoch),
}

/// The caller's callback.
pub(crate) struct Listener<'a>(pub(crate) &'a mut dyn FnMut(Event<'_>) -> ControlFlow<()>);

impl Listener<'_> {
    /// Passes on an event that cannot stop the run.
    pub(crate) fn tell(&mut self, event: Event<'_>) {
        let _ = (self.0)(event);
    }

    /// Passes `event` on, and returns whether the answer is to stop.
    pub(crate) fn asks_to_stop(&mut self, event: Event<'_>) -> bool {
        (self.0)(event).is_break()
    }

    pub(crate) fn note(&mut self, text: impl AsRef<str>) {
        self.tell(Event::Note(text.as_ref()));
    }

    pub(crate) fn warn(&mut self, text: impl AsRef<str>) {
        self.tell(Event::Warning(text.as_ref()));
    }
}

/// One epoch's results: a row of `metrics.csv`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// Counted from 1.
    pub number: usize,
    /// The run's time at its end.
    pub seconds: f64,
    /// The rate of its last update.
    pub learning_rate: f64,
    /// The mean of each term of the loss, in the order of the file's columns.
    pub losses: Vec<f64>,
    /// Training pictures a second, over all ranks, with loading but without validation.
    pub images_per_second: f64,
    /// The share of its training time spent waiting for batches.
    pub data_wait: f64,
    /// COCO's AP on the validation pictures, if this epoch was validated.
    pub ap: Option<f64>,
    /// Likewise at IoU 0.5.
    pub ap50: Option<f64>,
}

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// The schedule is done.
    Finished,
    /// Validation stopped improving for `schedule.patience` epochs.
    NoImprovement,
    /// A callback asked for it, on this rank or another. The run can be resumed.
    Stopped,
}

/// What a run came to.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Why it ended.
    pub ending: Ending,
    /// Every epoch, those before a resume included.
    pub epochs: Vec<Epoch>,
    /// The best model's epoch and validation scores; `None` if it stopped before any validation.
    /// Epoch 0 is the model that fine-tuning started from.
    pub best: Option<(usize, CocoScores)>,
    /// The best model's file, or without one the last model's.
    pub model: PathBuf,
    /// How many validation pictures each score is on: all, unless a time limit left no room.
    pub validated: usize,
    /// How many pictures this process could not read when it last tried them.
    pub unreadable: usize,
    /// Whether it started from an ImageNet backbone because the default detector could not be had.
    pub is_fallback: bool,
}
