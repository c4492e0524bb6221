//! COCO: a JSON file for each split.

pub(crate) mod contents;
mod object;
pub(crate) mod read;
pub(crate) mod records;
mod segmentation;
