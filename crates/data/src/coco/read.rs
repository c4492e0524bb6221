//! COCO annotation files and their pictures.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use gridsight_geometry::ImageSize;
use rayon::prelude::*;

use super::contents::Contents;
use super::pictures::Shelf;
use super::stream::Stream;
use crate::assemble::{Log, Part, Reading, UNDIVIDED};
use crate::audit::{UNKNOWN_SIZE, audit, compare_sizes, measure};
use crate::layout::tree::folder_of;
use crate::layout::words::{split_in_name, split_of};
use crate::open::{Pictures, Request};
use crate::{Error, ProblemKind, Sample};

/// How many of a file's pictures are looked for, to choose their folder.
const SAMPLED: usize = 8;

/// Reads `files`, each a split of the dataset in `root`.
pub(crate) fn read(
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Vec<Part>, Error> {
    // Handing each window to the thread pool from outside would cost two sleeps apiece.
    rayon::scope(|_| files.iter().map(|file| read_file(root, file, request, log)).collect())
}

/// The split that a file's name gives, or else its folder's.
pub(crate) fn split_of_file(root: &Path, file: &Path) -> Option<&'static str> {
    let by_folder = || split_of(folder_of(file).strip_prefix(root).ok()?);
    split_in_name(&file.file_stem()?.to_string_lossy()).or_else(by_folder)
}

fn read_file(root: &Path, file: &Path, request: &Request, log: &mut Log) -> Result<Part, Error> {
    let mut contents = Contents::parse(file, &mut Stream::open(file)?, log)?;
    let split = split_of_file(root, file);
    let images = &contents.images;
    let spread = images.iter().step_by(images.len().div_ceil(SAMPLED).max(1));
    let names: Vec<_> = spread.filter_map(|(image, _)| image.file_name.as_deref()).collect();
    let shelf = Shelf::choose(root, file, split, &names, request);

    let probe = shelf.is_stocked && request.need != Pictures::Unread;
    let read_image = |index| read_picture(file, &contents, index, &shelf, probe, request.need);
    let readings: Vec<_> = (0..images.len()).into_par_iter().map(read_image).collect();
    let sought = (!shelf.is_stocked).then_some(shelf.sought);
    let mut part =
        Part { classes: std::mem::take(&mut contents.classes), sought, ..Part::default() };
    let splits = [split.unwrap_or(UNDIVIDED)];
    let add_all = || readings.into_iter().for_each(|reading| part.add(reading, &splits, log));
    // Freeing a large file's records takes as long as this last step.
    rayon::join(add_all, || drop(contents));
    Ok(part)
}

fn read_picture(
    file: &Path,
    contents: &Contents,
    index: usize,
    shelf: &Shelf,
    probe: bool,
    need: Pictures,
) -> Reading {
    let (image, line) = &contents.images[index];
    let annotations: Vec<_> = contents.annotations(index).map(|(it, _)| it).collect();
    let name =
        image.file_name.as_deref().map_or_else(|| format!("{}.jpg", image.id).into(), Cow::from);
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
                    .extend(compare_sizes(file, declared, &path, measured).map(|it| it.at(*line)));
                size = Some(measured);
            }
            Err(problem) => {
                problems.push(problem);
                (lost, size) = (true, declared.or(Some(UNKNOWN_SIZE)));
            }
        }
    }
    if let Some(size) = size.filter(|_| !lost && need != Pictures::Unread) {
        let lines: Vec<_> = contents.annotations(index).map(|(_, line)| line).collect();
        audit(&annotations, size, (file, &lines), Some(&path), &mut problems);
    }
    let size = size.unwrap_or(ImageSize::square(0));
    Reading { sample: Sample { id: image.id.clone(), path, size, annotations }, lost, problems }
}
