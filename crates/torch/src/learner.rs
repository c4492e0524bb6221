//! The training step: forward, loss, backward, all-reduce, update and average.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use gridsight_geometry::{Rect, Truth};
use gridsight_model::{Model, Op};
use gridsight_recipe::{Freezing, LossSettings, OptimizerSettings};
use ndarray::{ArrayD, ArrayView4};
use tch::{Device, Kind, Tensor};

use crate::bridge::call;
use crate::device::Compute;
use crate::error::{Error, Result};
use crate::group::Group;
use crate::loss::{Loss, Targets};
use crate::network::Network;
use crate::optimizer::Optimizer;
use crate::replay::Replay;
use crate::transfer::{array, expect_shape, tensor};

/// f16's first loss scale, and the steps without overflow after which it doubles.
const F16_SCALE: f32 = 1024.0;
const F16_GROWTH_INTERVAL: i64 = 2000;

/// All that a [`Learner`] needs besides its model.
#[derive(Debug, Clone, PartialEq)]
pub struct LearnerSettings {
    /// The device and precision.
    pub compute: Compute,
    /// Pictures in each call of [`Learner::study`].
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
}

/// A batch's loss, which may still be on its way from the device.
pub struct Outcome(Tensor);

impl Outcome {
    /// The weighted terms in the order of [`Terms::NAMES`](crate::Terms::NAMES), for each of
    /// `outcomes`. This waits for the device, so read many at a time.
    pub fn read_all<'a>(outcomes: impl IntoIterator<Item = &'a Self>) -> Result<Vec<[f32; 4]>> {
        let tensors: Vec<_> = outcomes.into_iter().map(|outcome| &outcome.0).collect();
        if tensors.is_empty() {
            return Ok(Vec::new());
        }
        let numbers = array(&Tensor::f_cat(&tensors, 0)?)?.into_raw_vec_and_offset().0;
        Ok(numbers.as_chunks().0.to_vec())
    }
}

/// A network with its loss, its optimizer and a moving average of its weights.
///
/// On a GPU no step waits for the device, and the forward pass, loss and backward pass run as one
/// CUDA graph.
pub struct Learner {
    network: Network,
    loss: Loss,
    optimizer: Optimizer,
    replay: Replay,
    average: Tensor,
    /// The sum of the gradients since the last update, and how many there are.
    gradient: Tensor,
    studied: usize,
    /// Multiplies the loss, so that small f16 gradients do not vanish. Otherwise 1.
    scale: Tensor,
    steps_since_overflow: Option<Tensor>,
    has_dropout: bool,
}

impl Learner {
    /// Starts from `model`'s weights.
    pub fn new(model: &Model, settings: &LearnerSettings) -> Result<Self> {
        let Compute { device, kind } = settings.compute;
        let loss = Loss::new(model.graph().levels(model.input())?, settings.loss, device)?
            .with_class_weights(settings.class_weights.clone());
        let network = Network::new(model, settings.compute, settings.batch, settings.freezing)?;
        let scaled = kind == Kind::Half;
        Ok(Self {
            loss,
            optimizer: Optimizer::new(&network, settings.optimizer)?,
            replay: Replay::new(device, settings.autotune),
            average: network.values().copy(),
            gradient: Tensor::new(),
            studied: 0,
            scale: Tensor::f_from_slice(&[if scaled { F16_SCALE } else { 1.0 }])?
                .f_to_device(device)?,
            steps_since_overflow: scaled
                .then(|| Tensor::f_zeros([1], (Kind::Int, device)))
                .transpose()?,
            has_dropout: model
                .graph()
                .nodes()
                .iter()
                .any(|node| matches!(node.op, Op::Dropout { .. })),
            network,
        })
    }

    /// Makes dropout's next masks depend on `key` alone. It sets libtorch's global seed, and only
    /// if the model has dropout.
    pub fn seed(&self, key: impl Hash) {
        if self.has_dropout {
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            tch::manual_seed(hasher.finish() as i64);
        }
    }

    /// How many [`Outcome`]s to collect before reading them, so that a GPU is seldom waited for.
    pub fn outcomes_to_read_at_once(&self) -> usize {
        if self.average.device().is_cuda() { 100 } else { 1 }
    }

