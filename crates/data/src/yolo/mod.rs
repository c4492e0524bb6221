//! YOLO's text labels, and the files that list them.

pub(crate) mod rows;
