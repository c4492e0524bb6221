//! What every reader is given.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// What a dataset is opened for, which decides what is done about its pictures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Pictures are required.
    Use,
    /// Every fault is listed, the lack of pictures included.
    Inspect,
    /// Pictures are read where they are present, so that the boxes follow them.
    Truth,
    /// Pictures are read only where the labels mean nothing without them.
    Labels,
}

impl Purpose {
    /// Whether pictures matter in themselves, so that a missing one is a fault.
    pub(crate) fn needs_pictures(self) -> bool {
        matches!(self, Self::Use | Self::Inspect)
    }
}

pub(crate) struct Request<'a> {
    /// The folder that the user said the pictures are in.
    pub(crate) images: Option<&'a Path>,
    /// The pictures in that folder, or else those around the labels.
    pub(crate) pictures: &'a [PathBuf],
    pub(crate) purpose: Purpose,
}

impl Request<'_> {
    /// The pictures among which to look for those of the labels in `root`.
    pub(crate) fn pictures_for(&self, root: &Path) -> Cow<'_, [PathBuf]> {
        let prefix = root.join("");
        let prefix = prefix.as_os_str().as_encoded_bytes();
        let is_inside = |it: &&PathBuf| it.as_os_str().as_encoded_bytes().starts_with(prefix);
        let inside = self.pictures.iter().filter(is_inside).count();
        if self.images.is_some() || inside == 0 || inside == self.pictures.len() {
            return self.pictures.into();
        }
        self.pictures.iter().filter(is_inside).cloned().collect()
    }

    /// The folders to which the paths of a dataset in `root` are relative.
    pub(crate) fn bases<'a>(&'a self, root: &'a Path) -> Vec<&'a Path> {
        self.images.into_iter().chain([root]).collect()
    }
}
