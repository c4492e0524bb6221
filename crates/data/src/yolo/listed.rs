//! The datasets that a `data.yaml` or a Darknet `.data` describes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::manifest::Manifest;
use super::names;
use super::read::read_members;
use super::rows::may_be_labels;
use crate::assemble::{Log, Part};
use crate::layout::folder::report_unpaired;
use crate::layout::locate::{label_folders, locate, parallel_label_folders, portable, tidy};
use crate::layout::member::{Member, absentees};
use crate::layout::namesakes::Namesakes;
use crate::layout::pairing::Pairing;
use crate::layout::tree::{Tree, by_folder, folder_of, name_of, subfolders, way_home};
use crate::layout::words::{loose_name, loose_name_of, split_name};
use crate::open::Request;
use crate::text::{lines, read_list};
use crate::wording::{listed, quoted};
use crate::{Error, Problem, ProblemKind};

pub(crate) fn read(file: &Path, request: &Request, log: &mut Log) -> Result<Part, Error> {
    let mut manifest = Manifest::open(file)?;
    if manifest.splits.is_empty() {
        return Err(Error::invalid(file, None, "it says neither where train nor where val is"));
    }
    let home = folder_of(file);
    let base = manifest.base.as_ref().and_then(|written| {
        let found = locate(&portable(written), &[home]).filter(|found| found.path.is_dir());
        if found.as_ref().is_none_or(|found| found.moved) {
            log.note(format!(
                "{written} is not there, so paths are resolved beside {}",
                name_of(file)
            ));
        }
        found.map(|found| found.path)
    });
    let bases: Vec<_> = base.as_deref().into_iter().chain([home]).collect();
    let mut found = Gathering { file, bases: &bases, request, log, contents: Contents::default() };
    for (split, written) in &manifest.splits {
        found.add_split(split, written)?;
    }
    let contents = found.contents;
    let labels = contents.label_files()?;

    let pairing_bases = [request.images.as_slice(), &bases].concat();
    let pairing = Pairing::new(&contents.pictures, &labels, &pairing_bases, |_| None);
    if contents.pictures.is_empty() || (pairing.is_empty() && !labels.is_empty()) {
        let sought = request.images.map_or(contents.sought.clone(), |images| vec![images.into()]);
        return Err(Error::NoPictures { path: file.into(), sought });
    }
    if labels.is_empty() {
        let folders = by_folder(&contents.pictures).flat_map(|(folder, _)| {
            label_folders(folder).into_iter().take(1).chain([folder.to_path_buf()])
        });
        let sought = format!(".txt files in {}", listed(folders));
        return Err(Error::NoLabels { path: file.into(), sought });
    }
    log.files.extend_from_slice(&labels);
    report_unpaired(&pairing, log);
    if manifest.names.is_empty() {
        manifest.names = names::common(bases[0], &labels)?.names;
    }
    let members = contents.members(&pairing);
    for split in manifest.splits.iter().map(|(split, _)| split) {
        let mut inside = members.iter().filter(|member| member.splits.contains(split)).peekable();
        if inside.peek().is_some() && inside.all(|member| member.label.is_none()) {
            let message = format!("no picture of {split} has a label file, so all are backgrounds");
            log.note(message);
        }
    }
    read_members(&members, &labels, &manifest, log)
}

/// The pictures that a manifest names, and the folders that may hold their labels.
#[derive(Default)]
struct Contents {
    pictures: Vec<PathBuf>,
    /// For each picture. Empty if only its labels' folder can tell.
    splits: Vec<Vec<&'static str>>,
    index: HashMap<OsString, usize>,
    /// Where pictures are, or would be if they did not lie apart; and whether subfolders count.
    homes: BTreeSet<(PathBuf, bool)>,
    /// Label folders whose pictures lie apart, in no particular split's folder.
    implied: Vec<(PathBuf, &'static str)>,
    sought: Vec<PathBuf>,
    /// The splits that are whole folders, and not lists.
    whole: Vec<&'static str>,
    /// What lists name in vain, by loose name and by folder if that is known.
    missing: HashMap<(String, Option<PathBuf>), Vec<&'static str>>,
}

impl Contents {
    fn add(&mut self, picture: PathBuf, split: Option<&'static str>) {
        let index = *self.index.entry(picture.clone().into()).or_insert(self.pictures.len());
        if index == self.pictures.len() {
            self.pictures.push(picture);
            self.splits.push(Vec::new());
        }
        let splits = &mut self.splits[index];
        splits.extend(split.filter(|split| !splits.contains(split)));
    }

    fn label_files(&self) -> Result<Vec<PathBuf>, Error> {
        let mut folders = BTreeSet::new();
        for (home, deep) in &self.homes {
            let parallel = parallel_label_folders(home);
            if parallel.is_empty() {
                // One flat folder may serve several folders of pictures.
                let is_split = split_name(&name_of(home)).is_some();
                let pictures = if is_split { folder_of(home) } else { home };
                folders.insert((2, pictures.with_file_name("labels"), false));
            }
            // Parallel folders come first, as they win over labels beside the pictures.
            folders.extend(parallel.into_iter().map(|folder| (0, folder, *deep)));
            folders.insert((1, home.clone(), *deep));
        }
        let (mut files, mut seen) = (Vec::new(), foldhash::HashSet::default());
        for (_, folder, deep) in folders.into_iter().filter(|(_, folder, _)| folder.is_dir()) {
            let tree = if deep { Tree::scan(&folder)? } else { Tree::scan_flat(&folder)? };
            let texts = tree.texts.into_iter().filter(|file| may_be_labels(file));
            files.extend(texts.filter(|file| seen.insert(file.as_os_str().to_owned())));
        }
        Ok(files)
    }

