//! A dataset in memory, whatever format it came from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use foldhash::HashMap;
use gridsight_geometry::{Annotation, ImageSize, Truth};
use rayon::prelude::*;

use crate::{Error, ImageId, Problem};

/// Labelled pictures, in named splits.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    /// The folder that holds it.
    pub root: PathBuf,
    /// The format that it was read from; `None` if it was built in memory.
    pub format: Option<Format>,
    /// Class names, which [`Annotation::class_id`] indexes. Case matters.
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

impl Dataset {
    /// A dataset of pictures that the caller has listed.
    pub fn new(classes: Vec<String>, splits: Vec<Split>) -> Self {
        let category_ids = (0..).take(classes.len()).collect();
        Self { classes, category_ids, splits, has_pictures: true, ..Self::default() }
    }

    /// Every sample of every split, with a picture that is in several splits given once.
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        let (mut first_split, divided) = (HashMap::default(), self.splits.len() > 1);
        let splits = self.splits.iter().enumerate();
        let samples = splits.flat_map(|(at, split)| split.samples.iter().map(move |it| (at, it)));
        samples.filter_map(move |(at, sample)| {
            let path = sample.path.as_os_str();
            (!divided || *first_split.entry(path).or_insert(at) == at).then_some(sample)
        })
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

/// A way of writing labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// PASCAL VOC: an XML file for each picture.
    Voc,
    /// COCO: a JSON file for each split.
    Coco,
    /// YOLO: a text file for each picture.
    Yolo,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Voc => "VOC",
            Self::Coco => "COCO",
            Self::Yolo => "YOLO",
        })
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Reads `voc`, `coco` or `yolo`, in any case.
    fn from_str(name: &str) -> Result<Self, Error> {
        let mut formats = [Self::Voc, Self::Coco, Self::Yolo].into_iter();
        formats.find(|it| it.to_string().eq_ignore_ascii_case(name)).ok_or(Error::UnknownFormat)
    }
}
