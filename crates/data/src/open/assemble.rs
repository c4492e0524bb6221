//! Joining what the readers found into one [`Dataset`].

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::classes::{plain_name, reordered};
use crate::reading::log::Log;
use crate::reading::part::Part;
use crate::sample::UNDIVIDED;
use crate::wording::{count, quoted};
use crate::{Dataset, Error, Format, Problem, ProblemKind, Split, limits};

/// Merges `parts`, whose classes are matched by name.
pub(super) fn assemble(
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
    let mut latest_classes = Vec::new();
    for mut part in parts {
        let mut problems = tidy_names(&mut part);
        problems.extend(classes.compare_order(&part));
        // The files of one dataset repeat their classes, and need not repeat the faults of these.
        if part.classes != latest_classes {
            log.problems.extend(problems);
            latest_classes.clone_from(&part.classes);
        }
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
    Ok(dataset)
}

/// Makes each class name one that every format can hold, and returns what was wrong with them.
fn tidy_names(part: &mut Part) -> Vec<Problem> {
    let mut faults = Vec::new();
    let mut first_numbers = HashMap::default();
    for (index, (id, name)) in (0..).zip(&mut part.classes) {
        let number = id.unwrap_or(index);
        let plain = plain_name(name, number);
        if name.is_empty() {
            faults.push(format!("class {number} has an empty name, so its number serves"));
        } else if plain != *name {
            faults.push(format!(
                "the class name {} is unprintable, and is read as {}",
                quoted(name),
                quoted(&plain)
            ));
        }
        *name = plain;
        let first = *first_numbers.entry(name.clone()).or_insert(number);
        if first != number {
            faults.push(format!(
                "classes {first} and {number} have the same name, {}, and are two classes; \
                 rename or merge them",
                quoted(name)
            ));
        }
    }
    faults
        .into_iter()
        .map(|fault| Problem::new(ProblemKind::ClassName, &part.classes_source, fault))
        .collect()
}

/// The classes of all parts so far.
#[derive(Default)]
struct Classes {
    names: Vec<String>,
    source_ids: Vec<Option<i64>>,
    /// By name, and by how many namesakes come before it in its own list.
    index: HashMap<(String, usize), usize>,
}

impl Classes {
    /// The problem, if `part` numbers its classes in another order.
    fn compare_order(&self, part: &Part) -> Option<Problem> {
        let numbered = part.classes.iter().filter(|(id, _)| id.is_some());
        let [first, second] =
            reordered(self.names.iter().map(String::as_str), numbered.map(|(_, name)| &**name))?;
        let message = format!(
            "its classes are in another order than the dataset's other files', with {first} \
             before {second}; they are matched by name"
        );
        Some(Problem::new(ProblemKind::ClassName, &part.classes_source, message))
    }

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
