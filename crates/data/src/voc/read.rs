//! A folder of VOC files and their pictures.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_geometry::Annotation;
use rayon::prelude::*;

use super::xml::{self, Document};
use crate::assemble::{Log, Part, Reading};
use crate::audit::{UNKNOWN_SIZE, audit, compare_sizes, measure};
use crate::layout::folder::{members, report_unpaired};
use crate::layout::member::Member;
use crate::layout::pairing::Pairing;
use crate::open::{Pictures, Request};
use crate::wording::listed;
use crate::{Error, ImageId, Sample, limits, yolo};

/// Reads `files`, which are laid out in `root`.
pub(crate) fn read(
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Part, Error> {
    let (files, documents) = parse_all(files, log)?;
    let classes = class_names(root, &documents)?;
    let class_ids: HashMap<_, _> = classes.iter().map(String::as_str).zip(0..).collect();

    let (pictures, bases) = (request.pictures_for(root), request.bases(root));
    let declared = |label: usize| documents[label].file_name.as_deref();
    let mut pairing = Pairing::new(&pictures, &files, &bases, declared);
    let mut part = Part::default();
    let imagined: Vec<_>;
    if pairing.is_empty() {
        let sought = vec![bases[0].to_path_buf()];
        if request.need != Pictures::Unread || documents.iter().any(|it| it.size.is_none()) {
            return Err(Error::NoPictures { path: root.into(), sought });
        }
        part.sought = Some(sought);
        imagined = files.iter().map(|file| file.with_extension("jpg")).collect();
        pairing = Pairing::new(&imagined, &files, &bases, |_| None);
    }
    report_unpaired(&pairing, log);

    let members = members(root, &pairing, log)?;
    let read_member = |member: &Member| {
        let labels = member.label.map(|label| (&*files[label], &documents[label]));
        let is_sized = labels.is_some_and(|(_, document)| document.size.is_some());
        let probe = request.need != Pictures::Unread || !is_sized;
        read_picture(&member.picture, probe, labels, &class_ids)
    };
    let readings: Vec<_> = members.par_iter().map(read_member).collect();
    part.add_members(readings, &members, log);
    part.classes = classes.into_iter().map(|name| (None, name)).collect();
    Ok(part)
}

/// The files that are VOC annotations, and what they say. A faulty one says nothing.
fn parse_all(files: &[PathBuf], log: &mut Log) -> Result<(Vec<PathBuf>, Vec<Document>), Error> {
    let parse = |file: &PathBuf| {
        gridsight_files::read(file, limits::LABEL_FILE_BYTES).map(|bytes| xml::parse(file, &bytes))
    };
    let parsed: Vec<_> = files.par_iter().map(parse).collect();
    let (mut kept, mut others) = ((Vec::new(), Vec::new()), Vec::new());
    for (file, parsed) in files.iter().zip(parsed) {
        match parsed? {
            Ok(Some(document)) => kept.extend([(file.clone(), document)]),
            Ok(None) => others.push(file),
            Err(problem) => {
                log.problems.push(problem);
                kept.extend([(file.clone(), Document::default())]);
            }
        }
    }
    if !others.is_empty() {
        log.note(format!("left out XML that is not a VOC annotation: {}", listed(others)));
    }
    Ok(kept)
}

/// The classes that a file of names in `root` lists, if it is about these labels, and then the
/// rest in alphabetical order.
fn class_names(root: &Path, documents: &[Document]) -> Result<Vec<String>, Error> {
    let objects = documents.iter().flat_map(|document| &document.objects);
    let mut used = BTreeSet::new();
    used.extend(objects.map(|object| object.name.as_str()));
    let mut names = match yolo::names::file_in(root) {
        Some(file) => yolo::names::read(&file)?,
        None => Vec::new(),
    };
    if names.iter().filter(|name| used.remove(name.as_str())).count() == 0 {
        names.clear();
    }
    names.extend(used.into_iter().map(String::from));
    Ok(names)
}

fn read_picture(
    picture: &Path,
    probe: bool,
    labels: Option<(&Path, &Document)>,
    class_ids: &HashMap<&str, usize>,
) -> Reading {
    let mut problems = Vec::new();
    let declared = labels.and_then(|(_, document)| document.size);
    let measured = match probe {
        true => measure(picture).map_err(|problem| problems.push(problem)).ok(),
        false => declared,
    };
    let size = measured.or(declared).unwrap_or(UNKNOWN_SIZE);
    let objects = labels.map_or(&[][..], |(_, document)| &document.objects);
    let annotations: Vec<_> = (objects.iter())
        .map(|object| Annotation { class_id: class_ids[&*object.name], ..object.annotation })
        .collect();
    if let Some((file, _)) = labels.filter(|_| measured.is_some()) {
        let lines: Vec<_> = objects.iter().map(|object| object.line).collect();
        problems.extend(compare_sizes(file, declared, picture, size));
        audit(&annotations, size, (file, &lines), None, &mut problems);
    }
    let sample =
        Sample { id: ImageId::from_path(picture), path: picture.into(), size, annotations };
    Reading { sample, lost: measured.is_none(), problems }
}
