//! COCO annotation files and their pictures.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::contents::Contents;
use super::records::Image;
use crate::Error;
use crate::json::has_key;
use crate::json::stream::Stream;
use crate::layout::tree::name_of;
use crate::layout::words::split_of_file;
use crate::reading::labels::stated_size;
use crate::reading::log::Log;
use crate::reading::lookup::{Found, FoundList, NameList, find_pictures};
use crate::reading::part::Part;
use crate::reading::reader::{Method, Reader};
use crate::reading::request::{Purpose, Request};
use crate::reading::sample::{Drawn, Reading};
use crate::sample::UNDIVIDED;

pub(crate) const READER: Reader = Reader {
    name: "COCO",
    extensions: &["json"],
    sniff,
    method: Method::Custom { read, names_pictures: true, labelled_pictures },
};

/// How the names of the official files that hold no boxes start.
const OTHER_TASKS: [&str; 5] =
    ["captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_"];

fn sniff(file: &Path, start: &str) -> bool {
    let name = name_of(file);
    // A damaged file with such a name must be an error, and not a split that is missed.
    let is_named_so = name.starts_with("instances_") || name.ends_with(".coco.json");
    // Results are a list, and Label Studio's notes.json has categories and nothing else.
    let is_other = start.trim_start().starts_with('[')
        || name == "notes.json"
        || OTHER_TASKS.iter().any(|task| name.starts_with(task));
    let keys = ["images", "annotations", "categories", "licenses"];
    !is_other && (is_named_so || keys.iter().any(|key| has_key(start, key)))
}

/// Reads `files`, each a split of the dataset in `root`.
fn read(
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Vec<Part>, Error> {
    log.files.extend_from_slice(files);
    // Handing each window to the thread pool from outside would cost two sleeps apiece.
    rayon::scope(|_| {
        let contents: Vec<_> =
            files.iter().map(|file| parse(file, log)).collect::<Result<_, _>>()?;
        let lists = files.iter().zip(&contents).map(|(file, contents)| NameList {
            file,
            split: split_of_file(root, file),
            names: contents.images.iter().map(|(image, _)| picture_name(image)).collect(),
        });
        let found = find_pictures(root, &lists.collect::<Vec<_>>(), request);
        let parts = files.iter().zip(contents).zip(found).map(|((file, contents), found)| {
            let split = split_of_file(root, file).unwrap_or(UNDIVIDED);
            read_part(file, split, contents, found, request.purpose, log)
        });
        Ok(parts.collect())
    })
}

fn labelled_pictures(file: &Path) -> Vec<String> {
    let Ok(contents) = parse(file, &mut Log::default()) else { return Vec::new() };
    let images = contents.images.iter().enumerate();
    let labelled = images.filter(|(index, _)| contents.annotations(*index).next().is_some());
    labelled.map(|(_, (image, _))| picture_name(image).into()).collect()
}

fn parse(file: &Path, log: &mut Log) -> Result<Contents, Error> {
    Contents::parse(file, |options| Stream::open(file, options), log)
}

fn picture_name(image: &Image) -> Cow<'_, str> {
    image.file_name.as_deref().map_or_else(|| format!("{}.jpg", image.id).into(), Cow::from)
}

fn read_part(
    file: &Path,
    split: &'static str,
    mut contents: Contents,
    found: FoundList,
    purpose: Purpose,
    log: &mut Log,
) -> Part {
    let read_picture = |(index, picture): (usize, Found)| {
        let (image, line) = &contents.images[index];
        let drawn = Drawn {
            file,
            line: Some(*line),
            size: stated_size(image.width.map(f64::from), image.height.map(f64::from)),
            annotations: contents.annotations(index).collect(),
            line_of: |at| Some(contents.line(index, at)),
        };
        Reading::of(picture.path, image.id.clone(), picture.probe, drawn, purpose)
    };
    let readings: Vec<_> = found.pictures.into_par_iter().enumerate().map(read_picture).collect();
    let mut part = Part {
        classes: std::mem::take(&mut contents.classes),
        classes_source: file.into(),
        sought: found.sought,
        ..Part::default()
    };
    let add_all = || readings.into_iter().for_each(|reading| part.add(reading, &[split], log));
    // Freeing a large file's records takes as long as this last step.
    rayon::join(add_all, || drop(contents));
    part
}
