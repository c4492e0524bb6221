//! Working out, from names alone, which files make up a dataset.

pub(crate) mod words;
