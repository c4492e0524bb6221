//! The training step: forward, loss, backward, all-reduce, update and EMA.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use gridsight_geometry::{Rect, Truth};
use gridsight_model::{Model, Op};
use gridsight_recipe::{Freezing, LossSettings, OptimizerSettings};
use ndarray::{ArrayD, ArrayView4};
use tch::Tensor;

use crate::bridge::SeedGuard;
use crate::contention::Contention;
use crate::device::Compute;
use crate::error::{Error, Result};
use crate::group::Group;
use crate::loss::{Loss, Targets};
use crate::loss_scale::LossScale;
use crate::network::Network;
use crate::optimizer::Optimizer;
use crate::replay::{Inputs, Replay};
use crate::transfer::{array, copied, expect_shape, tensor};

/// All that a [`Learner`] needs besides its model.
#[derive(Debug, Clone, PartialEq)]
pub struct LearnerSettings {
    /// The device and precision.
    pub compute: Compute,
    /// Pictures in each call of [`Learner::forward_backward`].
    pub batch: usize,
    /// Whether cuDNN times its kernels first, which takes tens of seconds and pays in a long run.
    pub autotune: bool,
    /// What does not learn.
    pub freezing: Freezing,
    /// What is minimised.
    pub loss: LossSettings,
    /// See [`Loss::with_class_weights`].
    pub class_weights: Vec<f32>,
    /// How it is minimised.
    pub optimizer: OptimizerSettings,
    /// For each of the graph's nodes, a factor on the learning rate. Where there is none, it is 1.
    pub rate_factors: Vec<f64>,
}

/// A batch's loss terms, which the device may still be computing.
pub struct PendingLosses(Tensor);

impl PendingLosses {
    /// The weighted terms of each of `batches`, in the order of [`Learner::term_names`]. This
    /// waits for the device, so read many at a time.
    pub fn read_all<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Result<Vec<Vec<f32>>> {
        let tensors: Vec<_> = batches.into_iter().map(|losses| &losses.0).collect();
        if tensors.is_empty() {
            return Ok(Vec::new());
        }
        let table = array(&Tensor::f_stack(&tensors, 0)?)?;
        Ok(table.outer_iter().map(|terms| terms.iter().copied().collect()).collect())
    }
}

struct Batch {
    images: Tensor,
    targets: Targets,
}

impl Inputs for Batch {
    fn tensors(&self) -> Vec<&Tensor> {
        [self.images.tensors(), self.targets.tensors()].concat()
    }

    fn map(&self, change: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(Self { images: change(&self.images)?, targets: self.targets.map(change)? })
    }
}

/// A network with its loss, its optimizer and an exponential moving average (EMA) of its weights.
///
/// On a GPU no step waits for the device, and the forward pass, loss and backward pass run as one
/// CUDA graph. On a CPU the threads keep out of the way of other busy processes.
pub struct Learner {
    network: Network,
    loss: Loss,
    loss_scale: LossScale,
    optimizer: Optimizer,
    replay: Replay<Batch, 2>,
    contention: Contention,
    ema: Tensor,
    /// The sum of the gradients since the last update, and how many there are.
    gradient: Tensor,
    accumulated: usize,
    /// Batch norm's running statistics as the last update left them. `None` if they never move.
    last_statistics: Option<Tensor>,
    has_dropout: bool,
    dropout_seed: Option<u64>,
}

impl Learner {
    /// Starts from `model`'s weights.
    pub fn new(model: &Model, settings: &LearnerSettings) -> Result<Self> {
        let compute = settings.compute;
        let contention = Contention::new(compute.device);
        let _confined = contention.confine();
        let loss = Loss::new(model.graph().levels(model.input())?, settings.loss, compute.device)?
            .with_class_weights(settings.class_weights.clone());
        let network = Network::new(model, compute, settings.batch, settings.freezing)?;
        let last_statistics =
            if settings.freezing.statistics { None } else { Some(copied(&network.statistics()?)?) };
        let mut ops = model.graph().nodes().iter().map(|node| &node.op);
        Ok(Self {
            loss,
            loss_scale: LossScale::new(compute)?,
            optimizer: Optimizer::new(&network, settings.optimizer, &settings.rate_factors)?,
            replay: Replay::new(compute, settings.autotune),
            contention,
            ema: copied(network.values())?,
            gradient: Tensor::new(),
            accumulated: 0,
            last_statistics,
            has_dropout: ops.any(|op| matches!(op, Op::Dropout { .. })),
            dropout_seed: None,
            network,
        })
    }

    /// Makes the next batch's dropout masks depend on `key` alone. Otherwise they come from
    /// libtorch's own generator.
    pub fn seed(&mut self, key: impl Hash) {
        if self.has_dropout {
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            self.dropout_seed = Some(hasher.finish());
        }
    }

