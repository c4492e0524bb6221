//! Reading a format whose files each label many pictures, by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::labels::{ClassList, Labels, Parse, PictureLabels};
use super::log::Log;
use super::lookup::{NameList, find_pictures};
use super::part::Part;
use super::request::Request;
use super::sample::Reading;
use crate::layout::tree::{folder_of, name_of};
use crate::layout::words::{loose_name, loose_name_of, split_of, split_of_file};
use crate::sample::UNDIVIDED;
use crate::{Error, ImageId, limits};

/// A picture's labels, and the file that has them.
type Entry<'a> = (&'a Path, &'a PictureLabels);

/// Reads `files`, which are laid out in `root`. There is a part for each folder and split.
pub(crate) fn read(
    parse: Parse,
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Vec<Part>, Error> {
    let parse_file = |file: &PathBuf| -> Result<Labels, Error> {
        let bytes = gridsight_files::read(file, limits::LISTING_BYTES)?;
        Ok(parse(&bytes).map_err(|fault| fault.in_file(file))?)
    };
    let mut contents: Vec<_> = files.par_iter().map(parse_file).collect::<Result<_, _>>()?;
    for (file, labels) in files.iter().zip(&mut contents) {
        log.problems.extend(labels.faults.drain(..).map(|fault| fault.in_file(file)));
    }
    log.files.extend_from_slice(files);
    let classes = ClassList::gather(root, &contents, log)?;

    let groups = group(root, files, &contents)?;
    let lists = groups.iter().map(|(&(_, split), entries)| NameList {
        file: entries[0].0,
        split,
        names: entries.iter().map(|(_, labels)| labels.name.as_str().into()).collect(),
    });
    let found = find_pictures(root, &lists.collect::<Vec<_>>(), request);

    let base = request.bases(root)[0];
    let mut parts = Vec::new();
    for ((&(_, split), entries), found) in groups.iter().zip(found) {
        let mut part = Part {
            classes: classes.unnumbered(),
            classes_source: root.into(),
            sought: found.sought,
            ..Part::default()
        };
        for (&(file, labels), picture) in entries.iter().zip(found.pictures) {
            if labels.report_boxless(file, &picture.path, log) {
                let by_folder = || split_of(folder_of(&picture.path).strip_prefix(base).ok()?);
                let split = split.or_else(by_folder).unwrap_or(UNDIVIDED);
                let id = ImageId::from_path(&picture.path);
                let drawn = labels.drawn(file, &classes);
                part.add(
                    Reading::of(picture.path, id, picture.probe, drawn, request.purpose),
                    &[split],
                    log,
                );
            }
        }
        parts.push(part);
    }
    Ok(parts)
}

type Groups<'a> = BTreeMap<(&'a Path, Option<&'static str>), Vec<Entry<'a>>>;

/// Sorts the pictures by their file's folder and their split.
fn group<'a>(
    root: &Path,
    files: &'a [PathBuf],
    contents: &'a [Labels],
) -> Result<Groups<'a>, Error> {
    let mut groups = Groups::new();
    let mut first_file = HashMap::default();
    for (file, labels) in files.iter().zip(contents) {
        for picture in &labels.pictures {
            // A file that is named after its picture, such as `test_1.json`, names no split.
            let split_of_name = match loose_name(&picture.name) == loose_name_of(file) {
                true => folder_of(file).strip_prefix(root).ok().and_then(split_of),
                false => split_of_file(root, file),
            };
            let key = (folder_of(file), picture.split.or(split_of_name));
            if let Some(earlier) = first_file.insert((key, &picture.name), file) {
                let message = match earlier == file {
                    true => {
                        format!("{} is listed twice; give all its boxes in one place", picture.name)
                    }
                    false => format!(
                        "{} is labelled in {} too; give the one file that is meant",
                        picture.name,
                        name_of(earlier)
                    ),
                };
                return Err(Error::invalid(file, picture.line, message));
            }
            groups.entry(key).or_default().push((file, picture));
        }
    }
    // A file of all the pictures often lies beside the files that it was divided into.
    let divided = first_file.keys().filter(|((_, split), _)| split.is_some());
    let divided: HashSet<_> = divided.map(|&((folder, _), name)| (folder, name)).collect();
    groups.retain(|&(folder, split), entries| {
        entries
            .retain(|(_, picture)| split.is_some() || !divided.contains(&(folder, &picture.name)));
        !entries.is_empty()
    });
    Ok(groups)
}
