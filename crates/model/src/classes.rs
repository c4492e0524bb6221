//! Class names for a network whose own file has none.

use std::path::Path;

use crate::{Error, limits};

/// COCO's 80 classes, in the order that detectors number them.
#[rustfmt::skip]
pub const COCO_CLASSES: [&str; 80] = [
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange",
    "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant",
    "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone",
    "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush",
];

/// The names `0`, `1`, `2` and so on.
pub fn numbered_classes(count: usize) -> Vec<String> {
    (0..count).map(|id| id.to_string()).collect()
}

/// Reads a text file of exactly `count` names, one to a line. Blank lines are passed over.
pub fn read_class_names(path: &Path, count: usize) -> Result<Vec<String>, Error> {
    let text = gridsight_files::read_text(path, limits::TEXT_BYTES)?;
    let lines = text.split(['\r', '\n']).map(str::trim);
    let names: Vec<String> = lines.filter(|name| !name.is_empty()).map(String::from).collect();
    if names.len() != count {
        return Err(Error::ClassCount { expected: count, found: names.len() }.in_file(path));
    }
    Ok(names)
}
