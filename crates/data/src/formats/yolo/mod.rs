//! YOLO: a text file of rows for each picture, and the files that list them.

pub(crate) mod described;
mod gather;
mod inventory;
pub(crate) mod manifest;
mod names;
pub(crate) mod read;
pub(crate) mod rows;
mod samples;
pub(crate) mod shape;
