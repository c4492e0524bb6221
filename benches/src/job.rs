//! What a row of the table consists of.

use std::hint::black_box;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::inputs::Inputs;

type Prepare = dyn Fn(&Inputs) -> Result<Job>;

/// A named job, whose inputs are made only if it is run.
pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) prepare: Box<Prepare>,
}

impl Row {
    pub(crate) fn new(name: String, prepare: impl Fn(&Inputs) -> Result<Job> + 'static) -> Self {
        Self { name, prepare: Box::new(prepare) }
    }
}

pub(crate) struct Job {
    pub(crate) work: Work,
    pub(crate) comparison: Option<Comparison>,
}

/// gridsight's side of a job.
pub(crate) enum Work {
    /// A call in this process, timed by criterion.
    Function(Box<dyn FnMut() -> Result<()>>),
    /// A whole run of a program. The word `{out}` among its arguments becomes a new path.
    Command(Command),
    /// Runs a program that times itself, and gives the pictures a second that it reports.
    Rate(Box<dyn FnOnce() -> Result<f64>>),
}

/// The same job for the peers.
pub(crate) struct Comparison {
    /// The function in benches/peers that sets them up, as `module.function`.
    pub(crate) task: &'static str,
    pub(crate) arguments: Value,
    /// What gridsight computed.
    pub(crate) answer: Vec<f64>,
    /// How far a peer's answer may be off, as a share of the largest value in ours.
    pub(crate) tolerance: f64,
    /// Whether gridsight may compute in 16 bits here, so that peers which do so count too.
    pub(crate) reduced: bool,
}

impl Job {
    pub(crate) fn function<T>(mut call: impl FnMut() -> Result<T> + 'static) -> Self {
        Work::Function(Box::new(move || call().map(|made| drop(black_box(made))))).into()
    }

    pub(crate) fn against(
        self,
        task: &'static str,
        arguments: Value,
        answer: Vec<f64>,
        tolerance: f64,
    ) -> Self {
        Self {
            comparison: Some(Comparison { task, arguments, answer, tolerance, reduced: false }),
            ..self
        }
    }

    pub(crate) fn reduced(self, reduced: bool) -> Self {
        Self {
            comparison: self.comparison.map(|comparison| Comparison { reduced, ..comparison }),
            ..self
        }
    }
}

impl From<Work> for Job {
    fn from(work: Work) -> Self {
        Self { work, comparison: None }
    }
}

/// Every 97th value, which is what large answers are compared by.
pub(crate) fn spot_values<'a>(values: impl IntoIterator<Item = &'a f32>) -> Vec<f64> {
    values.into_iter().step_by(97).map(|&value| f64::from(value)).collect()
}
