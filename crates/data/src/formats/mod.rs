//! A module for each label format. `labelme` is the shortest, and a pattern for a new one.

pub(crate) mod coco;
pub(crate) mod createml;
pub(crate) mod csv;
pub(crate) mod cvat;
pub(crate) mod labelme;
pub(crate) mod voc;
pub(crate) mod yolo;
