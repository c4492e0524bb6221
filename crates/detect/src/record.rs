//! The JSON that `gridsight detect --format jsonl` prints.

use gridsight_geometry::{ImageSize, Rect};
use serde::Serialize;

use crate::detections::Detections;

/// One picture's result with its names, to serialise as a line of JSON:
///
/// ```text
/// {"image":"a.jpg","width":64,"height":48,"detections":[{"class_id":0,"class":"cat","score":0.9,"box":[1.0,2.0,30.0,40.0]}]}
/// {"image":"b.jpg","error":"cannot decode b.jpg: it is cut off"}
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Record<'a> {
    image: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    frame: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<f64>,
    #[serde(flatten)]
    outcome: Outcome<'a>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
enum Outcome<'a> {
    Found { width: u32, height: u32, detections: Vec<NamedDetection<'a>> },
    Failed { error: &'a str },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct NamedDetection<'a> {
    class_id: usize,
    class: &'a str,
    score: f32,
    r#box: Rect,
}

impl<'a> Record<'a> {
    /// What was `found` in `image`. A class that `classes` does not name gets an empty name.
    pub fn new(image: &'a str, found: &Detections, classes: &'a [String]) -> Self {
        let ImageSize { width, height } = found.size;
        let named = found.iter().map(|detection| NamedDetection {
            class_id: detection.class_id,
            class: classes.get(detection.class_id).map_or("", String::as_str),
            score: detection.score,
            r#box: detection.rect,
        });
        let outcome = Outcome::Found { width, height, detections: named.collect() };
        Self { image, frame: None, time: None, outcome }
    }

    /// The record of an `image` that failed.
    pub fn failed(image: &'a str, error: &'a str) -> Self {
        Self { image, frame: None, time: None, outcome: Outcome::Failed { error } }
    }

    /// The same for a video's `frame`, counted from 0, at `time` seconds.
    pub fn at_frame(self, frame: u64, time: f64) -> Self {
        Self { frame: Some(frame), time: Some(time), ..self }
    }
}
