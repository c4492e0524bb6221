//! From a raw output to scored boxes.

use gridsight_geometry::{Detection, ImageSize};
use ndarray::{ArrayView3, Axis};

use crate::coding::{logit, sigmoid};
use crate::{ClassActivation, Error, Field, Head, Layout, Predictions, Slot};

/// Appends a detection for each box and class of `raw` whose score, objectness × class
/// probability, is strictly above `min_score`. At 0 or below, every box is listed under every
/// class.
///
/// `raw` is `[channels, rows, cols]` with any strides. Boxes are in input pixels and unclipped,
/// in `[anchor, row, col, class]` order. A box or score that is not finite is left out.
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
    match &head.layout {
        Layout::Anchored { anchors } => {
            let floor = match head.class_activation {
                ClassActivation::Sigmoid | ClassActivation::Softmax => logit_floor(min_score),
                // Such a class output may exceed 1, and lift a faint box over the threshold.
                ClassActivation::Identity => f32::NEG_INFINITY,
            };
            for anchor in 0..anchors.len() {
                let first = Slot { anchor, row: 0, col: 0 };
                let plane = raw.index_axis(Axis(0), head.position(first, Field::Objectness)[0]);
                for (row, logits) in plane.outer_iter().enumerate() {
                    for col in (0..logits.len()).filter(|&col| logits[col] >= floor) {
                        decoder.add(Slot { anchor, row, col }, sigmoid(logits[col]));
                    }
                }
            }
        }
        Layout::Cellwise { boxes, .. } => {
            for slot in predictions.grid().slots(*boxes) {
                decoder.add(slot, predictions.get(slot, Field::Objectness));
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

struct Decoder<'a> {
    head: &'a Head,
    predictions: Predictions<'a>,
    min_score: f32,
    detections: &'a mut Vec<Detection>,
}

impl Decoder<'_> {
    /// Lists one slot under each class that scores high enough.
    fn add(&mut self, slot: Slot, objectness: f32) {
        let Self { head, predictions, min_score, .. } = *self;
        let rect = predictions.rect(slot);
        if !<[f32; 4]>::from(rect).iter().all(|edge| edge.is_finite()) {
            return;
        }
        let outputs = (0..head.classes).map(|id| (id, predictions.get(slot, Field::Class(id))));
        let mut offer = |class_id: usize, probability: f32| {
            let score = objectness * probability;
            if score > min_score && score.is_finite() {
                self.detections.push(Detection { class_id, score, rect });
            }
        };
        match head.class_activation {
            ClassActivation::Sigmoid => {
                let floor = logit_floor(min_score / objectness);
                let likely = outputs.filter(|&(_, output)| output >= floor);
                likely.for_each(|(id, output)| offer(id, sigmoid(output)));
            }
            ClassActivation::Softmax => {
                let top = outputs.clone().fold(f32::MIN, |top, (_, output)| top.max(output));
                let powers = outputs.map(|(id, output)| (id, (output - top).exp()));
                let total: f32 = powers.clone().map(|(_, power)| power).sum();
                powers.for_each(|(id, power)| offer(id, power / total));
            }
            ClassActivation::Identity => outputs.for_each(|(id, output)| offer(id, output)),
        }
    }
}
