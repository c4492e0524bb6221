//! What a recipe's open choices depend on.

use gridsight_geometry::ImageSize;
use gridsight_loader::Source;
use gridsight_model::Model;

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
    /// How many input pixels a second the network trains on here, if that has been measured.
    pub pixels_per_second: Option<f64>,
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
        /// Whether it was made for much the same classes, so that the run should keep what it
        /// knows. A COCO model that is to find two of its 80 classes was not.
        knows_the_task: bool,
        /// The loss that it was trained with, if that is known.
        loss: Option<LossSettings>,
    },
}

impl FirstWeights {
    /// Those of `model`, for data with these `classes`. It knows the task if more than a quarter
    /// of its own classes are among them.
    pub fn of_detector(model: &Model, classes: &[String]) -> Self {
        let kept = model.spec().class_ids_of(classes).into_iter().flatten().count();
        let knows_the_task = 4 * kept > model.classes().len();
        Self::Detector { knows_the_task, loss: LossSettings::recorded_in(model) }
    }

    pub(crate) fn know_the_task(self) -> bool {
        matches!(self, Self::Detector { knows_the_task: true, .. })
    }
}

impl<'a> Context<'a> {
    /// One process on a CPU of unknown speed, from random weights and with no validation.
    pub fn new(train: &'a dyn Source) -> Self {
        Self {
            train,
            validation_pictures: 0,
            on_gpu: false,
            ranks: 1,
            first_weights: FirstWeights::Random,
            pixels_per_second: None,
        }
    }

    /// How many pictures of the size `input` there is time for. `None` if either is unknown.
    pub(crate) fn pictures_in(&self, seconds: Option<f64>, input: ImageSize) -> Option<f64> {
        Some(seconds? * self.pixels_per_second? / input.pixels() as f64)
    }
}
