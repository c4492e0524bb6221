//! Any detector's boxes with their scores, to be scored against a dataset.

pub(crate) mod entries;
mod finder;
pub(crate) mod matching;
pub(crate) mod read;
mod shift;
pub(crate) mod writer;
