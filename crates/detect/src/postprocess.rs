//! From one picture's raw outputs to its boxes: decode, suppress, map back.

use gridsight_backend::BackendError;
use gridsight_encoding::decode;
use gridsight_geometry::{Placement, Suppression};
use gridsight_model::Spec;
use ndarray::ArrayView3;

use crate::detections::Detections;
use crate::error::Error;
use crate::settings::Settings;

pub(crate) fn postprocess(
    spec: &Spec,
    settings: &Settings,
    outputs: &[ArrayView3<'_, f32>],
    placement: &Placement,
) -> Result<Detections, Error> {
    let Settings { score, iou, max_detections, across_classes, .. } = *settings;
    let heads = spec.graph.outputs();
    if outputs.len() != heads.len() {
        return Err(unfit(format!("it gave {} outputs for {} heads", outputs.len(), heads.len())));
    }
    let mut detections = Vec::new();
    for (output, raw) in heads.iter().zip(outputs) {
        match decode(&output.head, spec.input, raw.view(), score, &mut detections) {
            Ok(()) => {}
            Err(gridsight_encoding::Error::NotFinite) => return Err(Error::NotFinite),
            Err(other) => return Err(unfit(other)),
        }
    }
    if let Some(classes) = &settings.classes {
        detections.retain(|detection| classes.contains(&detection.class_id));
    }
    // A threshold of 1 drops nothing, and so only sorts and caps.
    let threshold = if spec.graph.needs_nms() { iou } else { 1.0 };
    // Suppression sees whole boxes, as Darknet's does: clipping would raise their overlaps.
    Suppression { threshold, overlap: spec.overlap, across_classes, max_detections }
        .apply(&mut detections);
    detections.retain_mut(|detection| {
        detection.rect = placement.to_source(detection.rect).clip(placement.source);
        // A box in the padding shows nothing of the picture, but a score of 0 asks for all.
        !detection.rect.is_empty() || score == 0.0
    });
    Ok(Detections { size: placement.source, detections })
}

/// The error for outputs that do not fit the model.
fn unfit(cause: impl Into<BackendError>) -> Error {
    Error::Backend(cause.into().into())
}
