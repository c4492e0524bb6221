//! What a run begins with, new or resumed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use gridsight_detect::Precision;
use gridsight_evaluate::PictureRecord;
use gridsight_loader::Source;
use gridsight_model::Model;
use gridsight_recipe::{Context, FirstWeights, Plan, Recipe};
use gridsight_torch::tch::Device;
use gridsight_torch::{Compute, LearnerSettings};
use ndarray::ArrayD;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::fingerprint::Fingerprint;
use crate::folder::{BEST, CHECKPOINT, LAST, RECIPE, RESULTS, has_any};
use crate::position::Position;
use crate::start::{Knowledge, Start};

/// A run on a GPU repays cuDNN's autotuning if it has this many pictures and this many seconds.
const LONG_RUN_PICTURES: usize = 1_000_000;
const LONG_RUN_SECONDS: f64 = 600.0;

/// What the caller asks for.
pub(crate) struct Job<'a> {
    pub(crate) recipe: &'a Recipe,
    pub(crate) train: &'a dyn Source,
    pub(crate) validation: &'a dyn Source,
    pub(crate) device: Device,
    pub(crate) precision: Precision,
    pub(crate) ranks: usize,
}

/// What that comes to.
pub(crate) struct Setup {
    pub(crate) plan: Plan,
    pub(crate) model: Model,
    pub(crate) compute: Compute,
    /// The precision that the run was asked for, which validation uses.
    pub(crate) precision: Precision,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) position: Position,
    /// A resumed run's learner.
    pub(crate) state: Option<BTreeMap<String, ArrayD<f32>>>,
    pub(crate) beginning: Beginning,
    pub(crate) downloading: Duration,
}

/// Which model a run has to beat at first.
#[derive(Clone, Copy)]
pub(crate) enum Beginning {
    /// None, since its first model detects none of the classes.
    Untrained,
    /// Its first model.
    FineTuning,
    /// The best one in its folder.
    Resumed,
}

/// The checkpoint in `folder` to carry on from, or `None` if a new run may start there.
pub(crate) fn earlier_run(
    folder: &Path,
    resume: bool,
    listener: &mut Listener,
) -> Result<Option<Checkpoint>> {
    let path = folder.join(CHECKPOINT);
    if !path.exists() {
        if resume && has_any(folder, &[BEST, LAST]) {
            let reason = "it is missing, and starting anew would overwrite the models beside it";
            return Err(Error::BadCheckpoint { path, reason: reason.into() });
        }
        if !resume && (has_any(folder, &RESULTS) || has_any(folder, &[RECIPE])) {
            return Err(Error::EarlierRun(folder.into()));
        }
        return Ok(None);
    }
    if !resume && has_any(folder, &RESULTS) {
        return Err(Error::EarlierRun(folder.into()));
    }
    let (checkpoint, warning) = Checkpoint::open(&path)?;
    // A run that failed at its start has left nothing to lose.
    if checkpoint.position.batches == 0 && !has_any(folder, &RESULTS) {
        return Ok(None);
    }
    if !resume {
        return Err(Error::EarlierRun(folder.into()));
    }
    if let Some(warning) = warning {
        listener.warn(warning);
    }
    Ok(Some(checkpoint))
}

