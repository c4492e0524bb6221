//! The pictures that a manifest names, and their label files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use crate::Error;
use crate::layout::locate::parallel_label_folders;
use crate::layout::member::{Member, missing_members};
use crate::layout::pairing::Pairing;
use crate::layout::text_files::may_be_rows;
use crate::layout::tree::{Tree, folder_of, name_of};
use crate::layout::words::{loose_name_of, split_name};

/// Where a picture's label file may be. The first wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Parallel,
    Beside,
    Flat,
}

/// The pictures that a manifest names, and the folders that may hold their labels.
#[derive(Default)]
pub(super) struct Inventory {
    pub(super) pictures: Vec<PathBuf>,
    /// For each picture. Empty if only its labels' folder can tell.
    splits: Vec<Vec<&'static str>>,
    index: HashMap<OsString, usize>,
    /// Where pictures are, or would be if they did not lie apart; and whether subfolders count.
    pub(super) picture_folders: BTreeSet<(PathBuf, bool)>,
    /// Label folders whose pictures lie apart, in no particular split's folder.
    pub(super) label_folders_apart: Vec<(PathBuf, &'static str)>,
    /// What else was in the folders that have been searched for pictures.
    pub(super) scanned: HashMap<PathBuf, Tree>,
    pub(super) sought: Vec<PathBuf>,
    /// The splits that are whole folders, and not lists.
    pub(super) whole_splits: Vec<&'static str>,
    /// What lists name in vain, by loose name and by folder if that is known.
    pub(super) missing: HashMap<(String, Option<PathBuf>), Vec<&'static str>>,
}

impl Inventory {
    pub(super) fn add(&mut self, picture: PathBuf, split: Option<&'static str>) {
        let index = *self.index.entry(picture.clone().into()).or_insert(self.pictures.len());
        if index == self.pictures.len() {
            self.pictures.push(picture);
            self.splits.push(Vec::new());
        }
        let splits = &mut self.splits[index];
        splits.extend(split.filter(|split| !splits.contains(split)));
    }

    /// The files that may be rows. The other files around them go to `seen`.
    pub(super) fn label_files(&mut self, seen: &mut Tree) -> Result<Vec<PathBuf>, Error> {
        let mut folders = BTreeSet::new();
        for (folder, deep) in &self.picture_folders {
            let parallel = parallel_label_folders(folder);
            if parallel.is_empty() {
                // One flat folder may serve several folders of pictures.
                let is_split = split_name(&name_of(folder)).is_some();
                let pictures = if is_split { folder_of(folder) } else { folder };
                folders.insert((Rank::Flat, pictures.with_file_name("labels"), false));
            }
            folders.extend(parallel.into_iter().map(|labels| (Rank::Parallel, labels, *deep)));
            folders.insert((Rank::Beside, folder.clone(), *deep));
        }
        let mut files = Vec::new();
        let mut known = HashSet::default();
        for (_, folder, deep) in folders.into_iter().filter(|(_, folder, _)| folder.is_dir()) {
            let tree = match self.scanned.remove(&folder) {
                Some(tree) => tree,
                None if deep => Tree::scan(&folder)?,
                None => Tree::scan_flat(&folder)?,
            };
            seen.unreadable.extend(tree.unreadable);
            for file in
                tree.texts.into_iter().filter(|file| known.insert(file.as_os_str().to_owned()))
            {
                if may_be_rows(&file) { files.push(file) } else { seen.texts.push(file) }
            }
        }
        Ok(files)
    }

    /// The pictures with their labels and splits, and the labels whose pictures are gone.
    pub(super) fn members<'a>(&self, pairing: &Pairing<'a>) -> Vec<Member<'a>> {
        let pictures = pairing.pictures.iter().zip(&pairing.label_of).zip(&self.splits);
        let members = pictures.map(|((picture, &label), splits)| {
            let mut splits = splits.clone();
            if splits.is_empty()
                && let Some(label) = label
            {
                let holds = |it: &&(PathBuf, _)| pairing.labels[label].path.starts_with(&it.0);
                splits
                    .extend(self.label_folders_apart.iter().filter(holds).map(|(_, split)| split));
                splits.dedup();
            }
            Member::new(picture.path, label, splits)
        });
        let mut members: Vec<_> = members.collect();
        for mut member in missing_members(pairing, &members) {
            // A list holds only the pictures that it names, whatever lies beside them.
            member.splits.retain(|split| self.whole_splits.contains(split));
            for folder in [Some(folder_of(&member.picture).into()), None] {
                let naming = self.missing.get(&(loose_name_of(&member.picture), folder));
                member.splits.extend(naming.into_iter().flatten());
            }
            member.splits.sort_unstable();
            member.splits.dedup();
            members.push(member);
        }
        members.retain(|member| !member.splits.is_empty());
        members
    }
}
