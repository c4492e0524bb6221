//! Working out, mostly from names, which files make up a dataset.

pub(crate) mod discover;
pub(crate) mod folder;
pub(crate) mod locate;
pub(crate) mod member;
pub(crate) mod namesakes;
pub(crate) mod pairing;
pub(crate) mod tree;
pub(crate) mod words;
