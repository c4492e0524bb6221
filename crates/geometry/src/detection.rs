//! Boxes with a class: what is there, and what a detector found.

use serde::{Deserialize, Serialize};

use crate::Rect;

/// A labelled object.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Truth {
    /// Index into the list of class names.
    pub class_id: usize,
    /// Where the object is.
    #[serde(rename = "box")]
    pub rect: Rect,
}

/// An object that a detector found.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// Index into the model's list of class names.
    pub class_id: usize,
    /// Confidence from 0 to 1: the class probability, times objectness if the model has one.
    pub score: f32,
    /// Where the object is.
    #[serde(rename = "box")]
    pub rect: Rect,
}
