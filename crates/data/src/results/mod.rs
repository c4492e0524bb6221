//! Any detector's boxes with their scores, to be scored against a dataset.

pub(crate) mod entries;
mod finder;
pub(crate) mod ids;
mod matching;
pub(crate) mod read;
mod shift;
pub(crate) mod writer;
