//! Choosing the pictures to train on, to validate on and to score.

use foldhash::HashSet;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::layout::words::split_name;
use crate::sample::UNDIVIDED;
use crate::wording::count;
use crate::{Dataset, Error, ProblemKind, Sample, Split};

/// One picture in this many is held out when there is no validation split.
const HOLD_OUT_ONE_IN: usize = 5;
/// More than this would slow every epoch without steadying the score.
const MOST_HELD_OUT: usize = 2000;

/// What a training run learns from and is judged on.
#[derive(Debug, Clone, PartialEq)]
pub struct TrainingSplits {
    /// Has at least one box to learn from.
    pub train: Split,
    /// Never empty. Shares no picture with `train`, unless only one picture has a box. Its lost
    /// pictures are those of the dataset's validation split.
    pub validation: Split,
    /// Sentences for the user about any choice that was made.
    pub notes: Vec<String>,
}

impl Dataset {
    /// The split called `name`. `valid` and `validation` find `val`.
    pub fn split(&self, name: &str) -> Option<&Split> {
        let find = |name: &str| self.splits.iter().chain(&self.unions).find(|it| it.name == name);
        find(name).or_else(|| find(split_name(name)?))
    }

    /// The split called `name`; by default `val`, else `test`, else the first. That is never
    /// `train` when pictures outside it are missing, since those may be the ones to score.
    pub fn scoring_split(&self, name: Option<&str>) -> Result<&Split, Error> {
        let found = match name {
            Some(name) => self.split(name),
            None => match (self.split("val").or(self.split("test")), self.splits.first()) {
                (None, Some(first)) if first.name == "train" && self.misses_more_than(first) => {
                    return Err(Error::OnlyTrainFound);
                }
                (held_out, first) => held_out.or(first),
            },
        };
        found.ok_or_else(|| Error::NoSuchSplit {
            name: name.unwrap_or("val").into(),
            known: self.splits.iter().chain(&self.unions).map(|it| it.name.clone()).collect(),
        })
    }

    fn misses_more_than(&self, split: &Split) -> bool {
        let kinds = [ProblemKind::MissingPicture, ProblemKind::OrphanLabel];
        self.problems.iter().filter(|it| kinds.contains(&it.kind)).count() > split.lost.len()
    }

    /// Makes the split called `name` the one to validate on, in place of `val`.
    pub fn validate_on(&mut self, name: &str) -> Result<(), Error> {
        let chosen = self.scoring_split(Some(name))?.clone();
        let is_replaced = |name: &str| name == "val" || (name == "test" && chosen.name == "test");
        self.splits.retain(|split| !is_replaced(&split.name));
        self.splits.push(Split { name: "val".into(), ..chosen });
        self.put_in_order();
        Ok(())
    }

    /// The pictures to train and to validate on. A picture of the test split is in neither, unless
    /// `test` only repeats a whole other split, which a note then says.
    ///
    /// If there is no validation split, a fifth of the training pictures (at most 2,000) is held
    /// out, chosen by `seed`.
    pub fn training_splits(&self, seed: u64) -> Result<TrainingSplits, Error> {
        let refuse = |reason| Error::Untrainable { path: self.root.clone(), reason };
        let first_but_test = self.splits.iter().find(|split| split.name != "test");
        let source =
            self.split("train").or(first_but_test).ok_or(refuse("it has only a test split"))?;
        let mut notes = Vec::new();
        if !["train", UNDIVIDED].contains(&&*source.name) {
            notes.push(format!("there is no train split, so training uses {}", source.name));
        }
        let mut train = source.samples.clone();
        let val = self.split("val").filter(|val| val.name != source.name);
        let mut validation = val.map(|val| val.samples.clone()).unwrap_or_default();
        let mut lost = val.map(|val| val.lost.clone()).unwrap_or_default();

        if let Some(test) = self.split("test") {
            // Many a data.yaml gives one folder as both val and test, which is then just val.
            withhold(&mut validation, "val", &test.samples, "test", &mut notes);
            withhold(&mut train, "train", &test.samples, "test", &mut notes);
        }
        if !withhold(&mut train, "train", &validation, "val", &mut notes) {
            validation.clear();
        }
        if !train.iter().any(has_box) {
            return Err(refuse("its training pictures have no usable box"));
        }
        if !validation.iter().any(has_box) {
            validation = hold_out(&mut train, seed, &mut notes);
            lost.clear();
        }
        Ok(TrainingSplits {
            train: Split { name: "train".into(), samples: train, lost: Vec::new() },
            validation: Split { name: "val".into(), samples: validation, lost },
            notes,
        })
    }
}

fn has_box(sample: &Sample) -> bool {
    sample.truths().next().is_some()
}

