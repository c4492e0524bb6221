//! Following the paths in a manifest, and in its lists, to the pictures.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::inventory::Inventory;
use crate::layout::claims::{Claim, false_claims};
use crate::layout::locate::{Located, label_folders, locate, portable, tidy};
use crate::layout::namesakes::Namesakes;
use crate::layout::tree::{Tree, folder_of, layout_ancestors, name_of, subfolders};
use crate::layout::words::{loose_name, split_name};
use crate::reading::log::Log;
use crate::reading::request::Request;
use crate::text::{lines, read_list};
use crate::wording::quoted;
use crate::{Error, Problem, ProblemKind};

/// Follows the `splits` of the manifest in `file`, whose paths are relative to one of `bases`.
pub(super) fn gather(
    file: &Path,
    splits: &[(&'static str, String)],
    bases: &[&Path],
    request: &Request,
    log: &mut Log,
) -> Result<Inventory, Error> {
    let mut gathering = Gathering {
        file,
        bases,
        request,
        log,
        inventory: Inventory::default(),
        lists: Vec::new(),
        entries: Vec::new(),
    };
    for (split, written) in splits {
        gathering.add_split(split, written)?;
    }
    Ok(gathering.finish())
}

/// One line of a list of pictures.
struct Entry {
    /// Which of the lists it is in.
    list: usize,
    line: u32,
    written: String,
    /// The folder that it means, unless the pictures lie apart.
    folder: Option<PathBuf>,
    picture: Option<PathBuf>,
    /// Whether the picture is just where the line says.
    is_literal: bool,
}

struct Gathering<'a> {
    file: &'a Path,
    bases: &'a [&'a Path],
    request: &'a Request<'a>,
    log: &'a mut Log,
    inventory: Inventory,
    /// Each list, and its split.
    lists: Vec<(PathBuf, &'static str)>,
    entries: Vec<Entry>,
}

impl Gathering<'_> {
    fn add_split(&mut self, split: &'static str, written: &str) -> Result<(), Error> {
        let path = portable(written);
        // A manifest kept in `cfg/` or `data/` is written from the folder above.
        let above = || {
            let path = tidy(&folder_of(folder_of(self.file)).join(&path));
            path.exists().then_some(path)
        };
        let found = locate(&path, self.bases);
        if found.as_ref().is_some_and(|found| found.moved) {
            self.log.note(moved_note(self.file));
        }
        let found = found.map(|found| found.path).or_else(above);
        if let Some(list) = found.as_ref().filter(|found| found.is_file()) {
            return self.add_list(split, list);
        }
        let expected =
            || self.bases[0].join(path.iter().filter(|it| *it != "..").collect::<PathBuf>());
        self.inventory.sought.push(found.clone().unwrap_or_else(expected));
        self.inventory.whole_splits.push(split);
        match (found, self.request.images) {
            (found, Some(images)) => self.add_apart(split, &path, found, images),
            (Some(folder), None) => {
                let mut tree = Tree::scan(&folder)?;
                for picture in tree.pictures.drain(..) {
                    self.inventory.add(picture, Some(split));
                }
                self.inventory.scanned.insert(folder.clone(), tree);
                self.inventory.picture_folders.insert((folder, true));
            }
            (None, None) => {
                let message = format!("{split} is left out, as {written} cannot be found");
                self.log.problems.push(Problem::new(
                    ProblemKind::MissingPicture,
                    self.file,
                    message,
                ));
            }
        }
        Ok(())
    }

    /// A folder of pictures that has been moved to, or into, `images`.
    fn add_apart(
        &mut self,
        split: &'static str,
        written: &Path,
        found: Option<PathBuf>,
        images: &Path,
    ) {
        let names =
            written.iter().map(|name| if name == "images" { "labels".as_ref() } else { name });
        let labels = locate(&names.collect::<PathBuf>(), self.bases).map(|found| found.path);
        let folders: Vec<_> = labels.into_iter().chain(found).collect();
        let is_own = |folder: &PathBuf| split_name(&name_of(folder)) == Some(split);
        let own = subfolders(images).into_iter().find(is_own);
        for picture in self.request.pictures {
            let is_inside = own.as_ref().is_some_and(|own| picture.starts_with(own));
            self.inventory.add(picture.clone(), is_inside.then_some(split));
        }
        self.inventory
            .label_folders_apart
            .extend(folders.iter().map(|folder| (folder.clone(), split)));
        self.inventory.picture_folders.extend(folders.into_iter().map(|folder| (folder, true)));
    }

    fn add_list(&mut self, split: &'static str, list: &Path) -> Result<(), Error> {
        let text = read_list(list)?;
        let mut bases: Vec<_> =
            [folder_of(list)].into_iter().chain(self.bases.iter().copied()).collect();
        bases.extend(layout_ancestors(folder_of(list)).skip(1));
        let mut folders: HashMap<PathBuf, Option<Located>> = HashMap::default();
        let mut scanned: HashMap<PathBuf, (Vec<PathBuf>, Namesakes)> = HashMap::default();
        for (number, line) in lines(&text).filter(|(_, line)| !line.starts_with('#')) {
            let written = portable(line);
            let name = written.file_name().unwrap_or_default();
            let folder = folders
                .entry(folder_of(&written).into())
                .or_insert_with_key(|folder| self.follow(folder, name.as_ref(), &bases, list));
            let in_place = if self.request.images.is_none() { folder.as_ref() } else { None };
            let mut picture =
                in_place.map(|folder| folder.path.join(name)).filter(|it| it.is_file());
            let is_literal = picture.is_some() && in_place.is_some_and(|folder| !folder.moved);
            if picture.is_none()
                && let Some(around) = self.request.images.or(folder.as_ref().map(|it| &*it.path))
            {
                if !scanned.contains_key(around) {
                    let pictures = Tree::scan(around)?.pictures;
                    let namesakes = Namesakes::new(pictures.iter().map(PathBuf::as_path));
                    scanned.insert(around.into(), (pictures, namesakes));
                }
                let (pictures, namesakes) = &scanned[around];
                let found = namesakes.closest(line).iter().map(|&index| &pictures[index]);
                picture = found.min_by_key(|found| found.file_name() != Some(name)).cloned();
            }
            self.entries.push(Entry {
                list: self.lists.len(),
                line: number,
                written: line.into(),
                folder: in_place.map(|folder| folder.path.clone()),
                picture,
                is_literal,
            });
        }
        self.lists.push((list.into(), split));
        Ok(())
    }

    /// Adds the pictures of all lists, once it is known that no two names share one.
    fn finish(mut self) -> Inventory {
        let claims = self.entries.iter().enumerate().filter_map(|(at, entry)| {
            let found = entry.picture.as_deref()?;
            Some((at, Claim { written: &entry.written, found, is_literal: entry.is_literal }))
        });
        for at in false_claims(claims, &[self.request.images.as_slice(), self.bases].concat()) {
            self.entries[at].picture = None;
        }
        for Entry { list, line, written, folder, picture, .. } in self.entries {
            let (list, split) = &self.lists[list];
            match picture {
                Some(picture) => self.inventory.add(picture, Some(split)),
                None => {
                    let message = format!("there is no picture at {}", quoted(&written));
                    self.log
                        .problems
                        .push(Problem::new(ProblemKind::MissingPicture, list, message).at(line));
                    self.inventory
                        .missing
                        .entry((loose_name(&written), folder))
                        .or_default()
                        .push(split);
                }
            }
        }
        self.log.files.extend(self.lists.into_iter().map(|(list, _)| list));
        self.inventory
    }

    /// The folder that `list` means by `written`, in which it lists `name`. Its labels are noted.
    fn follow(
        &mut self,
        written: &Path,
        name: &Path,
        bases: &[&Path],
        list: &Path,
    ) -> Option<Located> {
        let by_picture = locate(&written.join(name), bases);
        let found = by_picture.map(|it| (folder_of(&it.path).to_path_buf(), it.moved));
        let found = found.or_else(|| locate(written, bases).map(|it| (it.path, it.moved)));
        let Some((folder, moved)) = found else {
            let labels = label_folders(&Path::new("/").join(written));
            let labels = labels.iter().find_map(|folder| locate(folder, bases));
            self.inventory.picture_folders.extend(labels.map(|labels| (labels.path, false)));
            return None;
        };
        if moved {
            self.log.note(moved_note(list));
        }
        self.inventory.sought.push(folder.clone());
        self.inventory.picture_folders.insert((folder.clone(), false));
        Some(Located { path: folder, moved })
    }
}

fn moved_note(file: &Path) -> String {
    format!("the paths in {} were written elsewhere, and are resolved beside it", name_of(file))
}
