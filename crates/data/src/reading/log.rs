//! What a reader has to tell, besides the samples.

use std::path::PathBuf;

use crate::Problem;
use crate::layout::tree::Tree;
use crate::wording::count;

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
    /// A problem for each picture that either was turned, or has its width and height swapped.
    pub(crate) size_doubts: Vec<Problem>,
    /// Whether the boxes of some picture show that its width and height are swapped.
    pub(crate) has_swapped_size: bool,
}

impl Log {
    /// A tool that swaps one picture's width and height swaps them all. Without that evidence, a
    /// doubt is an error.
    pub(crate) fn settle_size_doubts(&mut self) {
        if !self.has_swapped_size {
            self.problems.append(&mut self.size_doubts);
        } else if !self.size_doubts.is_empty() {
            let pictures = count(self.size_doubts.len(), "more picture");
            self.note(format!(
                "these labels swap width and height, so the boxes of {pictures} are kept as written"
            ));
        }
    }

    /// Adds `note`, unless it has been said.
    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
