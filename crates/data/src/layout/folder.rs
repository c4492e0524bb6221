//! Sorting paired pictures into splits, by their folders or by lists such as VOC's `ImageSets`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::member::{Member, absentees};
use super::namesakes::Namesakes;
use super::pairing::{Pairing, Placed};
use super::tree::{Tree, folder_of};
use super::words::{has_extension, names_pictures, split_of_list};
use crate::assemble::{Log, UNDIVIDED};
use crate::text::{lines, read_list};
use crate::wording::{count, listed, quoted};
use crate::yolo::rows::may_be_labels;
use crate::{Error, Problem, ProblemKind};

/// The labelled pictures of the dataset at `root`, and the background pictures among them.
pub(crate) fn members<'a>(
    root: &Path,
    pairing: &Pairing<'a>,
    log: &mut Log,
) -> Result<Vec<Member<'a>>, Error> {
    let pictures = || pairing.pictures.iter().zip(&pairing.label_of);
    let split = |picture: &Placed, label: Option<usize>| {
        picture.split.or_else(|| pairing.labels[label?].split)
    };
    let labelled = || pictures().filter(|(_, label)| label.is_some());
    let folders: HashSet<_> = labelled().map(|(picture, _)| picture.folder.as_os_str()).collect();
    let splits: HashSet<_> = labelled().map(|(picture, label)| split(picture, *label)).collect();

    let mut members = Vec::new();
    let mut strays: BTreeMap<&Path, usize> = BTreeMap::new();
    for (picture, &label) in pictures() {
        let split = split(picture, label);
        // Masks, previews and wholly unlabelled splits are not background pictures.
        let is_among_labelled = || {
            let is_for_pictures =
                picture.folder.iter().any(|it| names_pictures(&it.to_string_lossy()));
            folders.contains(picture.folder.as_os_str())
                || (is_for_pictures && splits.contains(&split))
        };
        if label.is_some() || is_among_labelled() {
            let splits = vec![split.unwrap_or(UNDIVIDED)];
            members.push(Member::new(picture.path, label, splits));
        } else {
            *strays.entry(folder_of(picture.path)).or_default() += 1;
        }
    }
    if !strays.is_empty() {
        let total = count(strays.values().sum(), "picture");
        let folders = listed(strays.keys());
        log.note(format!("left out {total} in folders with no labels: {folders}"));
    }
    let absent = absentees(pairing, &members);
    members.extend(absent.into_iter().filter(|member| !member.splits.is_empty()));
    if members.iter().all(|member| member.splits == [UNDIVIDED]) {
        apply_lists(root, &mut members, log)?;
    }
    Ok(members)
}

/// Reports label files that have no picture, or several.
pub(crate) fn report_unpaired(pairing: &Pairing, log: &mut Log) {
    let mut claims = vec![0; pairing.labels.len()];
    pairing.label_of.iter().flatten().for_each(|&label| claims[label] += 1);
    for (label, claims) in pairing.labels.iter().zip(claims).filter(|it| it.1 != 1) {
        log.problems.push(if claims == 0 {
            let message = "no picture of the dataset goes with these labels";
            Problem::new(ProblemKind::OrphanLabel, label.path, message)
        } else {
            let message = format!("{claims} pictures have this name, and all get these labels");
            Problem::new(ProblemKind::AmbiguousName, label.path, message)
        });
    }
}

fn apply_lists(root: &Path, members: &mut [Member], log: &mut Log) -> Result<(), Error> {
    let lists = split_lists(root)?;
    if lists.is_empty() {
        return Ok(());
    }
    let namesakes = Namesakes::new(members.iter().map(|member| &*member.picture));
    for (split, list) in lists {
        for (number, line) in lines(&read_list(&list)?) {
            // Some lists follow the name with a flag or with the label file.
            let entries = [line, line.split_whitespace().next().unwrap_or(line)].into_iter();
            let mut found = entries.map(|entry| (entry, namesakes.closest(entry)));
            let Some((entry, found)) = found.find(|(_, found)| !found.is_empty()) else {
                let message = format!("there is no picture for {}", quoted(line));
                log.problems
                    .push(Problem::new(ProblemKind::MissingPicture, &list, message).at(number));
                continue;
            };
            let is_exact =
                |index: &usize| members[*index].picture.file_stem() == Some(entry.as_ref());
            let exact: Vec<_> = found.iter().copied().filter(is_exact).collect();
            for &index in if exact.is_empty() { found } else { &exact } {
                let splits = &mut members[index].splits;
                splits.retain(|&known| known != UNDIVIDED && known != split);
                splits.push(split);
            }
        }
    }
    Ok(())
}

/// The lists named after splits, from the first folder that has any.
fn split_lists(root: &Path) -> Result<Vec<(&'static str, PathBuf)>, Error> {
    for folder in [root.join("ImageSets/Main"), root.join("ImageSets"), root.into()] {
        if folder.is_dir() {
            let files = Tree::scan_flat(&folder)?.texts.into_iter();
            let files = files.filter(|file| has_extension(file, &["txt"]) && !may_be_labels(file));
            let named = files.filter_map(|file| Some((split_of_list(&file)?, file)));
            let lists: Vec<_> = named.collect();
            if !lists.is_empty() {
                return Ok(lists);
            }
        }
    }
    Ok(Vec::new())
}
