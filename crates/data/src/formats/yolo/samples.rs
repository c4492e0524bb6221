//! From YOLO label files and their pictures to samples.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_geometry::Annotation;
use rayon::prelude::*;

use super::manifest::{Manifest, Names};
use super::rows::{Row, in_pixels, parse_rows};
use super::shape::{SCORES_FIRST, Shape, Task, decide, have_scores_first};
use crate::layout::member::Member;
use crate::layout::text_files::looks_like_rows;
use crate::problem::Fault;
use crate::reading::log::Log;
use crate::reading::part::Part;
use crate::reading::probe::Probe;
use crate::reading::request::Purpose;
use crate::reading::sample::Reading;
use crate::text::start_of;
use crate::wording::{count, some_of};
use crate::{Error, ImageId, limits};

/// A picture, and the rows that are yet to become its boxes.
struct Parsed<'a> {
    reading: Reading,
    /// The label file, or the picture if it has none.
    file: &'a Path,
    rows: Vec<Row>,
}

/// Reads the pictures and label `files` of `members`, with the classes of `manifest`.
pub(super) fn read_members(
    members: &[Member],
    files: &[PathBuf],
    manifest: &Manifest,
    purpose: Purpose,
    log: &mut Log,
) -> Result<Part, Error> {
    let file_of = |member: &Member| member.label.map(|label| &*files[label]);
    // A stray text file, such as somebody's notes, does not stand for a picture.
    let holds_rows = |member| file_of(member).is_some_and(|file| looks_like_rows(&start_of(file)));
    let members: Vec<_> = members.iter().filter(|it| !it.is_absent || holds_rows(it)).collect();
    let parsed =
        members.par_iter().map(|member| parse(&member.picture, file_of(member), manifest.task));
    let parsed: Vec<_> = parsed.collect::<Result<_, _>>()?;

    let shape = choose_shape(&parsed, manifest.task, log);
    let names = class_names(manifest, &parsed, log);
    let class_ids: HashMap<_, _> = names.keys().copied().zip(0..).collect();
    let readings: Vec<_> =
        parsed.into_par_iter().map(|it| it.finish(shape, &class_ids, purpose)).collect();

    let mut part = Part {
        classes: names.into_iter().map(|(number, name)| (Some(number as i64), name)).collect(),
        classes_source: manifest.names_source().into(),
        ..Part::default()
    };
    for (reading, member) in readings.into_iter().zip(members) {
        part.add_member(reading, member, log);
    }
    Ok(part)
}

fn parse<'a>(picture: &'a Path, file: Option<&'a Path>, task: Task) -> Result<Parsed<'a>, Error> {
    let mut reading =
        Reading::new(picture.into(), ImageId::from_path(picture), Probe::of(picture), None);
    let Some(file) = file else { return Ok(Parsed { reading, file: picture, rows: Vec::new() }) };
    let (rows, faults) =
        parse_rows(&gridsight_files::read_text(file, limits::LABEL_FILE_BYTES)?, task);
    reading.problems.extend(faults.into_iter().map(|fault| fault.in_file(file)));
    Ok(Parsed { reading, file, rows })
}

impl Parsed<'_> {
    /// `class_ids` gives the class of each number.
    fn finish(self, shape: Shape, class_ids: &HashMap<usize, usize>, purpose: Purpose) -> Reading {
        let Self { mut reading, file, mut rows } = self;
        let size = reading.sample.size;
        let annotation = |row: &Row| {
            let class_id = class_ids.get(&row.class).ok_or_else(|| {
                format!(
                    "class {} is not among the {}",
                    row.class,
                    count(class_ids.len(), "named class")
                )
            })?;
            Ok::<_, String>(Annotation::new(*class_id, in_pixels(row.bounds(shape)?, size)))
        };
        reading.sample.annotations.reserve_exact(rows.len());
        rows.retain(|row| match annotation(row) {
            Ok(annotation) => {
                reading.sample.annotations.push(annotation);
                true
            }
            Err(message) => {
                reading.problems.push(Fault::at(row.line, message).in_file(file));
                false
            }
        });
        let mut findings = reading.order_corners();
        findings.extend(reading.audit(purpose));
        reading.report(findings, file, |index| Some(rows[index].line));
        reading
    }
}

