//! COCO's JSON files: annotations and results.

mod records;
pub(crate) mod results;
mod stream;
