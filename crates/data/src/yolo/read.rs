//! YOLO label files and their pictures.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_geometry::{Annotation, Xywh};
use rayon::prelude::*;

use super::manifest::Manifest;
use super::names;
use super::rows::{Shape, looks_like_rows, parse_row};
use crate::assemble::{Log, Part, Reading};
use crate::audit::{UNKNOWN_SIZE, audit, measure};
use crate::layout::folder::{members, report_unpaired};
use crate::layout::member::Member;
use crate::layout::pairing::Pairing;
use crate::open::Request;
use crate::text::{lines, start_of};
use crate::wording::{count, some_of};
use crate::{Error, ImageId, Problem, ProblemKind, Sample, limits};

/// Reads `files`, which are laid out in `root` with no file to describe them.
pub(crate) fn read(
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Part, Error> {
    let (pictures, bases) = (request.pictures_for(root), request.bases(root));
    let pairing = Pairing::new(&pictures, files, &bases, |_| None);
    if pairing.is_empty() {
        return Err(Error::NoPictures { path: root.into(), sought: vec![bases[0].into()] });
    }
    report_unpaired(&pairing, log);
    let members = members(root, &pairing, log)?;
    read_members(&members, files, &names::common(root, files)?, log)
}

/// Reads the pictures and label `files` of `members`, with the classes of `manifest`.
pub(super) fn read_members(
    members: &[Member],
    files: &[PathBuf],
    manifest: &Manifest,
    log: &mut Log,
) -> Result<Part, Error> {
    let class_ids: HashMap<_, _> = manifest.names.keys().copied().zip(0..).collect();
    let file = |member: &Member| member.label.map(|label| &*files[label]);
    // A stray text file, such as somebody's notes, does not stand for a picture.
    let holds_rows = |member| file(member).is_some_and(|file| looks_like_rows(&start_of(file)));
    let members: Vec<_> = members.iter().filter(|it| !it.is_absent || holds_rows(it)).collect();
    let read_member =
        |member: &&Member| read_picture(&member.picture, file(member), manifest.shape, &class_ids);
    let readings: Vec<_> = members.par_iter().map(read_member).collect::<Result<_, _>>()?;

    let mut names = manifest.names.clone();
    if names.is_empty() {
        let annotations = readings.iter().flat_map(|reading| &reading.sample.annotations);
        let used = annotations.map(|annotation| annotation.class_id + 1).max();
        let total = used.max(manifest.class_count).unwrap_or(0);
        names = names::numbered((0..total).map(|number| number.to_string()));
        log.note("found no class names, such as a classes.txt, so the numbers serve".into());
    } else if let Some(stated) = manifest.class_count.filter(|stated| *stated != names.len()) {
        log.note(format!(
            "the names are used, of which there are {} and not {stated}",
            names.len()
        ));
    }
    if names.keys().copied().ne(0..names.len()) {
        let (numbers, classes) = (some_of(names.keys()), count(names.len(), "class"));
        log.note(format!("the class numbers have gaps ({numbers}), and make {classes}"));
    }
    let classes = names.into_iter().map(|(number, name)| (Some(number as i64), name)).collect();
    let mut part = Part { classes, ..Part::default() };
    part.add_members(readings, members, log);
    Ok(part)
}

/// `class_ids` gives the class of each number that has a name; if it is empty, they are the same.
fn read_picture(
    picture: &Path,
    labels: Option<&Path>,
    shape: Shape,
    class_ids: &HashMap<usize, usize>,
) -> Result<Reading, Error> {
    let (mut problems, mut annotations, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
    let measured = measure(picture).map_err(|problem| problems.push(problem)).ok();
    let size = measured.unwrap_or(UNKNOWN_SIZE);
    let (across, down) = (f64::from(size.width), f64::from(size.height));
    let annotation = |row: &str| {
        let (number, Xywh { x, y, width, height }) = parse_row(row, shape)?;
        let class_id = class_ids.get(&number).copied().or(class_ids.is_empty().then_some(number));
        let class_id = class_id.ok_or_else(|| {
            format!("class {number} is not among the {}", count(class_ids.len(), "named class"))
        })?;
        Ok::<_, String>(Annotation::new(
            class_id,
            [x * across, y * down, width * across, height * down],
        ))
    };
    if let Some(file) = labels {
        let text = gridsight_files::read_text(file, limits::LABEL_FILE_BYTES)?;
        let mut faults = 0;
        for (number, row) in lines(&text).filter(|(_, row)| !row.starts_with('#')) {
            match annotation(row) {
                Ok(annotation) => {
                    annotations.push(annotation);
                    numbers.push(number);
                }
                // A file that is not labels at all need not be quoted line by line.
                Err(_) if faults == 100 => break,
                Err(message) => {
                    problems.push(Problem::new(ProblemKind::BadLabel, file, message).at(number));
                    faults += 1;
                }
            }
        }
        audit(&annotations, size, (file, &numbers), None, &mut problems);
    }
    let sample =
        Sample { id: ImageId::from_path(picture), path: picture.into(), size, annotations };
    Ok(Reading { sample, lost: measured.is_none(), problems })
}