/// Takes the pictures of `reserved` out of `samples`, unless that would leave none: then the two
/// are one list under two names, and the result is false.
fn withhold(
    samples: &mut Vec<Sample>,
    name: &str,
    reserved: &[Sample],
    reserved_name: &str,
    notes: &mut Vec<String>,
) -> bool {
    let reserved: HashSet<_> = reserved.iter().map(|sample| sample.path.as_os_str()).collect();
    let is_free = |sample: &Sample| !reserved.contains(sample.path.as_os_str());
    let shared = samples.iter().filter(|sample| !is_free(sample)).count();
    if shared > 0 && shared == samples.len() {
        notes.push(format!("{reserved_name} repeats all of {name}, so it is no separate split"));
        return false;
    }
    if shared > 0 {
        samples.retain(is_free);
        let shared = count(shared, "picture");
        notes.push(format!("left {shared} out of {name} for being in {reserved_name} too"));
    }
    true
}

/// Moves a seeded share out of `train`, so that both sides have a picture with a box.
fn hold_out(train: &mut Vec<Sample>, seed: u64, notes: &mut Vec<String>) -> Vec<Sample> {
    let (mut labelled, mut background): (Vec<_>, Vec<_>) =
        (0..train.len()).partition(|&index| has_box(&train[index]));
    if labelled.len() < 2 {
        notes.push("only one picture has a box, so validation repeats the training set".into());
        return train.clone();
    }
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let one_in = HOLD_OUT_ONE_IN.max(train.len().div_ceil(MOST_HELD_OUT));
    let mut held = vec![false; train.len()];
    for (group, at_least) in [(&mut labelled, 1), (&mut background, 0)] {
        group.shuffle(&mut random);
        for &index in &group[..(group.len() / one_in).max(at_least)] {
            held[index] = true;
        }
    }
    let mut flags = held.iter();
    let validation: Vec<_> = train.extract_if(.., |_| flags.next() == Some(&true)).collect();
    notes.push(format!(
        "there is no validation split to use, so {} of {} are held out, chosen with seed {seed}",
        validation.len(),
        count(held.len(), "picture"),
    ));
    validation
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use gridsight_geometry::{Annotation, ImageSize};

    use super::*;

    fn dataset(splits: &[(&str, Range<u64>)]) -> Dataset {
        let sample = |id: u64| Sample {
            id: id.into(),
            path: format!("{id}.jpg").into(),
            size: ImageSize::square(8),
            annotations: vec![Annotation::new(0, [1.0, 1.0, 2.0, 2.0])],
        };
        let splits = splits.iter().map(|(name, ids)| Split {
            name: name.to_string(),
            samples: ids.clone().map(sample).collect(),
            lost: Vec::new(),
        });
        Dataset::new(vec!["cell".into()], splits.collect())
    }

    fn sizes(splits: &[(&str, Range<u64>)]) -> (usize, usize) {
        let chosen = dataset(splits).training_splits(0).unwrap();
        (chosen.train.samples.len(), chosen.validation.samples.len())
    }

    #[test]
    fn a_missing_validation_split_is_drawn_by_seed_and_never_from_test() {
        let dataset = dataset(&[("train", 0..50), ("test", 50..60)]);
        let chosen = dataset.training_splits(1).unwrap();
        assert_eq!((chosen.train.samples.len(), chosen.validation.samples.len()), (40, 10));
        assert!(chosen.validation.samples.iter().all(|sample| sample.id < 50.into()));
        assert!(chosen.notes[0].contains("seed 1"));
        assert_eq!(chosen, dataset.training_splits(1).unwrap());
        assert_ne!(chosen.validation, dataset.training_splits(2).unwrap().validation);
    }

    #[test]
    fn any_split_can_validate_and_its_lost_pictures_go_with_it() {
        let mut dataset = dataset(&[("train", 0..6), ("val", 6..9), ("test", 9..14)]);
        let missing = dataset.splits[2].samples.pop().unwrap();
        dataset.splits[2].lost.push(missing.clone());
        dataset.train_on("trainval").unwrap();
        dataset.validate_on("test").unwrap();
        let TrainingSplits { train, validation, .. } = dataset.training_splits(0).unwrap();
        assert_eq!((train.samples.len(), validation.samples.len()), (9, 4));
        assert_eq!(validation.lost, [missing]);
    }

    #[test]
    fn tiny_and_overlapping_datasets_still_divide() {
        assert_eq!(sizes(&[("all", 0..5)]), (4, 1));
        assert_eq!(sizes(&[("all", 0..1)]), (1, 1));
        assert_eq!(sizes(&[("train", 0..10), ("val", 0..10)]), (8, 2));
        assert_eq!(sizes(&[("train", 0..10), ("val", 6..8), ("test", 8..12)]), (6, 2));
        assert!(dataset(&[("test", 0..9)]).training_splits(0).is_err());
    }
}
