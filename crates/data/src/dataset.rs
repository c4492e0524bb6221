//! A dataset in memory, whatever format it came from.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::{Error, Format, Problem, Sample, Split};

/// Labelled pictures, in named splits.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    /// The folder that holds it.
    pub root: PathBuf,
    /// The format that it was read from; `None` if it was built in memory.
    pub format: Option<Format>,
    /// Class names, which each annotation's `class_id` indexes. Case matters.
    pub classes: Vec<String>,
    /// Each class's `category_id` in COCO files: the source's own, else the class's index.
    pub category_ids: Vec<i64>,
    /// The splits, none of them empty: `train`, `val`, `test`, then any others. A dataset that is
    /// not divided has one, called `all`.
    pub splits: Vec<Split>,
    /// What is wrong with its files.
    pub problems: Vec<Problem>,
    /// Choices made while reading it, as sentences for the user.
    pub notes: Vec<String>,
    /// Whether the samples' paths lead to pictures. Always true after [`Dataset::open`].
    pub has_pictures: bool,
    /// Lists such as VOC's `trainval`, which only repeat other splits.
    pub(crate) unions: Vec<Split>,
    /// For each split whose COCO file numbers the classes in its own way: id and class.
    pub(crate) split_categories: Vec<(String, Vec<(i64, usize)>)>,
    /// Its files that are not the pictures of samples.
    pub(crate) other_files: Vec<PathBuf>,
}

impl Dataset {
    /// A dataset of pictures that the caller has listed.
    pub fn new(classes: Vec<String>, splits: Vec<Split>) -> Self {
        let category_ids = (0..).take(classes.len()).collect();
        Self { classes, category_ids, splits, has_pictures: true, ..Self::default() }
    }

    /// Every sample of every split, with a picture that is in several splits given once.
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        let is_divided = self.splits.len() > 1;
        let mut first_split = HashMap::default();
        let splits = self.splits.iter().enumerate();
        let samples = splits.flat_map(|(at, split)| split.samples.iter().map(move |it| (at, it)));
        samples
            .filter(move |&(at, sample)| {
                !is_divided || *first_split.entry(sample.path.as_os_str()).or_insert(at) == at
            })
            .map(|(_, sample)| sample)
    }

    /// Every picture, label file, list and description of the dataset, whether it is used or not:
    /// the files that no output may replace. Some may come twice, or be missing.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let pictures = self.all_samples().map(|sample| &sample.path);
        self.other_files.iter().chain(pictures).map(PathBuf::as_path)
    }

    /// The samples of every split, lost or not.
    fn all_samples(&self) -> impl Iterator<Item = &Sample> {
        self.splits.iter().flat_map(|split| split.samples.iter().chain(&split.lost))
    }

    /// Puts the splits, and the samples in each, in the order that their fields promise.
    pub(crate) fn put_in_order(&mut self) {
        for split in self.splits.iter_mut().chain(&mut self.unions) {
            split.put_in_order(&self.root);
        }
        let usual = ["train", "val", "test"];
        let rank = |name: &str| usual.iter().position(|it| *it == name).unwrap_or(usual.len());
        self.splits.sort_by_key(|split| rank(&split.name));
    }

    /// Fails if a box's class is not among the classes, as can be in a dataset built by hand.
    pub(crate) fn require_known_classes(&self) -> Result<(), Error> {
        let classes = self.classes.len();
        for sample in self.all_samples() {
            if let Some(stray) = sample.annotations.iter().find(|it| it.class_id >= classes) {
                let message = format!("a box has class {}, of only {classes}", stray.class_id);
                return Err(Error::invalid(&sample.path, None, message));
            }
        }
        Ok(())
    }

    /// Fails if any label could not be read, naming the first.
    pub fn require_readable_labels(&self) -> Result<(), Error> {
        let mut errors = self.problems.iter().filter(|problem| problem.kind.is_error());
        match errors.next() {
            Some(first) => Err(Error::Labels { first: first.clone(), others: errors.count() }),
            None => Ok(()),
        }
    }
}
