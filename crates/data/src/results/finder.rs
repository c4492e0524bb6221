//! Finding the picture that a result is for.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::layout::namesakes::Namesakes;
use crate::{Dataset, ImageId, Sample, Split};

/// Where a picture of the dataset is.
pub(super) enum Place {
    /// Among the samples of the split that is scored, at this index.
    Scored(usize),
    /// In another split, or lost.
    Elsewhere,
}

pub(super) struct Finder<'a> {
    /// The scored split's, and then all the rest.
    samples: Vec<&'a Sample>,
    scored: usize,
    by_id: HashMap<&'a ImageId, usize>,
    by_name: OnceCell<Namesakes>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(dataset: &'a Dataset, split: &'a Split) -> Self {
        let others = dataset.splits.iter().filter(|other| other.name != split.name);
        let rest = others.flat_map(|other| other.samples.iter().chain(&other.lost));
        let samples: Vec<_> = split.samples.iter().chain(&split.lost).chain(rest).collect();
        // Backwards, so that the scored split keeps an id that another one uses too.
        let by_id = samples.iter().enumerate().rev().map(|(at, sample)| (&sample.id, at)).collect();
        Self { samples, scored: split.samples.len(), by_id, by_name: OnceCell::new() }
    }

    /// Goes by `name` if that tells, and else by `id`, which may itself be a file's name.
    pub(super) fn find(&self, id: &ImageId, name: Option<&str>) -> Option<Place> {
        name.and_then(|name| self.named(name)).or_else(|| {
            match self.by_id.get(id).or_else(|| self.by_id.get(&id.respelled()?)) {
                Some(&index) if index < self.scored => Some(Place::Scored(index)),
                other => self.named(&id.to_string()).or(other.map(|_| Place::Elsewhere)),
            }
        })
    }

    /// A name that fits two of the scored samples equally well finds neither.
    fn named(&self, name: &str) -> Option<Place> {
        let paths = self.samples.iter().map(|sample| &*sample.path);
        match *self.by_name.get_or_init(|| Namesakes::new(paths)).closest(name) {
            [] => None,
            [_, second, ..] if second < self.scored => None,
            [first, ..] if first < self.scored => Some(Place::Scored(first)),
            _ => Some(Place::Elsewhere),
        }
    }
}
