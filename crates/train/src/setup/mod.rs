//! What a run begins with, new or resumed.

mod measure;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use gridsight_detect::Precision;
use gridsight_evaluate::PictureRecord;
use gridsight_loader::Source;
use gridsight_model::{Model, lineage};
use gridsight_recipe::{Context, Plan, Recipe};
use gridsight_torch::tch::Device;
use gridsight_torch::{Compute, Group, LearnerSettings};
use ndarray::ArrayD;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::fingerprint::Fingerprint;
use crate::position::Position;
use crate::start::{Start, without_folders};

/// A run on a GPU repays cuDNN's autotuning if it has this many pictures and this many seconds.
const LONG_RUN_PICTURES: usize = 1_000_000;
const LONG_RUN_SECONDS: f64 = 600.0;
/// The key of a model's origin that holds the recipe that it was trained by, as TOML.
const RECIPE_KEY: &str = "training.recipe";

/// What the caller asks for.
pub(crate) struct Job<'a> {
    pub(crate) recipe: &'a Recipe,
    pub(crate) train: &'a dyn Source,
    pub(crate) validation: &'a dyn Source,
    pub(crate) device: Device,
    pub(crate) precision: Precision,
    pub(crate) group: &'a Group,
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

impl Job<'_> {
    pub(crate) fn start(&self, listener: &mut Listener) -> Result<Setup> {
        let classes = self.train.classes();
        let compute = Compute::for_training(self.device, self.precision)?;
        let mut start = Start::open(self.recipe, classes, listener)?;
        let mut context = self.context();
        context.first_weights = start.first_weights(classes);

        let mut network = self.recipe.choose_network(&start.architecture, &context)?;
        let input = network.spec.input;
        if let Some(model) = start.imported_detector() {
            *model = self.with_batch_norm(&model.with_input(input)?)?;
        }
        let mut model = start.model(&network, self.recipe.seed.into())?;
        if let Some(limit) = self.recipe.seconds {
            let plan = Plan::new(self.recipe, model.spec(), &context)?;
            context.pixels_per_second = Some(self.measure_speed(&model, &plan, compute, limit)?);
            network = self.recipe.choose_network(&start.architecture, &context)?;
            model = start.model(&network, self.recipe.seed.into())?;
        }

        if let Some(fit) = &network.fitted {
            let count = fit.anchors.len();
            listener
                .note(format!("fitted {count} anchors, with a mean IoU of {:.2}", fit.mean_iou));
        }
        listener.note(start.describe(classes));
        let record = start.detector().and_then(PictureRecord::of);
        if record.is_some_and(|record| record.trained_on(files(self.validation))) {
            listener.warn(
                "the first model was trained on some of these validation pictures, so this run's \
                 scores are too high; a validation split of their own avoids that",
            );
        }
        let knows_a_class =
            |model: &Model| model.spec().class_ids_of(classes).iter().any(Option::is_some);

        let recipe = Recipe {
            model: start.model_name.clone(),
            fit_anchors: Some(network.fitted.is_some()),
            ..self.recipe.clone()
        };
        let plan = Plan::new(&recipe, model.spec(), &context)?;
        if recipe.keep_sides.is_none() && plan.augmentation != recipe.augmentation {
            listener.note("a class's name has a side in it, so no picture is mirrored");
        }
        Ok(Setup {
            plan,
            model,
            compute,
            precision: self.precision,
            fingerprint: Fingerprint::new(compute.precision(), self.train, self.validation),
            position: Position { is_fallback: start.is_fallback, ..Position::default() },
            state: None,
            beginning: match start.detector().is_some_and(knows_a_class) {
                true => Beginning::FineTuning,
                false => Beginning::Untrained,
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

    /// What each model that the run saves says of its training. `first` is the run's first model.
    pub(crate) fn origin(&self, plan: &Plan, first: &Model) -> BTreeMap<String, String> {
        let recipe = Recipe {
            model: without_folders(&plan.recipe.model),
            weights: plan.recipe.weights.as_deref().and_then(Path::file_name).map(Into::into),
            ..plan.recipe.clone()
        };
        let mut origin = lineage::of(first.origin());
        origin
            .extend(PictureRecord::new(files(self.train), files(self.validation)).origin_entries());
        origin.extend([plan.loss.origin_entry(), (RECIPE_KEY.into(), recipe.to_toml())]);
        origin
    }

    fn context(&self) -> Context<'_> {
        let mut context = Context::new(self.train);
        context.validation_pictures = self.validation.len();
        context.on_gpu = self.device.is_cuda();
        context.ranks = self.group.ranks();
        context
    }
}

/// How each rank of `job` follows `plan`.
pub(crate) fn learner_settings(plan: &Plan, compute: Compute, job: &Job<'_>) -> LearnerSettings {
    let pictures = plan.length.epochs().map(|epochs| epochs.saturating_mul(job.train.len()));
    let is_long = pictures.is_none_or(|pictures| pictures >= LONG_RUN_PICTURES)
        && plan.length.seconds().is_none_or(|seconds| seconds >= LONG_RUN_SECONDS);
    LearnerSettings {
        compute,
        batch: plan.batch.div_ceil(job.group.ranks()),
        autotune: is_long,
        freezing: plan.freezing,
        loss: plan.loss,
        class_weights: plan.class_weights.clone(),
        optimizer: plan.recipe.optimizer,
        rate_factors: plan.rate_factors.clone(),
    }
}

impl Setup {
    /// A sentence for the user.
    pub(crate) fn describe(&self, ranks: usize) -> String {
        let Plan { length, batch, .. } = self.plan;
        let network = &self.plan.recipe.model;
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
