//! Reading a format that has a file for each picture, with boxes in pixels.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::labels::{ClassList, Labels, Parse, PictureLabels};
use super::log::Log;
use super::members::{members, report_unpaired};
use super::part::Part;
use super::probe::Probe;
use super::request::{Purpose, Request};
use super::sample::Reading;
use crate::layout::member::Member;
use crate::layout::pairing::Pairing;
use crate::{Error, ImageId};

/// Reads `files`, which are laid out in `root` and have at most `limit` bytes each.
pub(crate) fn read(
    parse: Parse,
    limit: u64,
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Part, Error> {
    let (files, contents) = parse_all(parse, limit, files, log)?;
    let classes = ClassList::gather(root, &contents, log)?;
    let labels_in = |file: usize| &contents[file].pictures[0];

    let pictures = request.pictures_for(root);
    let bases = request.bases(root);
    let stated_name = |file| Some(labels_in(file).name.as_str()).filter(|name| !name.is_empty());
    let mut pairing = Pairing::new(&pictures, &files, &bases, stated_name);
    let mut part =
        Part { classes: classes.unnumbered(), classes_source: root.into(), ..Part::default() };
    let stand_ins: Vec<_>;
    if pairing.is_empty() {
        let sought = vec![bases[0].to_path_buf()];
        let lacks_sizes = (0..files.len()).any(|file| labels_in(file).size.is_none());
        if request.purpose.needs_pictures() || lacks_sizes {
            return Err(Error::NoPictures { path: root.into(), sought });
        }
        part.sought = Some(sought);
        stand_ins = files.iter().map(|file| file.with_extension("jpg")).collect();
        pairing = Pairing::new(&stand_ins, &files, &bases, |_| None);
    }
    report_unpaired(&pairing, log);

    let mut members = members(root, &pairing, log)?;
    members.retain(|member| {
        member.label.is_none_or(|at| labels_in(at).report_boxless(&files[at], &member.picture, log))
    });
    let read_member = |member: &Member| {
        let path = member.picture.to_path_buf();
        let id = ImageId::from_path(&path);
        let labels = member.label.map(|at| (&files[at], labels_in(at)));
        let has_size = labels.is_some_and(|(_, labels)| labels.size.is_some());
        let probe = probe(&path, has_size, request.purpose);
        match labels {
            Some((file, labels)) => {
                Reading::of(path, id, probe, labels.drawn(file, &classes), request.purpose)
            }
            None => Reading::new(path, id, probe, None),
        }
    };
    let readings: Vec<_> = members.par_iter().map(read_member).collect();
    for (reading, member) in readings.into_iter().zip(&members) {
        part.add_member(reading, member, log);
    }
    log.files.extend(files);
    Ok(part)
}

/// For work on labels alone, a file that gives its picture's size can do without the picture.
fn probe(picture: &Path, has_size: bool, purpose: Purpose) -> Probe {
    if has_size && purpose == Purpose::Labels {
        return Probe::Skipped;
    }
    match Probe::of(picture) {
        Probe::Failed(_) if has_size && !purpose.needs_pictures() => Probe::Skipped,
        probe => probe,
    }
}

/// The files that are in the format, and what each says of its one picture. A faulty one is
/// reported, and says nothing.
fn parse_all(
    parse: Parse,
    limit: u64,
    files: &[PathBuf],
    log: &mut Log,
) -> Result<(Vec<PathBuf>, Vec<Labels>), Error> {
    let parse_file = |file: &PathBuf| gridsight_files::read(file, limit).map(|bytes| parse(&bytes));
    let parsed: Vec<_> = files.par_iter().map(parse_file).collect();
    let mut kept = Vec::with_capacity(files.len());
    let mut contents = Vec::with_capacity(files.len());
    for (file, parsed) in files.iter().zip(parsed) {
        let labels = parsed?.unwrap_or_else(|fault| {
            log.problems.push(fault.in_file(file));
            PictureLabels::default().into()
        });
        if !labels.pictures.is_empty() {
            kept.push(file.clone());
            contents.push(labels);
        }
    }
    Ok((kept, contents))
}