/// Decides what the rows that are longer than a box are, and says so.
fn choose_shape(parsed: &[Parsed], task: Task, log: &mut Log) -> Shape {
    let rows = || parsed.iter().flat_map(|file| &file.rows);
    if have_scores_first(rows().filter_map(Row::box_and_score)) {
        report_first(parsed, |row| row.count == 5, |_| SCORES_FIRST.into(), log);
    }
    let long_rows: Vec<_> = rows().filter_map(|row| row.long.as_deref()).collect();
    let is_mixed = |file: &Parsed| {
        file.rows.iter().any(|row| row.long.is_some()) && file.rows.iter().any(|row| row.count == 4)
    };
    let Some(shape) = decide(&long_rows, parsed.iter().any(is_mixed), task) else {
        let message = |row: &Row| {
            format!(
                "rows of {} values are ambiguous: each may be a polygon, or a box and then \
                 keypoints or other columns. Say which in data.yaml, with `task: segment` or \
                 `task: detect`",
                row.count
            )
        };
        report_first(parsed, |row| row.long.is_some(), message, log);
        return Shape::Box;
    };
    let polygons = if shape == Shape::Box { 0 } else { long_rows.len() };
    let with_extras = rows().filter(|row| row.count > 4).count() - polygons;
    if polygons > 0 {
        log.note(format!(
            "read {} as polygons, each giving the box around it",
            count(polygons, "row")
        ));
    }
    if with_extras > 0 {
        let rows = count(with_extras, "row");
        log.note(format!(
            "passed over what follows the box in {rows}, such as a score or keypoints"
        ));
    }
    shape
}

/// Reports a fault of the whole dataset at the first row that `shows` it.
fn report_first(
    parsed: &[Parsed],
    shows: impl Fn(&Row) -> bool,
    message: impl Fn(&Row) -> String,
    log: &mut Log,
) {
    let mut rows = parsed.iter().flat_map(|it| it.rows.iter().map(|row| (it.file, row)));
    if let Some((file, row)) = rows.find(|(_, row)| shows(row)) {
        log.problems.push(Fault::at(row.line, message(row)).in_file(file));
    }
}

/// Notes the label files as read, except strays that are not rows: they may be in another format.
pub(super) fn note_files(files: &[PathBuf], used: &[bool], log: &mut Log) {
    for (file, &is_used) in files.iter().zip(used) {
        if is_used || looks_like_rows(&start_of(file)) {
            log.files.push(file.clone());
        } else {
            log.seen.texts.push(file.clone());
        }
    }
}

/// The names in `manifest`, or else the numbers up to the highest.
fn class_names(manifest: &Manifest, parsed: &[Parsed], log: &mut Log) -> Names {
    let names = &manifest.names;
    if names.is_empty() {
        log.note("found no class names, such as a classes.txt, so the numbers serve".into());
        let used = parsed.iter().flat_map(|file| &file.rows).map(|row| row.class + 1).max();
        let total = used.max(manifest.class_count).unwrap_or(0);
        return (0..total).map(|number| (number, number.to_string())).collect();
    }
    if let Some(stated) = manifest.class_count.filter(|stated| *stated != names.len()) {
        log.note(format!(
            "the names are used, of which there are {} and not {stated}",
            names.len()
        ));
    }
    if names.keys().copied().ne(0..names.len()) {
        let classes = count(names.len(), "class");
        log.note(format!(
            "the class numbers have gaps ({}), and make {classes}",
            some_of(names.keys())
        ));
    }
    names.clone()
}
