//! Working out, mostly from names, which files make up a dataset. Nothing here parses labels.

pub(crate) mod claims;
pub(crate) mod locate;
pub(crate) mod member;
pub(crate) mod namesakes;
pub(crate) mod pairing;
pub(crate) mod picture_folder;
pub(crate) mod text_files;
pub(crate) mod tree;
pub(crate) mod words;
