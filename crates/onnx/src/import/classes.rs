//! Naming an imported model's classes.

use gridsight_model::{COCO_CLASSES, numbered_classes};

use crate::Error;
use crate::metadata::{find, python_names};
use crate::proto::Entry;

/// The names of `count` classes in a file that gridsight did not write. A guess is added to `notes`.
pub(super) fn names(
    metadata: &[Entry],
    count: usize,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Error> {
    if let Some(text) = find(metadata, "names") {
        let why = "the class names in its metadata cannot be read; give a file of them";
        return python_names(text).ok_or_else(|| Error::Unsupported(why.into()));
    }
    if count == COCO_CLASSES.len() {
        notes.push("the file does not name its 80 classes, so they are taken to be COCO's".into());
        return Ok(COCO_CLASSES.map(String::from).into());
    }
    notes.push("the file does not name its classes, so they are numbered".into());
    Ok(numbered_classes(count))
}
