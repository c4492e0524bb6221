//! Labelled pictures, and the splits that they are in.

use std::path::{Path, PathBuf};

use gridsight_geometry::{Annotation, ImageSize, Truth};
use rayon::prelude::*;

use crate::ImageId;

/// The split of a picture that nothing assigns to one.
pub(crate) const UNDIVIDED: &str = "all";

/// A named part of a dataset.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Split {
    /// Such as `train`. `valid`, `validation` and `val2017` are all called `val`.
    pub name: String,
    /// In ascending order of id, which is how COCO's scores break ties. Ids are unique.
    pub samples: Vec<Sample>,
    /// Pictures that are missing or unreadable, with their labels, so that a score can count
    /// their objects as missed. A size that nothing gives is taken as 640x640.
    pub lost: Vec<Sample>,
}

/// A picture and its labels.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    /// The COCO file's id, else [`ImageId::from_path`].
    pub id: ImageId,
    /// The picture's file.
    pub path: PathBuf,
    /// The upright picture's size.
    pub size: ImageSize,
    /// In the order written, and never clipped: [`Annotation::truth`] gives the box to train on.
    /// Empty for a background picture.
    pub annotations: Vec<Annotation>,
}

impl Split {
    /// Replaces each class `c` by `class_ids[c]`.
    pub(crate) fn renumber_classes(&mut self, class_ids: &[usize]) {
        if class_ids.iter().copied().eq(0..class_ids.len()) {
            return;
        }
        let samples = self.samples.iter_mut().chain(&mut self.lost);
        for annotation in samples.flat_map(|sample| &mut sample.annotations) {
            annotation.class_id = class_ids[annotation.class_id];
        }
    }

    /// Sorts by id, after giving pictures that share one their paths below `root` as ids.
    pub(crate) fn put_in_order(&mut self, root: &Path) {
        let samples = &mut self.samples;
        if samples.is_sorted_by(|a, b| a.id < b.id) {
            return;
        }
        samples.par_sort_by(|a, b| a.id.cmp(&b.id));
        for namesakes in samples.chunk_by_mut(|a, b| a.id == b.id).filter(|run| run.len() > 1) {
            for sample in namesakes {
                let path = sample.path.strip_prefix(root).unwrap_or(&sample.path);
                sample.id = ImageId::Text(path.to_string_lossy().into());
            }
        }
        samples.par_sort_by(|a, b| a.id.cmp(&b.id));
    }
}

impl Sample {
    /// The boxes to train on: clipped, and without crowds or empty boxes.
    pub fn truths(&self) -> impl Iterator<Item = Truth> {
        self.annotations.iter().filter_map(|annotation| annotation.truth(self.size))
    }
}
