//! Which label file belongs to which picture.

use std::ffi::OsStr;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::tree::by_folder;
use super::words::{are_nested, folder_key, loose_name, loose_name_of, split_of};

/// A picture or label file, with what its folder says about it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub(crate) path: &'a Path,
    /// Its folder, below the dataset's own.
    pub(crate) folder: &'a Path,
    pub(crate) split: Option<&'static str>,
    /// Equal for folders that are the same or parallel.
    pub(crate) group: usize,
}

/// Pictures and label files, matched up.
pub(crate) struct Pairing<'a> {
    pub(crate) pictures: Vec<Placed<'a>>,
    pub(crate) labels: Vec<Placed<'a>>,
    /// For each picture, its label file.
    pub(crate) label_of: Vec<Option<usize>>,
    /// For each label file, whether it has a picture.
    pub(crate) used: Vec<bool>,
    /// Whether some folders are parallel, which shows that their names mean something.
    folders_matter: bool,
}

impl<'a> Pairing<'a> {
    /// Matches by name, from the strictest rule to the loosest. Folders are taken relative to
    /// the first of `bases` that holds them. `declared` is the picture's name as a label file
    /// itself gives it, which is often stale and so comes last.
    pub(crate) fn new(
        pictures: &'a [PathBuf],
        labels: &'a [PathBuf],
        bases: &[&Path],
        declared: impl Fn(usize) -> Option<&'a str>,
    ) -> Self {
        let mut groups = HashMap::default();
        let mut pairing = Self {
            pictures: place(pictures, bases, &mut groups),
            labels: place(labels, bases, &mut groups),
            label_of: vec![None; pictures.len()],
            used: vec![false; labels.len()],
            folders_matter: false,
        };
        pairing.pair_exactly(&declared);
        let near = |file: &Placed| Some((file.group, loose_name_of(file.path)));
        pairing.pair_uniquely(near, |_, label| near(label));

        // Only folders with no parallel one look further: elsewhere, a namesake in another folder
        // is another picture.
        let paired = pairing.pictures.iter().zip(&pairing.label_of).filter(|it| it.1.is_some());
        let settled: HashSet<_> = paired.map(|(picture, _)| picture.group).collect();
        pairing.folders_matter = !settled.is_empty();
        let far =
            |file: &Placed| (!settled.contains(&file.group)).then(|| loose_name_of(file.path));
        let in_split = |file: &Placed| Some((file.split, far(file)?));
        pairing.pair_uniquely(in_split, |_, label| in_split(label));
        pairing.pair_uniquely(far, |_, label| far(label));
        pairing.pair_uniquely(near, |at, label| Some((label.group, loose_name(declared(at)?))));
        pairing
    }

    /// By equal stems in parallel folders. Pictures that differ only in extension share the
    /// labels, unless these name one of them.
    fn pair_exactly(&mut self, declared: impl Fn(usize) -> Option<&'a str>) {
        let key = |file: &Placed<'a>| (file.group, file.path.file_stem());
        let mut labels = HashMap::default();
        for (index, label) in self.labels.iter().enumerate() {
            labels.entry(key(label)).or_insert(index);
        }
        let found: Vec<_> = self.pictures.iter().map(|it| labels.get(&key(it)).copied()).collect();
        let is_named = |picture: usize, label: usize| {
            declared(label).is_some_and(|it| self.pictures[picture].path.ends_with(OsStr::new(it)))
        };
        let mut claims = vec![0; self.labels.len()];
        for &label in found.iter().flatten() {
            claims[label] += 1;
        }
        let pairs = || found.iter().enumerate().filter_map(|(at, label)| Some((at, (*label)?)));
        let contested = pairs().filter(|&(at, label)| claims[label] > 1 && is_named(at, label));
        let decided: HashSet<_> = contested.map(|(_, label)| label).collect();
        let is_kept =
            |&(at, label): &(usize, usize)| !decided.contains(&label) || is_named(at, label);
        for (picture, label) in pairs().filter(is_kept).collect::<Vec<_>>() {
            self.pair(picture, label);
        }
    }

    /// Pairs what is left wherever a key has exactly one picture and one label file, and these
    /// are not in different splits.
    fn pair_uniquely<K: Hash + Eq>(
        &mut self,
        picture_key: impl Fn(&Placed) -> Option<K>,
        label_key: impl Fn(usize, &Placed) -> Option<K>,
    ) {
        let mut candidates: HashMap<K, [Vec<usize>; 2]> = HashMap::default();
        for (index, label) in self.labels.iter().enumerate().filter(|it| !self.used[it.0]) {
            if let Some(key) = label_key(index, label) {
                candidates.entry(key).or_default()[0].push(index);
            }
        }
        if candidates.is_empty() {
            return;
        }
        for index in (0..self.pictures.len()).filter(|&at| self.label_of[at].is_none()) {
            let key = picture_key(&self.pictures[index]);
            if let Some([_, pictures]) = key.and_then(|key| candidates.get_mut(&key)) {
                pictures.push(index);
            }
        }
        for [labels, pictures] in candidates.into_values() {
            let (&[label], &[picture]) = (&labels[..], &pictures[..]) else { continue };
            let ours = &self.labels[label];
            let theirs = &self.pictures[picture];
            let splits_agree = ours.split.zip(theirs.split).is_none_or(|(a, b)| a == b);
            if splits_agree && (!self.folders_matter || are_nested(ours.folder, theirs.folder)) {
                self.pair(picture, label);
            }
        }
    }

    fn pair(&mut self, picture: usize, label: usize) {
        self.label_of[picture] = Some(label);
        self.used[label] = true;
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.used.contains(&true)
    }
}

fn place<'a>(
    files: &'a [PathBuf],
    bases: &[&Path],
    groups: &mut HashMap<String, usize>,
) -> Vec<Placed<'a>> {
    let mut placed = Vec::with_capacity(files.len());
    for (folder, files) in by_folder(files) {
        let folder = bases.iter().find_map(|base| folder.strip_prefix(base).ok()).unwrap_or(folder);
        let next = groups.len();
        let group = *groups.entry(folder_key(folder)).or_insert(next);
        let split = split_of(folder);
        placed.extend(files.iter().map(|path| Placed { path, folder, split, group }));
    }
    placed
}
