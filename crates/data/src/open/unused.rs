//! Accounting for what looks like a picture or a label, and is not part of the dataset.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::backgrounds::{Labelled, labelled_elsewhere};
use super::site::{Extent, Site, is_picture};
use crate::layout::text_files::looks_like_labels;
use crate::layout::tree::{Tree, folder_of, name_of};
use crate::reading::log::Log;
use crate::reading::part::Part;
use crate::reading::request::Purpose;
use crate::text::start_of;
use crate::wording::{count, some_of};
use crate::{Format, Problem, ProblemKind};

/// Takes the labelled pictures that would pass for backgrounds out of `parts`, and reports them
/// and the site's unused files. Returns all of its files that are not samples' pictures.
pub(super) fn account(
    site: &mut Site,
    parts: &mut [Part],
    purpose: Purpose,
    log: &mut Log,
) -> Vec<PathBuf> {
    let mut unused = std::mem::take(&mut site.tree);
    unused.extend(std::mem::take(&mut log.seen));
    if purpose.needs_pictures() {
        let pictures = parts.iter().flat_map(Part::samples).map(|sample| &sample.path);
        remove_used(&mut unused, pictures.chain(&log.files));
        withdraw_labelled_backgrounds(site, parts, &unused.texts, log);

        // Where only some of a dataset was asked for, the rest is not missed.
        let is_whole = matches!(site.extent, Extent::Folder | Extent::Manifest);
        let mut used_folders = HashSet::default();
        if !is_whole {
            used_folders.extend(
                parts.iter().flat_map(Part::samples).map(|it| folder_of(&it.path).as_os_str()),
            );
        }
        let is_missed =
            |file: &&PathBuf| is_whole || used_folders.contains(folder_of(file).as_os_str());
        report_pictures(unused.pictures.iter().filter(is_missed), site.format(), log);
        report_unreadable(unused.unreadable.iter().filter(is_missed), log);
        if purpose == Purpose::Inspect {
            report_labels(unused.texts.iter().filter(is_missed).collect(), site.format(), log);
        }
    }
    let mut files = std::mem::take(&mut log.files);
    files.extend(unused.pictures.into_iter().chain(unused.texts).chain(unused.unreadable));
    files
}

/// Leaves each picture and text in `tree` once, unless it is among those `used`.
fn remove_used<'a>(tree: &mut Tree, used: impl Iterator<Item = &'a PathBuf>) {
    let mut unmatched: HashSet<&OsStr> = used.map(|file| file.as_os_str()).collect();
    let mut matched = HashSet::default();
    let mut lists = [&mut tree.pictures, &mut tree.texts];
    for files in &mut lists {
        files.retain(|file| match unmatched.take(file.as_os_str()) {
            Some(used) => !matched.insert(used),
            None => !matched.contains(file.as_os_str()),
        });
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        files.dedup();
    }
    // A label file may spell a path with `..`, or through a link.
    if !unmatched.is_empty() && lists.iter().any(|files| !files.is_empty()) {
        let mut real_folders = HashMap::default();
        let mut real = |file: &Path| {
            let folder = folder_of(file);
            let real = real_folders
                .entry(folder.as_os_str().to_owned())
                .or_insert_with(|| folder.canonicalize().ok());
            Some(real.as_ref()?.join(file.file_name()?))
        };
        let used: HashSet<_> =
            unmatched.into_iter().filter_map(|file| real(file.as_ref())).collect();
        for files in lists {
            files.retain(|file| real(file).is_none_or(|file| !used.contains(&file)));
        }
    }
}

