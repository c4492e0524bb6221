//! YOLO's text labels, and the files that list them.

pub(crate) mod listed;
pub(crate) mod manifest;
pub(crate) mod names;
pub(crate) mod read;
pub(crate) mod rows;
pub(crate) mod write;
