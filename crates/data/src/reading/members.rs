//! Sorting paired pictures into splits, by their folders or by lists such as VOC's `ImageSets`.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use gridsight_files::has_extension;

use super::log::Log;
use crate::layout::claims::{Claim, false_claims};
use crate::layout::member::{Member, missing_members};
use crate::layout::namesakes::Namesakes;
use crate::layout::pairing::{Pairing, Placed};
use crate::layout::text_files::may_be_rows;
use crate::layout::tree::Tree;
use crate::layout::words::{names_pictures, split_of_list};
use crate::sample::UNDIVIDED;
use crate::text::{lines, read_list};
use crate::wording::quoted;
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
        }
    }
    let absent = missing_members(pairing, &members);
    members.extend(absent.into_iter().filter(|member| !member.splits.is_empty()));
    if members.iter().all(|member| member.splits == [UNDIVIDED]) {
        apply_lists(root, &mut members, log)?;
    }
    Ok(members)
}

/// Reports label files that have no picture, or several.
pub(crate) fn report_unpaired(pairing: &Pairing, log: &mut Log) {
    let mut claims = vec![0; pairing.labels.len()];
    for &label in pairing.label_of.iter().flatten() {
        claims[label] += 1;
    }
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
    let texts = lists.iter().map(|(_, list)| read_list(list)).collect::<Result<Vec<_>, _>>()?;
    let mut entries = Vec::new();
    for ((split, list), text) in lists.iter().zip(&texts) {
        log.files.push(list.clone());
        for (line, written) in lines(text) {
            let found = find_members(written, &namesakes, members);
            entries.push(Entry { split, list, line, written, found });
        }
    }
    let with_folders =
        entries.iter().enumerate().filter(|(_, it)| it.written.contains(['/', '\\']));
    let claims = with_folders.filter_map(|(at, entry)| {
        let found = &members[*entry.found.first()?].picture;
        Some((at, Claim { written: entry.written, found, is_literal: false }))
    });
    for at in false_claims(claims, &[root]) {
        entries[at].found.clear();
    }
    for Entry { split, list, line, written, found } in entries {
        if found.is_empty() {
            let message = format!("there is no picture for {}", quoted(written));
            log.problems.push(Problem::new(ProblemKind::MissingPicture, list, message).at(line));
        }
        for index in found {
            let splits = &mut members[index].splits;
            splits.retain(|&known| known != UNDIVIDED && known != split);
            splits.push(split);
        }
    }
    Ok(())
}

/// One line of a list, and the members that it names.
struct Entry<'a> {
    split: &'static str,
    list: &'a Path,
    line: u32,
    written: &'a str,
    found: Vec<usize>,
}

fn find_members(line: &str, namesakes: &Namesakes, members: &[Member]) -> Vec<usize> {
    // Some lists follow the name with a flag or with the label file.
    let first_word = line.split_whitespace().next().unwrap_or(line);
    for name in [line, first_word] {
        let found = namesakes.closest(name);
        let is_exact = |index: &usize| members[*index].picture.file_stem() == Some(name.as_ref());
        if found.iter().any(is_exact) {
            return found.iter().copied().filter(is_exact).collect();
        } else if !found.is_empty() {
            return found.into();
        }
    }
    Vec::new()
}

/// The lists named after splits, from the first folder that has any.
fn split_lists(root: &Path) -> Result<Vec<(&'static str, PathBuf)>, Error> {
    for folder in [root.join("ImageSets/Main"), root.join("ImageSets"), root.into()] {
        if folder.is_dir() {
            let files = Tree::scan_flat(&folder)?.texts.into_iter();
            let files = files.filter(|file| has_extension(file, &["txt"]) && !may_be_rows(file));
            let named = files.filter_map(|file| Some((split_of_list(&file)?, file)));
            let lists: Vec<_> = named.collect();
            if !lists.is_empty() {
                return Ok(lists);
            }
        }
    }
    Ok(Vec::new())
}
