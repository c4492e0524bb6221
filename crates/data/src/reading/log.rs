//! What a reader has to tell, besides the samples.

use std::path::PathBuf;

use crate::Problem;
use crate::layout::tree::Tree;

#[derive(Debug, Default)]
pub(crate) struct Log {
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<String>,
    /// The label files, lists and descriptions that were read, and pictures that were left out
    /// with a problem. All else is reported as unused.
    pub(crate) files: Vec<PathBuf>,
    /// Files that a reader came across on its own, and did not read.
    pub(crate) seen: Tree,
    /// The pictures that are backgrounds only because they have no label file.
    pub(crate) unlabelled: Vec<PathBuf>,
}

impl Log {
    /// Adds `note`, unless it has been said.
    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
