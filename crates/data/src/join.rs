//! Making one dataset to train on out of several, or out of other splits than `train`.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::classes::{is_numbered, match_by_name};
use crate::sample::UNDIVIDED;
use crate::wording::{count, some_of};
use crate::{Dataset, Error, Sample, Split};

impl Dataset {
    /// Joins `datasets` split by split. One dataset comes back unchanged.
    ///
    /// Classes are matched by name, as [`match_classes`](crate::match_classes) does. The first
    /// dataset's keep their numbers, and new ones follow. If only some of the datasets have a
    /// validation split, the others have one held out by `seed`, so that all classes are scored.
    pub fn join(mut datasets: Vec<Self>, seed: u64) -> Result<Self, Error> {
        if datasets.len() <= 1 {
            return Ok(datasets.pop().unwrap_or_default());
        }
        require_comparable_classes(&datasets)?;
        let needs_validation = datasets.iter().any(|dataset| dataset.split("val").is_some());
        let mut joined = Self::new(Vec::new(), Vec::new());
        joined.root = common_folder(&datasets);
        joined.format = datasets[0].format;
        let mut own_classes = Vec::new();
        for mut dataset in datasets {
            dataset.require_known_classes()?;
            if needs_validation {
                dataset.divide(seed);
            }
            own_classes.push((dataset.root.clone(), dataset.classes.len()));
            joined.absorb(dataset);
        }
        for (root, _) in own_classes.iter().filter(|(_, own)| *own < joined.classes.len()) {
            joined.notes.push(format!(
                "{} lacks some of the classes, so any such object in its pictures counts as \
                 background",
                root.display()
            ));
        }
        joined.category_ids = (0..).take(joined.classes.len()).collect();
        joined.problems.sort_by_key(|problem| problem.kind);
        joined.put_in_order();
        Ok(joined)
    }

    /// Makes the split called `name` the one to train on. `trainval` is VOC's list of that name,
    /// or else `train` and `val` together.
    ///
    /// The other splits lose those pictures, so `trainval` leaves no `val`.
    pub fn train_on(&mut self, name: &str) -> Result<(), Error> {
        let sources = match self.split(name) {
            Some(split) => vec![split],
            None if name == "trainval" => {
                self.splits.iter().filter(|it| it.name == "train" || it.name == "val").collect()
            }
            None => Vec::new(),
        };
        if sources.is_empty() {
            let known = self.splits.iter().chain(&self.unions).map(|split| split.name.clone());
            return Err(Error::NoSuchSplit { name: name.into(), known: known.collect() });
        }
        if sources.len() == 1 && sources[0].name == "train" {
            return Ok(());
        }
        let mut train = Split { name: "train".into(), ..Split::default() };
        for source in sources {
            add_new_pictures(&mut train, source.clone());
        }
        let taken = paths(&train);
        self.splits.retain_mut(|split| {
            split.samples.retain(|sample| !taken.contains(&sample.path));
            split.lost.retain(|sample| !taken.contains(&sample.path));
            split.name != "train" && !split.samples.is_empty()
        });
        let pictures = count(train.samples.len(), "picture");
        self.notes.push(format!("the training set is the {pictures} of {name}"));
        self.splits.push(train);
        self.unions.clear();
        self.put_in_order();
        Ok(())
    }

    /// Holds out a validation split, if there is none and there is something to train on.
    fn divide(&mut self, seed: u64) {
        if self.split("val").is_none()
            && let Ok(chosen) = self.training_splits(seed)
        {
            let root = self.root.display();
            self.notes.extend(chosen.notes.iter().map(|note| format!("{root}: {note}")));
            self.splits.retain(|split| split.name == "test");
            self.splits.extend([chosen.train, chosen.validation]);
        }
    }

    fn absorb(&mut self, other: Self) {
        let class_ids = self.include_classes(&other.classes);
        for mut split in other.splits {
            split.renumber_classes(&class_ids);
            if split.name == UNDIVIDED {
                split.name = "train".into();
            }
            match self.splits.iter_mut().find(|own| own.name == split.name) {
                Some(own) => add_new_pictures(own, split),
                None => self.splits.push(split),
            }
        }
        self.format = self.format.filter(|format| other.format == Some(*format));
        self.has_pictures &= other.has_pictures;
        self.problems.extend(other.problems);
        self.notes.extend(other.notes);
        self.other_files.extend(other.other_files);
    }

    /// Adds those of `names` that are new, and returns the class of each.
    fn include_classes(&mut self, names: &[String]) -> Vec<usize> {
        let mut respelled = Vec::new();
        let mut class_ids = Vec::new();
        for (name, known) in names.iter().zip(match_by_name(names, &self.classes)) {
            match known {
                None => self.classes.push(name.clone()),
                Some(known) if self.classes[known] != *name => {
                    respelled.push(format!("{name} is {}", self.classes[known]));
                }
                Some(_) => {}
            }
            class_ids.push(known.unwrap_or(self.classes.len() - 1));
        }
        if !respelled.is_empty() {
            self.notes.push(format!("among the joined classes, {}", some_of(respelled)));
        }
        class_ids
    }
}

/// Numbers are no names: class 0 of one dataset need not be class 0 of another.
fn require_comparable_classes(datasets: &[Dataset]) -> Result<(), Error> {
    let all_agree = datasets.iter().all(|dataset| dataset.classes == datasets[0].classes);
    let is_unnamed = |it: &&Dataset| !it.classes.is_empty() && is_numbered(&it.classes);
    match datasets.iter().find(is_unnamed) {
        Some(unnamed) if !all_agree => Err(Error::Untrainable {
            path: unnamed.root.clone(),
            reason: "datasets are joined by class name, and it has none; add a classes.txt",
        }),
        _ => Ok(()),
    }
}

/// Adds the pictures of `other` to `split`. A picture that is in both gains only the boxes of
/// classes that it has none of.
fn add_new_pictures(split: &mut Split, other: Split) {
    let places: HashMap<PathBuf, usize> =
        split.samples.iter().map(|sample| sample.path.clone()).zip(0..).collect();
    for sample in other.samples {
        match places.get(&sample.path) {
            Some(&place) => add_new_boxes(&mut split.samples[place], sample),
            None => split.samples.push(sample),
        }
    }
    split.lost.extend(other.lost);
}

fn add_new_boxes(sample: &mut Sample, other: Sample) {
    let labelled: HashSet<_> = sample.annotations.iter().map(|it| it.class_id).collect();
    let new = other.annotations.into_iter().filter(|it| !labelled.contains(&it.class_id));
    sample.annotations.extend(new);
}

fn paths(split: &Split) -> HashSet<&PathBuf> {
    split.samples.iter().chain(&split.lost).map(|sample| &sample.path).collect()
}

fn common_folder(datasets: &[Dataset]) -> PathBuf {
    let holds_all = |folder: &&Path| datasets.iter().all(|it| it.root.starts_with(folder));
    datasets[0].root.ancestors().find(holds_all).unwrap_or(Path::new("")).into()
}