    fn members<'a>(&self, pairing: &Pairing<'a>) -> Vec<Member<'a>> {
        let pictures = pairing.pictures.iter().zip(&pairing.label_of).zip(&self.splits);
        let members = pictures.map(|((picture, &label), splits)| {
            let mut splits = splits.clone();
            if let Some(label) = label.filter(|_| splits.is_empty()) {
                let holds = |it: &&(PathBuf, _)| pairing.labels[label].path.starts_with(&it.0);
                splits.extend(self.implied.iter().filter(holds).map(|(_, split)| split));
                splits.dedup();
            }
            Member::new(picture.path, label, splits)
        });
        let mut members: Vec<_> = members.collect();
        for mut member in absentees(pairing, &members) {
            // A list holds only the pictures that it names, whatever lies beside them.
            member.splits.retain(|split| self.whole.contains(split));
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

/// Follows a manifest's paths.
struct Gathering<'a> {
    file: &'a Path,
    bases: &'a [&'a Path],
    request: &'a Request<'a>,
    log: &'a mut Log,
    contents: Contents,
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
        let expected =
            || self.bases[0].join(path.iter().filter(|it| *it != "..").collect::<PathBuf>());
        self.contents
            .sought
            .extend(Some(found.clone().unwrap_or_else(expected)).filter(|it| !it.is_file()));
        if let Some(list) = found.as_ref().filter(|found| found.is_file()) {
            return self.add_list(split, list);
        }
        self.contents.whole.push(split);
        match (found, self.request.images) {
            (found, Some(images)) => self.add_apart(split, &path, found, images),
            (Some(folder), None) => {
                for picture in Tree::scan(&folder)?.pictures {
                    self.contents.add(picture, Some(split));
                }
                self.contents.homes.insert((folder, true));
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
        let homes: Vec<_> = labels.into_iter().chain(found).collect();
        let is_own = |folder: &PathBuf| split_name(&name_of(folder)) == Some(split);
        let own = subfolders(images).into_iter().find(is_own);
        for picture in self.request.pictures {
            let is_inside = own.as_ref().is_some_and(|own| picture.starts_with(own));
            self.contents.add(picture.clone(), is_inside.then_some(split));
        }
        self.contents.implied.extend(homes.iter().map(|home| (home.clone(), split)));
        self.contents.homes.extend(homes.into_iter().map(|home| (home, true)));
    }

    fn add_list(&mut self, split: &'static str, list: &Path) -> Result<(), Error> {
        let text = read_list(list)?;
        let mut bases: Vec<_> =
            [folder_of(list)].into_iter().chain(self.bases.iter().copied()).collect();
        bases.extend(way_home(folder_of(list)).skip(1));
        let mut folders: HashMap<PathBuf, Option<PathBuf>> = HashMap::default();
        let mut scanned: HashMap<PathBuf, (Vec<PathBuf>, Namesakes)> = HashMap::default();
        for (number, line) in lines(&text).filter(|(_, line)| !line.starts_with('#')) {
            let written = portable(line);
            let name = written.file_name().unwrap_or_default();
            let folder = folders
                .entry(folder_of(&written).into())
                .or_insert_with_key(|folder| self.follow(folder, name.as_ref(), &bases, list));
            let in_place = folder.as_ref().filter(|_| self.request.images.is_none());
            let mut picture = in_place.map(|folder| folder.join(name)).filter(|it| it.is_file());
            if picture.is_none()
                && let Some(around) = self.request.images.or(folder.as_deref())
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
            match picture {
                Some(picture) => self.contents.add(picture, Some(split)),
                None => {
                    let message = format!("there is no picture at {}", quoted(line));
                    let problem = Problem::new(ProblemKind::MissingPicture, list, message);
                    self.log.problems.push(problem.at(number));
                    let key = (loose_name(line), in_place.cloned());
                    self.contents.missing.entry(key).or_default().push(split);
                }
            }
        }
        Ok(())
    }

    /// The folder that `list` means by `written`, in which it lists `name`. Its labels are noted.
    fn follow(
        &mut self,
        written: &Path,
        name: &Path,
        bases: &[&Path],
        list: &Path,
    ) -> Option<PathBuf> {
        let by_picture = locate(&written.join(name), bases);
        let found = by_picture.map(|it| (folder_of(&it.path).to_path_buf(), it.moved));
        let found = found.or_else(|| locate(written, bases).map(|it| (it.path, it.moved)));
        let Some((folder, moved)) = found else {
            let labels = label_folders(&Path::new("/").join(written));
            let labels = labels.iter().find_map(|folder| locate(folder, bases));
            self.contents.homes.extend(labels.map(|labels| (labels.path, false)));
            return None;
        };
        if moved {
            self.log.note(moved_note(list));
        }
        self.contents.sought.push(folder.clone());
        self.contents.homes.insert((folder.clone(), false));
        Some(folder)
    }
}

fn moved_note(file: &Path) -> String {
    format!("the paths in {} were written elsewhere, and are resolved beside it", name_of(file))
}
