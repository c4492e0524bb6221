//! The pictures that belong to a dataset with a label file each, including those that are gone.

use std::borrow::Cow;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::pairing::Pairing;
use super::tree::folder_of;
use super::words::loose_name_of;

/// A picture that belongs to the dataset.
#[derive(Debug, Clone)]
pub(crate) struct Member<'a> {
    pub(crate) picture: Cow<'a, Path>,
    /// Index of its label file.
    pub(crate) label: Option<usize>,
    pub(crate) splits: Vec<&'static str>,
    /// Whether only its label file is left, so that `picture` is where it would have been.
    pub(crate) is_absent: bool,
}

impl<'a> Member<'a> {
    pub(crate) fn new(picture: &'a Path, label: Option<usize>, splits: Vec<&'static str>) -> Self {
        Self { picture: picture.into(), label, splits, is_absent: false }
    }
}

/// A member for each label file that has no picture while others in its folder have. A score must
/// count its objects, as it does those of a picture that a COCO file names in vain.
///
/// It is in the splits of those others, or in none if they differ.
pub(crate) fn missing_members(pairing: &Pairing, members: &[Member]) -> Vec<Member<'static>> {
    if !pairing.used.contains(&false) {
        return Vec::new();
    }
    let folder_of_label = |label: usize| folder_of(pairing.labels[label].path).as_os_str();
    let mut neighbours: HashMap<_, (&Path, &[&'static str])> = HashMap::default();
    for member in members {
        let Some(label) = member.label else { continue };
        let first = (&*member.picture, &member.splits[..]);
        let (_, splits) = neighbours.entry(folder_of_label(label)).or_insert(first);
        if *splits != member.splits {
            *splits = &[];
        }
    }
    let pictures = pairing.pictures.iter().map(|picture| picture.path);
    let present: HashSet<_> = pictures.map(|path| (folder_of(path), loose_name_of(path))).collect();

    let absentee = |label: usize| {
        let &(neighbour, splits) = neighbours.get(folder_of_label(label))?;
        let file = pairing.labels[label].path;
        let picture = neighbour.with_file_name(file.file_name()?);
        let picture = picture.with_extension(neighbour.extension()?).into();
        let is_gone = !present.contains(&(folder_of(neighbour), loose_name_of(file)));
        is_gone.then(|| Member {
            picture,
            label: Some(label),
            splits: splits.into(),
            is_absent: true,
        })
    };
    (0..pairing.labels.len()).filter(|&label| !pairing.used[label]).filter_map(absentee).collect()
}