impl Job<'_> {
    pub(crate) fn start(&self, listener: &mut Listener) -> Result<Setup> {
        let compute = Compute::for_training(self.device, self.precision)?;
        let start = Start::open(self.recipe, self.train.classes(), listener)?;
        let mut context = self.context();
        context.first_weights = start.first_weights(self.train.classes());

        let network = self.recipe.choose_network(&start.architecture, &context)?;
        if let Some(fit) = &network.fitted {
            let count = fit.anchors.len();
            listener
                .note(format!("fitted {count} anchors, with a mean IoU of {:.2}", fit.mean_iou));
        }
        let (model, description) = start.model(&network, self.recipe.seed.into())?;
        listener.note(description);
        if let Knowledge::Detector { model, .. } = &start.knowledge
            && PictureRecord::of(model).is_some_and(|it| it.trained_on(files(self.validation)))
        {
            listener.warn(
                "the first model was trained on some of these validation pictures, so this run's \
                 scores are too high; a validation split of their own avoids that",
            );
        }

        let recipe = Recipe { fit_anchors: Some(network.fitted.is_some()), ..self.recipe.clone() };
        Ok(Setup {
            plan: Plan::new(&recipe, model.spec(), &context)?,
            model,
            compute,
            precision: self.precision,
            fingerprint: Fingerprint::new(compute.precision(), self.train, self.validation),
            position: Position::default(),
            state: None,
            beginning: match context.first_weights {
                FirstWeights::Detector { shares_classes: true, .. } => Beginning::FineTuning,
                _ => Beginning::Untrained,
            },
            downloading: start.downloading,
        })
    }

    /// Takes whatever the job leaves open from `saved`. Anything else must be as it was.
    pub(crate) fn resume(&self, saved: Checkpoint, listener: &mut Listener) -> Result<Setup> {
        let (requested, trained_in) = match self.precision {
            Precision::Auto => {
                let trained_in = saved.fingerprint.precision().and_then(|name| name.parse().ok());
                (saved.precision, trained_in.unwrap_or_default())
            }
            given => (given, given),
        };
        let compute = Compute::for_training(self.device, trained_in)?;
        let recipe = self.recipe.completed_by(&saved.recipe);
        let fingerprint = Fingerprint::new(compute.precision(), self.train, self.validation);
        let before = saved.fingerprint.with_recipe(&saved.recipe);
        let differences = fingerprint.with_recipe(&recipe).differences(&before);
        if !differences.is_empty() {
            return Err(Error::Mismatch(differences));
        }
        match saved.position.ending {
            Some(_) => listener.note("this run has already ended"),
            None => listener.note(format!("resuming in epoch {}", saved.position.epoch())),
        }
        Ok(Setup {
            plan: Plan::new(&recipe, saved.model.spec(), &self.context())?,
            model: saved.model,
            compute,
            precision: requested,
            fingerprint,
            position: saved.position,
            state: Some(saved.tensors),
            beginning: Beginning::Resumed,
            downloading: Duration::ZERO,
        })
    }

    /// What each saved model says of how it was trained.
    pub(crate) fn origin(&self, plan: &Plan) -> BTreeMap<String, String> {
        let pictures = PictureRecord::new(files(self.train), files(self.validation));
        pictures.origin_entries().into_iter().chain([plan.loss.origin_entry()]).collect()
    }

    fn context(&self) -> Context<'_> {
        let mut context = Context::new(self.train);
        context.validation_pictures = self.validation.len();
        context.on_gpu = self.device.is_cuda();
        context.ranks = self.ranks;
        context
    }
}

impl Setup {
    /// How each rank of `job` learns.
    pub(crate) fn learner_settings(&self, job: &Job<'_>) -> LearnerSettings {
        let plan = &self.plan;
        let pictures = plan.length.epochs().map(|epochs| epochs.saturating_mul(job.train.len()));
        let is_long = pictures.is_none_or(|pictures| pictures >= LONG_RUN_PICTURES)
            && plan.length.seconds().is_none_or(|seconds| seconds >= LONG_RUN_SECONDS);
        LearnerSettings {
            compute: self.compute,
            batch: plan.batch.div_ceil(job.ranks),
            autotune: is_long,
            freezing: plan.freezing,
            loss: plan.loss,
            class_weights: plan.class_weights.clone(),
            optimizer: plan.recipe.optimizer,
        }
    }

    /// A sentence for the user.
    pub(crate) fn describe(&self, ranks: usize) -> String {
        let Plan { length, batch, .. } = self.plan;
        let recipe = &self.plan.recipe;
        let network = match &recipe.weights {
            Some(weights) => format!("from {}", weights.display()),
            None => recipe.model.clone(),
        };
        let ranks = if ranks > 1 { format!(", over {ranks} ranks") } else { String::new() };
        format!(
            "training {network} at {} for {length}, in batches of {batch}, on {}{ranks}",
            self.model.input(),
            self.compute,
        )
    }
}

/// Each picture's name and stamp, which for a file are its path and length.
fn files(source: &dyn Source) -> impl Iterator<Item = (String, u64)> {
    (0..source.len()).map(|index| (source.name(index), source.stamp(index)))
}
