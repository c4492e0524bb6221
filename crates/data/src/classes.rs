//! Matching a model's classes with a dataset's, by name.

use foldhash::HashMap;

use crate::Error;
use crate::text::composed;
use crate::wording::some_of;

/// Darknet's and VOC's names for classes that COCO calls something else. The others
/// (`pottedplant`, `diningtable`) differ only in spacing.
const SYNONYMS: [(&str, &str); 4] = [
    ("motorbike", "motorcycle"),
    ("aeroplane", "airplane"),
    ("sofa", "couch"),
    ("tvmonitor", "tv"),
];

/// Which of a model's classes is which of a dataset's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassMatch {
    /// For each of the model's classes, the dataset's class. None is used twice.
    pub to_dataset: Vec<Option<usize>>,
    /// Sentences for the user, which name every class that was left unmatched.
    pub notes: Vec<String>,
}

/// Matches classes by name: exactly if possible, then ignoring case, spacing and the differences
/// between Darknet's names and COCO's, wherever that leaves no doubt.
///
/// Position is used only if one side has no names (its classes are called `0`, `1`, ...) and both
/// have equally many, and a note then says so. It is an error if nothing matches.
pub fn match_classes(model: &[String], dataset: &[String]) -> Result<ClassMatch, Error> {
    let to_dataset = match_by_name(model, dataset);
    let mut taken = vec![false; dataset.len()];
    for &class in to_dataset.iter().flatten() {
        taken[class] = true;
    }
    if !taken.contains(&true) {
        if model.len() != dataset.len() || !(is_numbered(model) || is_numbered(dataset)) {
            return Err(Error::NoCommonClass { model: some_of(model), dataset: some_of(dataset) });
        }
        let side = if is_numbered(model) { "model" } else { "dataset" };
        let note = format!("the {side}'s classes have no names, so they are matched by position");
        return Ok(ClassMatch {
            to_dataset: (0..model.len()).map(Some).collect(),
            notes: vec![note],
        });
    }
    let notes = [
        left_over("the dataset lacks these of the model's", model, |at| to_dataset[at].is_none()),
        left_over("the model lacks these of the dataset's", dataset, |at| !taken[at]),
    ];
    Ok(ClassMatch { to_dataset, notes: notes.into_iter().flatten().collect() })
}

/// For each of `ours`, the one of `theirs` that has its name.
pub(crate) fn match_by_name(ours: &[String], theirs: &[String]) -> Vec<Option<usize>> {
    let mut matches = vec![None; ours.len()];
    let mut taken = vec![false; theirs.len()];
    for exact in [true, false] {
        let key = |name: &String| if exact { name.clone() } else { loosely(name) };
        let mut groups: HashMap<String, [Vec<usize>; 2]> = HashMap::default();
        for (index, name) in ours.iter().enumerate().filter(|(at, _)| matches[*at].is_none()) {
            groups.entry(key(name)).or_default()[0].push(index);
        }
        for (index, name) in theirs.iter().enumerate().filter(|(at, _)| !taken[*at]) {
            groups.entry(key(name)).or_default()[1].push(index);
        }
        for [sources, targets] in groups.into_values() {
            if exact || (sources.len() == 1 && targets.len() == 1) {
                for (from, to) in sources.into_iter().zip(targets) {
                    matches[from] = Some(to);
                    taken[to] = true;
                }
            }
        }
    }
    matches
}

/// `name` as every format can hold it: on one line, and the class's `number` if it is empty.
pub(crate) fn plain_name(name: &str, number: i64) -> String {
    let is_unprintable = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    match name.replace(is_unprintable, " ").trim() {
        "" => number.to_string(),
        plain => plain.into(),
    }
}

/// Two names that both lists have, in opposite orders.
pub(crate) fn reordered<'a>(
    ours: impl IntoIterator<Item = &'a str>,
    theirs: impl IntoIterator<Item = &'a str>,
) -> Option<[&'a str; 2]> {
    let mut places = HashMap::default();
    for (place, name) in ours.into_iter().enumerate() {
        places.entry(name).or_insert(place);
    }
    let shared: Vec<_> =
        theirs.into_iter().filter_map(|it| Some((places.remove(it)?, it))).collect();
    let pair = shared.windows(2).find(|pair| pair[0].0 > pair[1].0)?;
    Some([pair[0].1, pair[1].1])
}

fn loosely(name: &str) -> String {
    let name = composed(name).to_lowercase().replace([' ', '_', '-', '/'], "");
    SYNONYMS.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| (*new).into())
}

/// Whether the classes are only called `0`, `1`, ...
pub(crate) fn is_numbered(names: &[String]) -> bool {
    names.iter().enumerate().all(|(index, name)| *name == index.to_string())
}

fn left_over(what: &str, names: &[String], is_left: impl Fn(usize) -> bool) -> Option<String> {
    let left: Vec<_> = (0..names.len()).filter(|&at| is_left(at)).map(|at| &*names[at]).collect();
    (!left.is_empty()).then(|| format!("{what} classes: {}", left.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(model: &str, dataset: &str) -> Result<ClassMatch, Error> {
        let names = |list: &str| list.split(',').map(String::from).collect::<Vec<_>>();
        match_classes(&names(model), &names(dataset))
    }

    #[test]
    fn order_does_not_matter_and_case_does_where_it_tells_classes_apart() {
        let found = matched("linnaeus,Linnaeus,Cat", "cat,Linnaeus,linnaeus").unwrap();
        assert_eq!(
            found,
            ClassMatch { to_dataset: vec![Some(2), Some(1), Some(0)], notes: vec![] }
        );
        let found = matched("LINNAEUS,cat", "cat,Linnaeus,linnaeus").unwrap();
        assert_eq!(found.to_dataset, [None, Some(0)]);
    }

    #[test]
    fn darknets_names_are_cocos_and_the_rest_are_named() {
        let found = matched(
            "motorbike,aeroplane,sofa,pottedplant,diningtable,tvmonitor,yeti",
            "tv,dining table,potted plant,couch,airplane,motorcycle,troll",
        )
        .unwrap();
        assert_eq!(found.to_dataset, [Some(5), Some(4), Some(3), Some(2), Some(1), Some(0), None]);
        assert!(found.notes[0].ends_with("yeti") && found.notes[1].ends_with("troll"));
    }

    #[test]
    fn position_is_used_only_without_names_and_never_silently() {
        assert!(matched("cat,dog", "car,bus").is_err());
        assert!(matched("0,1,2", "car,bus").is_err());
        let found = matched("0,1", "car,bus").unwrap();
        assert_eq!(found.to_dataset, [Some(0), Some(1)]);
        assert!(found.notes[0].contains("by position"));
    }
}
