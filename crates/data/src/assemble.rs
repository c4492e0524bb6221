//! Joining what the readers found into one [`Dataset`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::layout::member::Member;
use crate::wording::count;
use crate::{Dataset, Error, Format, Problem, Sample, Split, limits};

/// The split of a picture that nothing assigns to one.
pub(crate) const UNDIVIDED: &str = "all";

/// What a reader has to tell the user.
#[derive(Debug, Default)]
pub(crate) struct Log {
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<String>,
    /// The label files, lists and descriptions that were read.
    pub(crate) files: Vec<PathBuf>,
}

impl Log {
    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// One picture as read.
pub(crate) struct Reading {
    pub(crate) sample: Sample,
    /// Whether the picture could not be read.
    pub(crate) lost: bool,
    pub(crate) problems: Vec<Problem>,
}

/// Pictures that share one numbering of classes.
#[derive(Debug, Default)]
pub(crate) struct Part {
    /// Each with the number that the files give it, if they give one.
    pub(crate) classes: Vec<(Option<i64>, String)>,
    pub(crate) splits: BTreeMap<&'static str, Split>,
    /// Where the pictures were sought, if none was found.
    pub(crate) sought: Option<Vec<PathBuf>>,
}

impl Part {
    pub(crate) fn add(&mut self, reading: Reading, splits: &[&'static str], log: &mut Log) {
        log.problems.extend(reading.problems);
        let copies = std::iter::repeat_n(reading.sample, splits.len());
        for (name, sample) in splits.iter().zip(copies) {
            let split = self.splits.entry(name).or_default();
            if reading.lost { &mut split.lost } else { &mut split.samples }.push(sample);
        }
    }

    /// Adds what was read for each of `members`.
    pub(crate) fn add_members<'a>(
        &mut self,
        readings: Vec<Reading>,
        members: impl IntoIterator<Item = &'a Member<'a>>,
        log: &mut Log,
    ) {
        for (mut reading, member) in readings.into_iter().zip(members) {
            // Labels without a picture have been reported as such, which is their one problem.
            if member.is_absent {
                reading.problems.clear();
            }
            self.add(reading, &member.splits, log);
        }
    }
}

/// Merges `parts`, whose classes are matched by name.
pub(crate) fn assemble(
    root: &Path,
    format: Format,
    parts: Vec<Part>,
    mut log: Log,
) -> Result<Dataset, Error> {
    let has_pictures = parts.iter().any(|part| part.sought.is_none());
    let mut dataset =
        Dataset { root: root.into(), format: Some(format), has_pictures, ..Dataset::default() };
    let mut classes = Classes::default();
    let mut splits: BTreeMap<&str, Split> = BTreeMap::new();
    for part in parts {
        let renumbered = classes.include(&part.classes);
        let ids = part.classes.iter().zip(&renumbered);
        let ids: Vec<_> = ids.filter_map(|((id, _), &class)| Some(((*id)?, class))).collect();
        for (name, mut split) in part.splits {
            split.renumber_classes(&renumbered);
            if format == Format::Coco {
                dataset.split_categories.push((name.into(), ids.clone()));
            }
            if let Some(merged) = splits.get_mut(name) {
                merged.samples.append(&mut split.samples);
                merged.lost.append(&mut split.lost);
            } else {
                splits.insert(name, split);
            }
        }
    }
    if classes.names.len() > limits::CLASSES {
        return Err(Error::too_many(root, "classes", limits::CLASSES));
    }
    dataset.category_ids = classes.ids(&mut log);
    dataset.classes = classes.names;

    splits.retain(|_, split| !split.samples.is_empty());
    let union = settle_trainval(&mut splits);
    settle_undivided(&mut splits, &mut log);
    let named = |(name, split): (&str, Split)| Split { name: name.into(), ..split };
    dataset.unions.extend(union.map(|union| named(("trainval", union))));
    dataset.splits = splits.into_iter().map(named).collect();
    dataset.put_in_order();

    log.problems.sort_by_key(|problem| problem.kind);
    dataset.problems = log.problems;
    dataset.notes = log.notes;
    dataset.other_files = log.files;
    Ok(dataset)
}

#[derive(Default)]
struct Classes {
    names: Vec<String>,
    source_ids: Vec<Option<i64>>,
    /// By name, and by how many namesakes come before it in its own list.
    index: HashMap<(String, usize), usize>,
}

impl Classes {
    /// Adds the classes that are new, and returns the index of each of `classes`.
    fn include(&mut self, classes: &[(Option<i64>, String)]) -> Vec<usize> {
        let mut namesakes: HashMap<&str, usize> = HashMap::default();
        let indices = classes.iter().map(|(id, name)| {
            let earlier = *namesakes.entry(name).and_modify(|seen| *seen += 1).or_default();
            *self.index.entry((name.clone(), earlier)).or_insert_with(|| {
                self.names.push(name.clone());
                self.source_ids.push(*id);
                self.names.len() - 1
            })
        });
        indices.collect()
    }

    /// The source's ids if every class has one of its own, and else the indices.
    fn ids(&self, log: &mut Log) -> Vec<i64> {
        let given: Vec<_> = self.source_ids.iter().flatten().copied().collect();
        if given.iter().collect::<HashSet<_>>().len() == self.names.len() {
            return given;
        }
        if !given.is_empty() {
            log.note("the files number their classes differently, so names are matched".into());
        }
        (0..).take(self.names.len()).collect()
    }
}

/// Takes `trainval` out of the splits. Its pictures that are in no other one are for training.
fn settle_trainval(splits: &mut BTreeMap<&str, Split>) -> Option<Split> {
    let union = splits.remove("trainval")?;
    let halves = ["train", "val"].into_iter().filter_map(|name| splits.get(name));
    let placed: HashSet<_> =
        halves.flat_map(|it| &it.samples).map(|it| it.path.as_os_str()).collect();
    let rest = union.samples.iter().filter(|sample| !placed.contains(sample.path.as_os_str()));
    let rest: Vec<_> = rest.cloned().collect();
    if !rest.is_empty() {
        splits.entry("train").or_default().samples.extend(rest);
    }
    Some(union)
}

fn settle_undivided(splits: &mut BTreeMap<&str, Split>, log: &mut Log) {
    if splits.len() > 1
        && let Some(rest) = splits.remove(UNDIVIDED)
    {
        let name = if splits.contains_key("train") { "unlisted" } else { "train" };
        let pictures = count(rest.samples.len(), "picture");
        log.note(format!("the split called {name} is the {pictures} that no split lists"));
        splits.insert(name, rest);
    }
}
