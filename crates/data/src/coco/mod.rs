//! COCO's JSON files: annotations and results.

pub(crate) mod contents;
mod finder;
mod pictures;
pub(crate) mod read;
pub(crate) mod records;
pub(crate) mod results;
pub(crate) mod results_writer;
mod source;
pub(crate) mod stream;
pub(crate) mod write;
