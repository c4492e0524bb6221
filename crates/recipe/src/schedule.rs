//! How the learning rate, the weights' average and the mosaics change over a run.

use std::f64::consts::PI;
use std::fmt;

use gridsight_loader::Augmentation;
use serde::{Deserialize, Serialize};

/// Mosaics only pay once the pictures are familiar, which takes this many epochs.
const QUIET_EPOCHS: usize = 25;
/// The most of a run that passes before they start.
const QUIET_SHARE: f64 = 0.25;

/// The course of a run, as a recipe asks for it. Shares are of the whole run, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The peak learning rate.
    pub learning_rate: Option<f64>,
    /// A factor on it for the backbone.
    pub backbone_rate: Option<f64>,
    /// A factor on it for the last layers, which give the predictions.
    pub head_rate: Option<f64>,
    /// The warm-up: the share in which the rate climbs from zero. It then falls along a cosine.
    pub warmup: f64,
    /// The last rate, as a share of the peak.
    pub final_rate: f64,
    /// The saved weights are an exponential moving average (EMA) over about this share of the
    /// updates so far.
    pub average: f64,
    /// The first epochs, which have no mosaic. `None` is 25, or a quarter of a shorter run.
    pub quiet_epochs: Option<usize>,
    /// The last share of the run, which has no mosaic either.
    pub quiet_ending: f64,
    /// Epochs between validations.
    pub validate_every: Option<usize>,
    /// Early stopping: the run ends after this many epochs without a better AP. 0 turns it off.
    pub patience: usize,
}

/// How long a run lasts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    /// This many epochs.
    Epochs(usize),
    /// This many seconds.
    Seconds(f64),
    /// Until these epochs or these seconds have passed.
    Either(usize, f64),
}

/// When the mosaics start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MosaicStart {
    /// After this many epochs.
    AfterEpochs(usize),
    /// After 25 epochs or a quarter of the run, whichever is sooner.
    Early,
}

/// A [`Schedule`] with nothing left open. Each `done` is the share of the run that has passed.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Schedule` describes the fields")]
pub struct Timetable {
    pub learning_rate: f64,
    pub backbone_rate: f64,
    pub head_rate: f64,
    pub warmup: f64,
    pub final_rate: f64,
    pub average: f64,
    pub mosaic_start: MosaicStart,
    pub quiet_ending: f64,
    pub validate_every: usize,
    pub patience: usize,
}

impl Timetable {
    /// The learning rate once `done` has passed.
    pub fn rate(&self, done: f64) -> f64 {
        if done < self.warmup {
            return self.learning_rate * (done / self.warmup);
        }
        let fallen = (done - self.warmup) / (1.0 - self.warmup).max(f64::EPSILON);
        let share = self.final_rate + (1.0 - self.final_rate) * (1.0 + (PI * fallen).cos()) / 2.0;
        self.learning_rate * share
    }

    /// The share of itself that the EMA keeps after `updates`. Its memory grows with the run, so
    /// one setting suits a minute and a week.
    pub fn ema_decay(&self, updates: usize) -> f64 {
        1.0 - 1.0 / (1.0 + self.average * updates as f64)
    }

    /// `full`, without its mosaics at the run's start and end. Epochs count from 0.
    pub fn augmentation(&self, full: Augmentation, epoch: usize, done: f64) -> Augmentation {
        let started = match self.mosaic_start {
            MosaicStart::AfterEpochs(epochs) => epoch >= epochs,
            MosaicStart::Early => epoch >= QUIET_EPOCHS || done >= QUIET_SHARE,
        };
        let ended = done >= 1.0 - self.quiet_ending;
        if started && !ended { full } else { Augmentation { mosaic: 0.0, ..full } }
    }
}

impl From<Timetable> for Schedule {
    fn from(timetable: Timetable) -> Self {
        Self {
            learning_rate: Some(timetable.learning_rate),
            backbone_rate: Some(timetable.backbone_rate),
            head_rate: Some(timetable.head_rate),
            warmup: timetable.warmup,
            final_rate: timetable.final_rate,
            average: timetable.average,
            quiet_epochs: match timetable.mosaic_start {
                MosaicStart::AfterEpochs(epochs) => Some(epochs),
                MosaicStart::Early => None,
            },
            quiet_ending: timetable.quiet_ending,
            validate_every: Some(timetable.validate_every),
            patience: timetable.patience,
        }
    }
}

impl Length {
    /// The limit on epochs, if there is one.
    pub fn epochs(self) -> Option<usize> {
        match self {
            Self::Epochs(epochs) | Self::Either(epochs, _) => Some(epochs),
            Self::Seconds(_) => None,
        }
    }

    /// The limit on time, if there is one.
    pub fn seconds(self) -> Option<f64> {
        match self {
            Self::Seconds(seconds) | Self::Either(_, seconds) => Some(seconds),
            Self::Epochs(_) => None,
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Epochs(1) => write!(f, "1 epoch"),
            Self::Epochs(epochs) => write!(f, "{epochs} epochs"),
            Self::Seconds(seconds) => write!(f, "{seconds} s"),
            Self::Either(epochs, seconds) => write!(f, "{} or {seconds} s", Self::Epochs(epochs)),
        }
    }
}
