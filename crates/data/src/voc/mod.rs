//! PASCAL VOC's XML labels.

pub(crate) mod read;
pub(crate) mod write;
pub(crate) mod xml;