fn withdraw_labelled_backgrounds(
    site: &Site,
    parts: &mut [Part],
    unread: &[PathBuf],
    log: &mut Log,
) {
    let samples = || parts.iter().flat_map(Part::samples);
    // Labels that the user chose may call a picture empty, as when they keep only some classes.
    let backgrounds: HashSet<&Path> = if site.extent == Extent::Folder && !site.is_format_chosen {
        samples()
            .filter(|sample| sample.annotations.is_empty())
            .map(|sample| &*sample.path)
            .collect()
    } else {
        log.unlabelled.iter().map(PathBuf::as_path).collect()
    };
    if backgrounds.is_empty() || !unread.iter().any(|file| identify(file).is_some()) {
        return;
    }
    let mut seen = HashSet::default();
    let pictures: Vec<_> =
        samples().filter(|it| seen.insert(it.path.as_os_str())).map(|it| it.path.clone()).collect();
    let own = site.format();
    let found = labelled_elsewhere(&backgrounds, &pictures, unread, &site.root, own);

    for Labelled { picture, file, format } in &found {
        let other = format.map_or("a format that is not understood".into(), |it| it.to_string());
        let fault =
            format!("{} has no {own} labels, but is labelled here, in {other}", name_of(picture));
        log.problems.push(if site.is_format_chosen {
            Problem::new(ProblemKind::UnusedLabel, file, format!("{fault}; it is left out"))
        } else {
            let advice = "convert all labels to one format, or choose one with --labels to leave \
                          such pictures out";
            Problem::new(ProblemKind::BadLabel, file, format!("{fault}; {advice}"))
        });
    }
    let withdrawn: HashSet<_> = found.iter().map(|it| it.picture.as_os_str()).collect();
    for split in parts.iter_mut().flat_map(|part| part.splits.values_mut()) {
        split.samples.retain(|sample| !withdrawn.contains(sample.path.as_os_str()));
    }
    log.files.extend(found.into_iter().map(|it| it.picture));
}

/// The names of `files`, by their folder and a key of their own.
fn by_folder<'a, K: Ord>(
    files: impl Iterator<Item = (&'a PathBuf, K)>,
) -> BTreeMap<(&'a Path, K), Vec<String>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (file, key) in files {
        groups.entry((folder_of(file), key)).or_default().push(name_of(file).into());
    }
    groups
}

fn report_pictures<'a>(pictures: impl Iterator<Item = &'a PathBuf>, format: Format, log: &mut Log) {
    for ((folder, ()), names) in by_folder(pictures.map(|picture| (picture, ()))) {
        let pictures = count(names.len(), "picture");
        let message = format!(
            "left out {pictures} that no split of the {format} dataset has: {}",
            some_of(names)
        );
        log.problems.push(Problem::new(ProblemKind::UnusedPicture, folder, message));
    }
}

fn report_unreadable<'a>(files: impl Iterator<Item = &'a PathBuf>, log: &mut Log) {
    let reported: HashSet<_> = log.problems.iter().map(|problem| &problem.file).collect();
    let files: BTreeSet<_> = files.filter(|file| !reported.contains(file)).collect();
    for file in files {
        let (kind, message) = match (is_picture(file), file.is_file()) {
            (true, true) => (
                ProblemKind::UnreadablePicture,
                "the picture is left out: its format is not read; save it as JPEG or PNG",
            ),
            (true, false) => (
                ProblemKind::UnreadablePicture,
                "the picture is left out: it is not a regular file",
            ),
            (false, true) => {
                (ProblemKind::UnusedLabel, "if these are labels, their format is not understood")
            }
            (false, false) => {
                (ProblemKind::UnusedLabel, "it is left out, as it is not a regular file")
            }
        };
        log.problems.push(Problem::new(kind, file, message));
    }
}

fn report_labels(mut files: Vec<&PathBuf>, own: Format, log: &mut Log) {
    let reported: HashSet<_> = log.problems.iter().map(|problem| &problem.file).collect();
    files.retain(|file| !reported.contains(file));
    let identified = files.into_par_iter().filter_map(|file| Some((file, identify(file)?)));
    for ((folder, format), names) in by_folder(identified.collect::<Vec<_>>().into_iter()) {
        let reason = match format {
            None => "in a format that is not understood".into(),
            Some(format) if format == own => "that no split has".into(),
            Some(format) => format!("in {format}, as the {own} labels are read; --labels chooses"),
        };
        let message =
            format!("left out {} {reason}: {}", count(names.len(), "label file"), some_of(&names));
        let place = if let [only] = &names[..] { folder.join(only) } else { folder.into() };
        log.problems.push(Problem::new(ProblemKind::UnusedLabel, &place, message));
    }
}

/// `None` unless `file` seems to hold labels; then their format, if it is one that is read.
fn identify(file: &Path) -> Option<Option<Format>> {
    let start = start_of(file);
    let format = Format::of_file(file, &start);
    (format.is_some() || looks_like_labels(file, &start)).then_some(format)
}
