//! Setting a run up, new or resumed.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use gridsight_detect::Precision;
use gridsight_loader::{Loader, Source};
use gridsight_torch::tch::Device;
use gridsight_torch::{Compute, Group, Learner};

use crate::checkpoint::{Checkpoint, Position};
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::fingerprint::Fingerprint;
use crate::folder::{BEST, CHECKPOINT, Folder, LAST, RECIPE};
use crate::page::Page;
use crate::plan::{Circumstances, Plan};
use crate::run::{Clock, Run, Writer};
use crate::start::Start;
use crate::validation::Validator;
use crate::{Event, Recipe, Summary};

/// Trains a detector, and leaves in its folder `best.safetensors`, `last.safetensors`,
/// `checkpoint.safetensors`, `recipe.toml`, `metrics.csv` and `report.html`.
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
    /// The type of its activations. Master weights and the loss are always f32.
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
        Ok(path.exists().then(|| Recipe::default().with_file(&path)).transpose()?)
    }

    /// Learns from `train`, and keeps the model that scores best on `validation`.
    ///
    /// `listener` hears of progress. If it answers an [`Event::Step`] with `Break`, the run saves a
    /// checkpoint and returns. Without a time limit, a stopped or killed run that is resumed on the
    /// same CPU ends with the same bits as an unbroken one.
    pub fn run(
        &self,
        train: Arc<dyn Source>,
        validation: Arc<dyn Source>,
        mut listener: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Result<Summary> {
        let listener: Listener<'_> = &mut listener;
        self.recipe.validate()?;
        if train.classes() != validation.classes() {
            return Err(Error::DifferentClasses);
        }
        let compute = Compute::for_training(self.device, self.precision)?;
        let circumstances = Circumstances {
            train: &*train,
            validation: &*validation,
            compute,
            ranks: self.group.ranks(),
        };
        let fingerprint =
            |recipe: &Recipe| Fingerprint::new(recipe, compute.precision(), &*train, &*validation);
        let mut started = self.started;
        let (recipe, fingerprint, model, state, position) = match self.checkpoint(listener)? {
            Some(saved) => {
                let recipe = self.recipe.completed_by(&saved.recipe);
                let fingerprint = fingerprint(&recipe);
                let differences = fingerprint.differences(&saved.fingerprint);
                if !differences.is_empty() {
                    return Err(Error::Mismatch(differences));
                }
                (recipe, fingerprint, saved.model, Some(saved.tensors), saved.position)
            }
            None => {
                let start = Start::open(&self.recipe, listener)?;
                started += start.downloading;
                let (recipe, model) = circumstances.choose(&self.recipe, start, listener)?;
                let fingerprint = fingerprint(&recipe);
                (recipe, fingerprint, model, None, Position::default())
            }
        };
        let plan = Plan::new(recipe, &model, &circumstances)?;
        let _ = listener(Event::Note(&plan.describe(&model)));
        let mut learner = Learner::new(&model, &plan.learner)?;
        if let Some(state) = state {
            learner.restore(&state)?;
        }
        self.expect_same_on_all_ranks([fingerprint.digest().into(), position.batches as f64])?;

        let validation_bytes =
            (validation.len() * model.input().pixels() * 3).min(self.cache_bytes / 4);
        let settings = gridsight_loader::Settings {
            input: model.input(),
            resize: model.spec().resize,
            batch: plan.batch,
            seed: plan.recipe.seed.into(),
            cache_bytes: self.cache_bytes - validation_bytes,
            rank: self.group.rank(),
            ranks: self.group.ranks(),
            threads: self.loader_threads,
        };
        let loader = Loader::new(train.clone(), settings)?;
        let mut writer = None;
        if self.group.rank() == 0 {
            let folder = Folder::claim(&self.out)?;
            gridsight_files::write(&folder.file(RECIPE), plan.recipe.to_toml())?;
            let page = Page::new(&self.out, &plan.recipe, compute.to_string(), &*validation);
            writer = Some(Writer { folder, page, fingerprint });
        }
        let run = Run {
            plan: &plan,
            input: model.input(),
            train,
            loader,
            learner,
            validator: Validator::new(validation, self.device, validation_bytes),
            group: &self.group,
            writer,
            clock: Clock::new(started, position.seconds),
            position,
            listener,
            unread: Vec::new(),
        };
        drop(model);
        let (ending, Position { epochs, best, .. }) = run.finish()?;
        let model = self.out.join(if best.is_some() { BEST } else { LAST });
        Ok(Summary { ending, epochs, best, model })
    }

    fn checkpoint(&self, listener: Listener<'_>) -> Result<Option<Checkpoint>> {
        let path = self.out.join(CHECKPOINT);
        if self.resume && path.exists() {
            let checkpoint = Checkpoint::open(&path)?;
            let note = match checkpoint.position.ending {
                Some(_) => "this run has already ended".into(),
                None => format!("resuming in epoch {}", checkpoint.position.epochs.len() + 1),
            };
            let _ = listener(Event::Note(&note));
            return Ok(Some(checkpoint));
        }
        if self.resume {
            if [BEST, LAST].iter().any(|model| self.out.join(model).exists()) {
                let reason =
                    "it is missing, and starting anew would overwrite the models beside it";
                return Err(Error::BadCheckpoint { path, reason: reason.into() });
            }
            let _ = listener(Event::Note(
                "there is no checkpoint yet, so the run starts from its beginning",
            ));
        } else if self.group.rank() == 0 {
            Folder::check_unused(&self.out)?;
        }
        Ok(None)
    }

    fn expect_same_on_all_ranks(&self, own: [f64; 2]) -> Result<()> {
        let mut first = if self.group.rank() == 0 { own } else { [0.0; 2] };
        self.group.sum_numbers(&mut first)?;
        let mut differing = [f64::from(first != own)];
        self.group.sum_numbers(&mut differing)?;
        if differing[0] > 0.0 { Err(Error::RanksDiffer) } else { Ok(()) }
    }
}
