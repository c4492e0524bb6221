//! Scores a detector on a dataset.