    /// Adds one batch's gradient to those that the next [`Self::update`] follows.
    ///
    /// `images` are RGB bytes as `[batch, rows, cols, 3]`; the rest is as for [`Loss::targets`].
    pub fn study(
        &mut self,
        images: ArrayView4<'_, u8>,
        truths: &[Vec<Truth>],
        ignored: &[Vec<Rect>],
        images_seen: u64,
    ) -> Result<Outcome> {
        let mut inputs = vec![tensor(images)?];
        inputs.extend(self.loss.host_targets(truths, ignored, images_seen)?.into_tensors());
        if self.studied == 1 {
            // The first gradient is still in the network's own memory, which is about to be reused.
            self.gradient = self.gradient.copy();
        }
        let results = self.replay.run(&inputs, |inputs| {
            let outputs = self.network.forward(&inputs[0])?;
            let terms =
                self.loss.terms(&outputs, &Targets::from_tensors(&inputs[1..]))?.stacked()?;
            let loss = terms.f_mul(&self.scale)?.f_sum(None)?;
            Ok(vec![terms.f_detach()?, self.network.backward(&loss)?.shallow_clone()])
        })?;
        self.gradient = match self.studied {
            0 => results[1].shallow_clone(),
            _ => self.gradient.f_add_(&results[1])?,
        };
        self.studied += 1;
        Ok(Outcome(results[0].copy()))
    }

    /// Follows the mean gradient of the batches that every rank has studied since the last update,
    /// at the learning rate `rate`. A gradient that is not finite changes nothing. The average then
    /// keeps the share `average_decay` of itself, and takes the rest from the new weights.
    pub fn update(&mut self, group: &Group, rate: f64, average_decay: f64) -> Result<()> {
        let batches = std::mem::take(&mut self.studied) * group.ranks();
        if batches == 0 {
            return Ok(());
        }
        group.sum(&self.gradient)?;
        let divisor = self.scale.f_mul_scalar(batches as f64)?;
        let skipped = self.optimizer.step(&mut self.network, &self.gradient, &divisor, rate)?;
        if let Some(steps) = &self.steps_since_overflow {
            let _ = call!(
                c"aten::_amp_update_scale_",
                &self.scale,
                steps,
                &skipped,
                2.0,
                0.5,
                F16_GROWTH_INTERVAL
            )?;
        }
        let _ = self.average.f_lerp_(self.network.values(), 1.0 - average_decay)?;
        Ok(())
    }

    /// Averages batch norm's running statistics over the ranks. They are all that differs between
    /// ranks, so afterwards every rank holds the same bits.
    pub fn share_statistics(&mut self, group: &Group) -> Result<()> {
        let [.., statistics] = self.network.sections();
        if group.ranks() > 1 && !statistics.is_empty() {
            for flat in [self.network.values(), &self.average] {
                let mut part = flat.f_slice(0, statistics.start, statistics.end, 1)?;
                group.sum(&part)?;
                let _ = part.f_div_scalar_(group.ranks() as f64)?;
            }
        }
        Ok(())
    }

    /// The model with the averaged weights. Fails if any is not finite.
    pub fn model(&self) -> Result<Model> {
        self.network.to_model(&self.average)
    }

    /// All that [`Self::restore`] needs to carry on exactly, taken between updates.
    pub fn state(&self) -> Result<BTreeMap<String, ArrayD<f32>>> {
        self.parts().map(|(name, part)| Ok((name.into(), array(&part)?))).collect()
    }

    /// Returns to the [`Self::state`] of a learner with the same model and settings.
    pub fn restore(&mut self, state: &BTreeMap<String, ArrayD<f32>>) -> Result<()> {
        for (name, mut part) in self.parts() {
            let saved = state.get(name).ok_or(Error::MissingState(name))?;
            let saved = tensor(saved.view())?;
            expect_shape(name, &saved, &part.size())?;
            part.f_copy_(&saved)?;
        }
        self.network.refresh()
    }

    /// Waits until the device has done all that it was given.
    pub fn synchronize(&self) {
        if let Device::Cuda(index) = self.average.device() {
            tch::Cuda::synchronize(index as i64);
        }
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, Tensor)> + use<> {
        let mut parts = vec![
            ("values", self.network.values()),
            ("average", &self.average),
            ("momentum", &self.optimizer.momentum),
            ("variance", &self.optimizer.variance),
            ("steps", &self.optimizer.steps),
            ("loss_scale", &self.scale),
        ];
        parts.extend(self.steps_since_overflow.iter().map(|steps| ("steps_since_overflow", steps)));
        parts.retain(|(_, part)| part.numel() > 0);
        let parts: Vec<_> =
            parts.into_iter().map(|(name, part)| (name, part.shallow_clone())).collect();
        parts.into_iter()
    }
}
