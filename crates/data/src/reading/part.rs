//! What a reader returns.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::log::Log;
use super::sample::Reading;
use crate::layout::member::Member;
use crate::{Sample, Split};

/// Pictures that share one numbering of classes.
#[derive(Debug, Default)]
pub(crate) struct Part {
    /// Each with the number that the files give it, if they give one.
    pub(crate) classes: Vec<(Option<i64>, String)>,
    /// The file or folder that names the classes.
    pub(crate) classes_source: PathBuf,
    pub(crate) splits: BTreeMap<&'static str, Split>,
    /// Where the pictures were sought, if none was found.
    pub(crate) sought: Option<Vec<PathBuf>>,
}

impl Part {
    /// The samples of every split, lost or not.
    pub(crate) fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.splits.values().flat_map(|split| split.samples.iter().chain(&split.lost))
    }

    pub(crate) fn add(&mut self, reading: Reading, splits: &[&'static str], log: &mut Log) {
        log.problems.extend(reading.problems);
        log.has_swapped_size |= reading.has_swapped_size;
        log.size_doubts.extend(reading.size_doubt.map(|problem| *problem));
        let copies = std::iter::repeat_n(reading.sample, splits.len());
        for (name, sample) in splits.iter().zip(copies) {
            let split = self.splits.entry(name).or_default();
            if reading.is_lost { split.lost.push(sample) } else { split.samples.push(sample) }
        }
    }

    pub(crate) fn add_member(&mut self, mut reading: Reading, member: &Member, log: &mut Log) {
        // Labels without a picture have been reported as such, which is their one problem.
        if member.is_absent {
            reading.problems.clear();
        }
        if member.label.is_none() {
            log.unlabelled.push(member.picture.to_path_buf());
        }
        self.add(reading, &member.splits, log);
    }
}