    /// The names of the loss's terms, in order.
    pub fn term_names(&self) -> &'static [&'static str] {
        self.loss.term_names()
    }

    /// How many [`PendingLosses`] to collect before reading them, so that a GPU seldom waits.
    pub fn losses_to_read_at_once(&self) -> usize {
        if self.ema.device().is_cuda() { 100 } else { 1 }
    }

    /// Adds one batch's gradient to those that the next [`Self::update`] follows.
    ///
    /// `images` are RGB bytes as `[batch, rows, cols, 3]`; the rest is as for [`Loss::targets`].
    pub fn forward_backward(
        &mut self,
        images: ArrayView4<'_, u8>,
        truths: &[Vec<Truth>],
        ignored: &[Vec<Rect>],
        images_seen: u64,
    ) -> Result<PendingLosses> {
        let _confined = self.contention.confine();
        let _seeded = match self.dropout_seed.take() {
            Some(seed) => Some(SeedGuard::set(self.ema.device(), seed)?),
            None => None,
        };
        let targets = self.loss.host_targets(truths, ignored, images_seen)?;
        let batch = Batch { images: tensor(images)?, targets };
        if self.accumulated == 1 {
            // The first gradient is still in the network's own memory, which is about to be reused.
            self.gradient = copied(&self.gradient)?;
        }
        let work = |batch: &Batch| {
            let outputs = self.network.forward(&batch.images)?;
            let terms = self.loss.terms(&outputs, &batch.targets)?.stacked()?;
            let scaled = terms.f_mul(&self.loss_scale.factor)?.f_sum(None)?;
            Ok([terms.f_detach()?, self.network.backward(&scaled)?.shallow_clone()])
        };
        // SAFETY: the network, the loss and the scale live as long as the replay, and their tensors
        // are only ever changed in place.
        let [terms, gradient] = unsafe { self.replay.run(&batch, work) }?;
        self.gradient = match self.accumulated {
            0 => gradient,
            _ => self.gradient.f_add_(&gradient)?,
        };
        self.accumulated += 1;
        Ok(PendingLosses(copied(&terms)?))
    }

    /// Follows the mean gradient of every rank's batches since the last update, at the learning
    /// rate `rate`, and averages batch norm's running statistics over the ranks. Afterwards every
    /// rank holds the same bits.
    ///
    /// If the gradient is not finite, the weights and the statistics stay as the last update left
    /// them. Either way the EMA then keeps the share `ema_decay` of itself, and takes the rest from
    /// the weights.
    pub fn update(&mut self, group: &Group, rate: f64, ema_decay: f64) -> Result<()> {
        let batches = std::mem::take(&mut self.accumulated) * group.ranks();
        if batches == 0 {
            return Ok(());
        }
        let _confined = self.contention.confine();
        let mut statistics = self.network.statistics()?;
        if self.last_statistics.is_some() && group.ranks() > 1 {
            group.sum_each(&[&self.gradient, &statistics])?;
            let _ = statistics.f_div_scalar_(group.ranks() as f64)?;
        } else {
            group.sum(&self.gradient)?;
        }
        let divisor = self.loss_scale.factor.f_mul_scalar(batches as f64)?;
        let skipped = self.optimizer.step(&mut self.network, &self.gradient, &divisor, rate)?;
        self.loss_scale.update(&skipped)?;
        if let Some(last) = &mut self.last_statistics {
            // The forward pass has already put whatever spoilt the step into the statistics.
            let is_sound = statistics.f_isfinite()?.f_logical_and(&skipped.f_eq(0)?)?;
            *last = statistics.f_where_self(&is_sound, last)?;
            statistics.f_copy_(last)?;
        }
        let _ = self.ema.f_lerp_(self.network.values(), 1.0 - ema_decay)?;
        Ok(())
    }

    /// The model with the EMA's weights. Fails if any is not finite.
    pub fn model(&self) -> Result<Model> {
        let _confined = self.contention.confine();
        self.network.to_model(&self.ema)
    }

    /// All that [`Self::restore`] needs to carry on exactly, taken between updates.
    pub fn state(&self) -> Result<BTreeMap<String, ArrayD<f32>>> {
        self.parts().into_iter().map(|(name, part)| Ok((name.into(), array(&part)?))).collect()
    }

    /// Returns to the [`Self::state`] of a learner with the same model and settings.
    pub fn restore(&mut self, state: &BTreeMap<String, ArrayD<f32>>) -> Result<()> {
        for (name, mut part) in self.parts() {
            let saved = state.get(name).ok_or(Error::MissingState(name))?;
            let saved = tensor(saved.view())?;
            expect_shape(name, &saved, &part.size())?;
            part.f_copy_(&saved)?;
        }
        if let Some(last) = &mut self.last_statistics {
            last.f_copy_(&self.network.statistics()?)?;
        }
        self.network.refresh()
    }

    /// Waits until the device has done all that it was given.
    pub fn synchronize(&self) -> Result<()> {
        // Reading a number back waits for the work before it. tch's own call panics on a failure.
        self.loss_scale.factor.f_double_value(&[0])?;
        Ok(())
    }

    /// The state's tensors, under the names that checkpoints know them by.
    fn parts(&self) -> Vec<(&'static str, Tensor)> {
        let mut parts = vec![
            ("values", self.network.values()),
            ("average", &self.ema),
            ("momentum", &self.optimizer.momentum),
            ("variance", &self.optimizer.variance),
            ("steps", &self.optimizer.steps),
            ("loss_scale", &self.loss_scale.factor),
        ];
        if let Some(steps) = &self.loss_scale.steps_since_overflow {
            parts.push(("steps_since_overflow", steps));
        }
        parts.retain(|(_, part)| part.numel() > 0);
        parts.into_iter().map(|(name, part)| (name, part.shallow_clone())).collect()
    }
}
