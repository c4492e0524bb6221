//! From a raw output to scored boxes.

use gridsight_geometry::{Detection, ImageSize};
use ndarray::{ArrayView1, ArrayView3, Axis, s};

use crate::coding::{logit, sigmoid};
use crate::{ClassActivation, Error, Field, Head, Layout, Predictions, Slot};

/// Appends a detection for each box and class of `raw` whose score, objectness × class
/// probability, is strictly above `min_score`. At 0 or below, every box is listed under every
/// class. A head without objectness scores by class probability alone.
///
/// `raw` is `[channels, rows, cols]` with any strides. Boxes are in input pixels and unclipped,
/// in `[anchor, row, col, class]` order.
///
/// A NaN or infinity among the numbers that decide the result is [`Error::NotFinite`], since it
/// would otherwise pass for a picture with no objects.
pub fn decode(
    head: &Head,
    input: ImageSize,
    raw: ArrayView3<'_, f32>,
    min_score: f32,
    detections: &mut Vec<Detection>,
) -> Result<(), Error> {
    let predictions = Predictions::new(head, input, raw)?;
    let min_score = if min_score > 0.0 { min_score } else { f32::NEG_INFINITY };
    let mut decoder = Decoder { head, predictions, min_score, detections };
    let floor = match head.class_activation {
        ClassActivation::Sigmoid | ClassActivation::Softmax => logit_floor(min_score),
        // Such a class output may exceed 1, and lift a faint box over the threshold.
        ClassActivation::Identity => f32::NEG_INFINITY,
    };
    match head.layout {
        Layout::Anchored { .. } | Layout::AnchorFree { objectness: true, .. } => {
            for anchor in 0..head.boxes_per_cell() {
                let first = Slot { anchor, row: 0, col: 0 };
                let plane = raw.index_axis(Axis(0), head.position(first, Field::Objectness)[0]);
                for (row, logits) in plane.outer_iter().enumerate() {
                    for col in (0..logits.len()).filter(|&col| may_pass(logits[col], floor)) {
                        decoder.add(Slot { anchor, row, col })?;
                    }
                }
            }
        }
        Layout::AnchorFree { objectness: false, .. } => {
            let is_sigmoid = head.class_activation == ClassActivation::Sigmoid;
            let classes = raw.slice(s![head.coding.outputs().., .., ..]);
            for (slot, logits) in predictions.grid().slots(1).zip(classes.lanes(Axis(0))) {
                if !is_sigmoid || any_may_pass(logits, floor) {
                    decoder.add(slot)?;
                }
            }
        }
        Layout::Cellwise { boxes, .. } => {
            for slot in predictions.grid().slots(boxes) {
                decoder.add(slot)?;
            }
        }
    }
    Ok(())
}

/// A logit below which the sigmoid is surely under `probability`, rounding included. Comparing
/// with it spares nearly every exponential.
fn logit_floor(probability: f32) -> f32 {
    if probability > f32::MIN_POSITIVE { logit(probability * 0.999) } else { f32::NEG_INFINITY }
}

/// Whether `logit` needs a closer look, as one that is not finite does too.
#[inline]
fn may_pass(logit: f32, floor: f32) -> bool {
    !((logit < floor) & (logit >= f32::MIN))
}

fn any_may_pass(logits: ArrayView1<'_, f32>, floor: f32) -> bool {
    // No early exit, so that the loop runs on vectors.
    logits.fold(false, |any, &logit| any | may_pass(logit, floor))
}

struct Decoder<'a> {
    head: &'a Head,
    predictions: Predictions<'a>,
    min_score: f32,
    detections: &'a mut Vec<Detection>,
}

impl Decoder<'_> {
    /// Lists one slot under each class that scores high enough.
    fn add(&mut self, slot: Slot) -> Result<(), Error> {
        let Self { head, predictions, min_score, .. } = *self;
        let objectness = predictions.objectness(slot);
        let rect = predictions.rect(slot);
        let outputs = predictions.class_outputs(slot);
        let is_finite = objectness.is_finite()
            && <[f32; 4]>::from(rect).iter().all(|edge| edge.is_finite())
            && outputs.fold(true, |all, output| all & output.is_finite());
        if !is_finite {
            return Err(Error::NotFinite);
        }
        let mut offer = |class_id: usize, probability: f32| {
            let score = objectness * probability;
            if score > min_score && score.is_finite() {
                self.detections.push(Detection { class_id, score, rect });
            }
        };
        match head.class_activation {
            ClassActivation::Sigmoid => {
                let floor = logit_floor(min_score / objectness);
                for (id, &output) in outputs.iter().enumerate() {
                    if output >= floor {
                        offer(id, sigmoid(output));
                    }
                }
            }
            ClassActivation::Softmax | ClassActivation::Identity => {
                for (id, probability) in predictions.class_probabilities(slot).enumerate() {
                    offer(id, probability);
                }
            }
        }
        Ok(())
    }
}
