//! What a recipe's open choices depend on.

use gridsight_loader::Source;

use crate::loss::LossSettings;

/// The data, hardware and first weights of a run.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The training pictures. None is read.
    pub train: &'a dyn Source,
    /// How many pictures each validation scores.
    pub validation_pictures: usize,
    /// Whether the run is on a GPU.
    pub on_gpu: bool,
    /// How many processes share each batch.
    pub ranks: usize,
    /// What the network knows before the run.
    pub first_weights: FirstWeights,
}

/// What a network knows before a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FirstWeights {
    /// Nothing.
    Random,
    /// A classifier's features, such as ImageNet's. Its heads are untrained.
    Backbone,
    /// How to detect, at its own input size and with its own anchors.
    Detector {
        /// Whether any of its classes is one of the data's.
        shares_classes: bool,
        /// The loss that it was trained with, if that is known.
        loss: Option<LossSettings>,
    },
}

impl<'a> Context<'a> {
    /// One process on a CPU, from random weights and with no validation.
    pub fn new(train: &'a dyn Source) -> Self {
        let first_weights = FirstWeights::Random;
        Self { train, validation_pictures: 0, on_gpu: false, ranks: 1, first_weights }
    }

    /// Roughly how many pictures the default model trains on in `seconds`, at the usual input size
    /// on two cores or a GPU.
    pub(crate) fn pictures_in(&self, seconds: f64) -> f64 {
        seconds * if self.on_gpu { 1000.0 } else { 100.0 }
    }
}
