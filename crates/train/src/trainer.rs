//! The entry to training.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use gridsight_detect::Precision;
use gridsight_loader::{Loader, Source};
use gridsight_recipe::Recipe;
use gridsight_torch::tch::Device;
use gridsight_torch::{Group, Learner};

use crate::checkpoint::earlier_run;
use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::event::{Event, Listener, Summary};
use crate::feed::Feed;
use crate::folder::{Folder, RECIPE};
use crate::page::Page;
use crate::run::Run;
use crate::setup::{Job, Setup, learner_settings};
use crate::validation::Validator;
use crate::writer::Writer;

/// Trains a detector, and leaves in its folder `best.safetensors`, `last.safetensors`,
/// `checkpoint.safetensors`, `recipe.toml`, `metrics.csv` and `report.html`.
#[non_exhaustive]
pub struct Trainer {
    /// How to train.
    pub recipe: Recipe,
    /// The folder to write to. An earlier run there is an error, unless `resume` is set.
    pub out: PathBuf,
    /// Whether to carry on from the folder's checkpoint, or start anew if it has none yet. The
    /// data and the recipe must be as they were: see [`Self::saved_recipe`].
    pub resume: bool,
    /// Where the network runs.
    pub device: Device,
    /// The type of its activations. Master weights and the loss are always f32. For a resumed
    /// run, `Auto` is the one that it had.
    pub precision: Precision,
    /// The processes that train together. Only rank 0 writes.
    pub group: Group,
    /// The most bytes of decoded pictures that this process keeps.
    pub cache_bytes: usize,
    /// Threads that build batches, which does not change them; 0 for one on each core.
    pub loader_threads: usize,
    /// When the recipe's `seconds` started to count. Time spent downloading does not.
    pub started: Instant,
}

impl Trainer {
    /// A new run in one process, on a GPU if there is one, with 2 GiB of cache.
    pub fn new(recipe: Recipe, out: impl Into<PathBuf>) -> Self {
        Self {
            recipe,
            out: out.into(),
            resume: false,
            device: Device::cuda_if_available(),
            precision: Precision::Auto,
            group: Group::alone(),
            cache_bytes: 2 << 30,
            loader_threads: 0,
            started: Instant::now(),
        }
    }

    /// The recipe that the run in `folder` follows; `None` if there is no run there.
    pub fn saved_recipe(folder: &Path) -> Result<Option<Recipe>> {
        let path = folder.join(RECIPE);
        if !path.exists() {
            return Ok(None);
        }
        // The run warns of any setting that no longer exists, when it reads its checkpoint.
        let (recipe, _) = Recipe::default().with_file(&path)?;
        Ok(Some(recipe))
    }

    /// Learns from `train`, and keeps the model that scores best on `validation`.
    ///
    /// `listener` hears of progress. If it answers [`Event::Step`] or [`Event::Validating`] with
    /// `Break`, the run saves a checkpoint and returns.
    ///
    /// Without a time limit, a stopped or killed run that is resumed on the same CPU ends
    /// with the same bits as an unbroken one.
    pub fn run(
        &self,
        train: Arc<dyn Source>,
        validation: Arc<dyn Source>,
        mut listener: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Result<Summary> {
        let mut listener = Listener(&mut listener);
        self.recipe.validate()?;
        if train.classes() != validation.classes() {
            return Err(Error::DifferentClasses);
        }
        let folder = (self.group.rank() == 0).then(|| Folder::claim(&self.out)).transpose()?;
        // Without a resume, only the rank that writes has anything to find in the folder.
        let saved = if self.resume || folder.is_some() {
            earlier_run(&self.out, self.resume, &mut listener)?
        } else {
            None
        };
        if self.resume && saved.is_none() {
            listener.note("there is nothing to resume yet, so the run starts from its beginning");
        }
        let job = self.job(&*train, &*validation);
        let setup = match saved {
            Some(saved) => job.resume(saved, &mut listener)?,
            None => job.start(&mut listener)?,
        };
        listener.note(setup.describe(self.group.ranks()));
        let facts = setup.fingerprint.with_recipe(&setup.plan.recipe);
        self.expect_same_on_all_ranks([facts.digest().into(), setup.position.batches as f64])?;

        let batch = setup.plan.batch;
        let input = setup.model.input();
        self.prepare(setup, folder, train, validation, listener)
            .and_then(Run::run)
            .map_err(|error| error.explained(batch, input))
    }

    fn job<'a>(&'a self, train: &'a dyn Source, validation: &'a dyn Source) -> Job<'a> {
        let Self { ref recipe, device, precision, .. } = *self;
        Job { recipe, train, validation, device, precision, group: &self.group }
    }

    /// Builds the parts of the training loop.
    fn prepare<'a>(
        &'a self,
        setup: Setup,
        folder: Option<Folder>,
        train: Arc<dyn Source>,
        validation: Arc<dyn Source>,
        listener: Listener<'a>,
    ) -> Result<Run<'a>> {
        let job = self.job(&*train, &*validation);
        let mut learner =
            Learner::new(&setup.model, &learner_settings(&setup.plan, setup.compute, &job))?;
        if let Some(state) = &setup.state {
            learner.restore(state)?;
        }
        let Setup { plan, model, precision, position, .. } = setup;
        let input = model.input();

        let validation_bytes = (validation.len() * input.pixels() * 3).min(self.cache_bytes / 4);
        let settings = gridsight_loader::Settings {
            input,
            resize: model.spec().resize,
            batch: plan.batch,
            seed: plan.recipe.seed.into(),
            cache_bytes: self.cache_bytes - validation_bytes,
            rank: self.group.rank(),
            ranks: self.group.ranks(),
            threads: self.loader_threads,
        };
        let loader = Loader::new(train.clone(), settings)?;

        let loss_terms: Vec<_> = learner.term_names().iter().map(ToString::to_string).collect();
        let compute = setup.compute.to_string();
        let writer = folder.map(|folder| Writer {
            folder,
            page: Page::new(&self.out, &plan.recipe, compute, &loss_terms, &*validation),
            recipe: plan.recipe.clone(),
            precision,
            fingerprint: setup.fingerprint,
            loss_terms,
            origin: job.origin(&plan, &model),
            unsaved_best: None,
        });
        let started = self.started + setup.downloading;
        Ok(Run {
            clock: Clock::new(&plan, loader.steps_per_epoch(), started, position.seconds),
            plan,
            input,
            out: &self.out,
            beginning: setup.beginning,
            feed: Feed::new(loader, train.len()),
            train,
            learner,
            validator: Validator::new(
                validation,
                self.device,
                precision,
                &self.group,
                validation_bytes,
            ),
            group: &self.group,
            writer,
            position,
            listener,
            wants_stop: false,
            pending: Vec::new(),
        })
    }

    fn expect_same_on_all_ranks(&self, own: [f64; 2]) -> Result<()> {
        let mut first = if self.group.rank() == 0 { own } else { [0.0; 2] };
        self.group.sum_numbers(&mut first)?;
        let mut differing = [f64::from(first != own)];
        self.group.sum_numbers(&mut differing)?;
        if differing[0] > 0.0 { Err(Error::RanksDiffer) } else { Ok(()) }
    }
}
