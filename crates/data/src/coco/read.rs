//! COCO annotation files and their pictures.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_geometry::{Annotation, ImageSize};
use rayon::prelude::*;

use super::pictures::Shelf;
use super::records::{Category, Document, Image, Object};
use super::stream::{Batches, Stream};
use crate::assemble::{Log, Part, Reading, UNDIVIDED};
use crate::audit::{UNKNOWN_SIZE, audit, compare_sizes, is_plausible, measure};
use crate::layout::tree::folder_of;
use crate::layout::words::{split_in_name, split_of};
use crate::open::{Pictures, Request};
use crate::{Error, ImageId, Problem, ProblemKind, Sample};

/// How many of a file's pictures are looked for, to choose their folder.
const SAMPLED: usize = 8;

/// Reads `files`, each a split of the dataset in `root`.
pub(crate) fn read(
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Vec<Part>, Error> {
    files.iter().map(|file| read_file(root, file, request, log)).collect()
}

/// The split that a file's name gives, or else its folder's.
pub(crate) fn split_of_file(root: &Path, file: &Path) -> Option<&'static str> {
    let by_folder = || split_of(folder_of(file).strip_prefix(root).ok()?);
    split_in_name(&file.file_stem()?.to_string_lossy()).or_else(by_folder)
}

fn read_file(root: &Path, file: &Path, request: &Request, log: &mut Log) -> Result<Part, Error> {
    let contents = Contents::parse(file, &mut Stream::open(file)?, log)?;
    let split = split_of_file(root, file);
    let images = &contents.images;
    let spread = images.iter().step_by(images.len().div_ceil(SAMPLED).max(1));
    let names: Vec<_> = spread.filter_map(|it| it.image.file_name.as_deref()).collect();
    let shelf = Shelf::choose(root, file, split, &names, request);

    let probe = shelf.is_stocked && request.need != Pictures::Unread;
    let read_image = |image| read_picture(file, image, &shelf, probe, request.need);
    let readings: Vec<_> = contents.images.into_par_iter().map(read_image).collect();
    let sought = (!shelf.is_stocked).then_some(shelf.sought);
    let mut part = Part { classes: contents.classes, sought, ..Part::default() };
    for reading in readings {
        part.add(reading, &[split.unwrap_or(UNDIVIDED)], log);
    }
    Ok(part)
}

fn read_picture(
    file: &Path,
    labelled: Labelled,
    shelf: &Shelf,
    probe: bool,
    need: Pictures,
) -> Reading {
    let Labelled { image, line, annotations, lines } = labelled;
    let name = image.file_name.unwrap_or_else(|| format!("{}.jpg", image.id));
    let sides =
        image.width.zip(image.height).map(|(width, height)| (width.0 as u32, height.0 as u32));
    let declared =
        sides.map(|(width, height)| ImageSize::new(width, height)).filter(|it| it.pixels() > 0);
    let (mut path, mut size, mut problems) = (shelf.path(&name), declared, Vec::new());
    let mut lost = false;
    if probe {
        let mut measured = measure(&path);
        if measured.as_ref().is_err_and(|problem| problem.kind == ProblemKind::MissingPicture)
            && let Some(found) = shelf.search(&name)
        {
            (path, measured) = (found.into(), measure(found));
        }
        match measured {
            Ok(measured) => {
                problems
                    .extend(compare_sizes(file, declared, &path, measured).map(|it| it.at(line)));
                size = Some(measured);
            }
            Err(problem) => {
                problems.push(problem);
                (lost, size) = (true, declared.or(Some(UNKNOWN_SIZE)));
            }
        }
    }
    if let Some(size) = size.filter(|_| !lost && need != Pictures::Unread) {
        audit(&annotations, size, (file, &lines), Some(&path), &mut problems);
    }
    let size = size.unwrap_or(ImageSize::square(0));
    Reading { sample: Sample { id: image.id, path, size, annotations }, lost, problems }
}

/// A file's annotations, sorted out by image.
pub(crate) struct Contents {
    /// In ascending order of id.
    classes: Vec<(Option<i64>, String)>,
    images: Vec<Labelled>,
}

