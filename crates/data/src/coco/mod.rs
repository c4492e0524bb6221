//! COCO's JSON files: annotations and results.

mod pictures;
pub(crate) mod read;
pub(crate) mod records;
pub(crate) mod results;
pub(crate) mod results_writer;
pub(crate) mod stream;
pub(crate) mod write;
