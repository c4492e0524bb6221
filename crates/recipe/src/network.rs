//! Choosing a network's input size and anchors.

use gridsight_encoding::{AnchorFit, fit_anchors};
use gridsight_geometry::{ImageSize, ResizeMode};
use gridsight_loader::Source;
use gridsight_model::{Architecture, Spec};

use crate::context::{Context, FirstWeights};
use crate::error::Error;
use crate::recipe::Recipe;
use crate::survey::{USUAL_SIDE, box_shapes, input_for, input_for_boxes};

/// Under a time limit, the input shrinks until there is time for this many epochs.
const ENOUGH_EPOCHS: f64 = 40.0;
/// The longer side that it shrinks no further than.
const MIN_SIDE: u32 = 320;

/// The network that a run trains.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Network {
    /// With the data's classes, and the chosen input size and anchors.
    pub spec: Spec,
    /// The anchors that were fitted to the data; `None` if the architecture kept its own.
    pub fitted: Option<AnchorFit>,
}

impl Recipe {
    /// `architecture` as this recipe trains it. Unless the recipe says otherwise, a trained
    /// detector keeps its anchors, and one that knows the task its input size too. Any other gets
    /// those that suit the data.
    pub fn choose_network(
        &self,
        architecture: &Architecture,
        context: &Context<'_>,
    ) -> Result<Network, Error> {
        let usual = architecture.usual_spec();
        let is_trained = matches!(context.first_weights, FirstWeights::Detector { .. });
        let input = if context.first_weights.know_the_task() || architecture.has_fixed_input() {
            self.size.unwrap_or(architecture.input())
        } else {
            self.choose_input(architecture.stride(), usual.resize, context)
        };
        let anchor_count = match self.fit_anchors {
            Some(true) => usual.anchor_count(),
            None if !is_trained => architecture.anchor_count(),
            None | Some(false) => 0,
        };
        let fit = self.choose_anchors(anchor_count, input, usual.resize, context.train)?;
        let spec = architecture.spec(context.train.classes().into(), input, Some(&fit.anchors))?;
        Ok(Network { spec, fitted: (anchor_count > 0).then_some(fit) })
    }

    /// The recipe's `size`, or else one that suits the pictures, their boxes and what a time
    /// limit allows at the measured speed, in multiples of `stride`.
    pub fn choose_input(
        &self,
        stride: u32,
        resize: ResizeMode,
        context: &Context<'_>,
    ) -> ImageSize {
        if let Some(size) = self.size {
            return size;
        }
        // In a short run, more steps are worth more than more pixels.
        let usual = input_for(context.train, USUAL_SIDE, 1);
        let least_side = context.pictures_in(self.seconds, usual).map_or(USUAL_SIDE, |pictures| {
            let epochs = pictures / context.train.len() as f64;
            let side = f64::from(USUAL_SIDE) * (epochs / ENOUGH_EPOCHS).sqrt();
            (side as u32).clamp(MIN_SIDE, USUAL_SIDE)
        });
        input_for_boxes(context.train, stride, resize, least_side)
    }

    /// Fits `count` anchors to the boxes of `train`, in the pixels of `input`. It is an error if
    /// there is no usable box.
    pub fn choose_anchors(
        &self,
        count: usize,
        input: ImageSize,
        resize: ResizeMode,
        train: &dyn Source,
    ) -> Result<AnchorFit, Error> {
        let shapes = box_shapes(train, input, resize);
        if shapes.is_empty() {
            return Err(Error::NoBoxes);
        }
        Ok(fit_anchors(&shapes, count, self.seed.into()))
    }
}