struct Labelled {
    image: Image,
    line: u32,
    annotations: Vec<Annotation>,
    /// The line of each annotation.
    lines: Vec<u32>,
}

impl Contents {
    pub(crate) fn parse(file: &Path, stream: &mut Stream, log: &mut Log) -> Result<Self, Error> {
        if stream.peek()? == Some(b'[') {
            let message = "this is a list, as results are; COCO labels have images, annotations and categories";
            return Err(stream.error(message));
        }
        let Document { images, annotations, mut categories } = Document::<Object>::parse(stream)?;
        let Some(objects) = annotations else {
            return Err(Error::NoLabels {
                path: file.into(),
                sought: "a list of \"annotations\"".into(),
            });
        };
        drop_placeholder(&mut categories, &objects);
        categories.sort_by_key(|category| category.id.0);
        categories.dedup_by(|a, b| a.id.0 == b.id.0 && a.name == b.name);
        if let Some(pair) = categories.windows(2).find(|pair| pair[0].id.0 == pair[1].id.0) {
            return Err(Error::invalid(
                file,
                None,
                format!("two categories have id {}", pair[0].id.0),
            ));
        }
        let images = group(file, images, objects, &categories, log);
        let classes = categories.iter().map(|it| (Some(it.id.0), it.name())).collect();
        Ok(Self { classes, images })
    }
}

/// Roboflow adds a category 0 that is only the others' parent, often under one of their names.
fn drop_placeholder(categories: &mut Vec<Category>, objects: &Batches<Object>) {
    if let [first, rest @ ..] = &categories[..]
        && first.id.0 == 0
        && first.supercategory == Some("none".into())
        && !rest.is_empty()
        && rest.iter().all(|category| category.supercategory == first.name)
        && objects.iter().flatten().all(|(object, _)| object.category_id.0 != 0)
    {
        categories.remove(0);
    }
}

fn group(
    file: &Path,
    images: Vec<(Image, u32)>,
    objects: Batches<Object>,
    categories: &[Category],
    log: &mut Log,
) -> Vec<Labelled> {
    let mut report = |kind, line, message: String| {
        log.problems.push(Problem::new(kind, file, message).at(line));
    };
    let mut index: HashMap<ImageId, usize> = HashMap::default();
    index.reserve(images.len());
    let mut labelled: Vec<Labelled> = Vec::with_capacity(images.len());
    for (image, line) in images {
        let at = *index.entry(image.id.clone()).or_insert(labelled.len());
        if at == labelled.len() {
            labelled.push(Labelled { image, line, annotations: Vec::new(), lines: Vec::new() });
        } else if labelled[at].image.file_name != image.file_name {
            report(ProblemKind::BadLabel, line, format!("two pictures have id {}", image.id));
        }
    }

    let class_ids: HashMap<_, _> = categories.iter().map(|it| it.id.0).zip(0..).collect();
    for (object, line) in objects.into_iter().flatten() {
        let Object { image_id, category_id, bbox, area, iscrowd, difficult } = object;
        let at = index.get(&image_id).or_else(|| index.get(&image_id.respelled()?));
        match (at, class_ids.get(&category_id.0)) {
            (None, _) => {
                let message =
                    format!("an annotation is not used, as \"images\" lacks its image {image_id}");
                report(ProblemKind::OrphanLabel, line, message);
            }
            (_, None) => {
                let message = format!(
                    "\"categories\" lacks id {}, which image {image_id} uses",
                    category_id.0
                );
                report(ProblemKind::BadLabel, line, message);
            }
            _ if !is_plausible(bbox.0) => {
                let message = format!("a box of image {image_id} is far beyond any picture");
                report(ProblemKind::BadLabel, line, message);
            }
            (Some(&at), Some(&class_id)) => {
                let plain = Annotation::new(class_id, bbox.0);
                let area = area.map_or(plain.area, |area| area.0);
                let annotation =
                    Annotation { area, crowd: iscrowd.0, difficult: difficult.0, ..plain };
                labelled[at].annotations.push(annotation);
                labelled[at].lines.push(line);
            }
        }
    }
    labelled
}
