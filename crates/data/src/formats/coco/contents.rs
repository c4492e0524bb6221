//! What one COCO annotation file says, sorted out by image.

use std::path::Path;

use foldhash::HashMap;
use gridsight_geometry::Annotation;
use rayon::prelude::*;

use super::object::{Object, Outlined};
use super::records::{Category, Document, Image};
use crate::json::fields::Name;
use crate::json::source::Options;
use crate::json::stream::{Batches, Stream};
use crate::reading::log::Log;
use crate::reading::shapes::is_plausible;
use crate::{Error, Problem, ProblemKind};

pub(crate) struct Contents {
    /// In ascending order of id.
    pub(super) classes: Vec<(Option<i64>, String)>,
    /// Each with its line, in ascending order of id. No two have the same one.
    pub(super) images: Vec<(Image, u32)>,
    objects: Batches<Object>,
    /// The usable objects by image, and then in the file's order.
    links: Vec<Link>,
}

/// Ties `objects[batch][item]` to its image and class. The limits keep each index within 32 bits.
#[derive(Clone, Copy)]
struct Link {
    image: u32,
    class_id: u32,
    batch: u32,
    item: u32,
}

impl Contents {
    /// Parses `file`, which `open` gives a stream of.
    pub(crate) fn parse<'a>(
        file: &Path,
        open: impl Fn(Options) -> Result<Stream<'a>, Error>,
        log: &mut Log,
    ) -> Result<Self, Error> {
        let mut stream = open(Options::default())?;
        if stream.peek()? == Some(b'[') {
            return Err(stream.error(
                "this is a list, as results are; COCO labels have images, annotations and \
                 categories",
            ));
        }
        let Document { mut images, annotations, mut categories } =
            Document::<Object>::parse(&mut stream)?;
        let Some(mut objects) = annotations else {
            let sought = "a list of \"annotations\"".into();
            return Err(Error::NoLabels { path: file.into(), sought });
        };
        // Outlines are slow to read, so that waits until a box turns out to be missing.
        if objects.iter().flatten().any(|(object, _)| object.needs_outline) {
            let options = Options { keeps_polygons: true, ..Options::default() };
            objects = objects_with_outlines(&mut open(options)?)?;
        }
        drop_placeholder(&mut categories, &objects);
        categories.sort_by_key(|category| category.id.0);
        categories.dedup_by(|a, b| a.id.0 == b.id.0 && a.name == b.name);
        if let Some(pair) = categories.windows(2).find(|pair| pair[0].id.0 == pair[1].id.0) {
            let message = format!("two categories have id {}", pair[0].id.0);
            return Err(Error::invalid(file, None, message));
        }
        sort_images(file, &mut images, log);
        let links = link(file, &objects, &images, &categories, log);
        let classes = categories.iter().map(|it| (Some(it.id.0), it.name())).collect();
        Ok(Self { classes, images, objects, links })
    }

    /// The annotations of `images[image]`.
    pub(crate) fn annotations(&self, image: usize) -> impl Iterator<Item = Annotation> {
        let links = self.links_from(image);
        let count = links.iter().take_while(|link| link.image as usize == image).count();
        links[..count].iter().map(|link| self.object(link).0.annotation(link.class_id as usize))
    }

    /// The line of annotation `index` of `images[image]`.
    pub(super) fn line(&self, image: usize, index: usize) -> u32 {
        self.object(&self.links_from(image)[index]).1
    }

    fn links_from(&self, image: usize) -> &[Link] {
        &self.links[self.links.partition_point(|link| (link.image as usize) < image)..]
    }

    fn object(&self, link: &Link) -> &(Object, u32) {
        &self.objects[link.batch as usize][link.item as usize]
    }
}

fn objects_with_outlines(stream: &mut Stream) -> Result<Batches<Object>, Error> {
    let batches = Document::<Outlined>::parse(stream)?.annotations.unwrap_or_default();
    let unwrapped = |batch: Vec<(Outlined, u32)>| {
        batch.into_iter().map(|(Outlined(object), line)| (object, line)).collect()
    };
    Ok(batches.into_iter().map(unwrapped).collect())
}

/// Roboflow adds a category 0 that is only the others' parent, often under one of their names.
fn drop_placeholder(categories: &mut Vec<Category>, objects: &Batches<Object>) {
    if let [first, rest @ ..] = &categories[..]
        && first.id.0 == 0
        && first.supercategory == Some(Name("none".into()))
        && !rest.is_empty()
        && rest.iter().all(|category| category.supercategory == first.name)
        && objects.iter().flatten().all(|(object, _)| object.category_id != 0)
    {
        categories.remove(0);
    }
}

/// Sorts by id, and keeps the first of the images that have the same one.
fn sort_images(file: &Path, images: &mut Vec<(Image, u32)>, log: &mut Log) {
    images.par_sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
    images.dedup_by(|(later, line), (first, _)| {
        if later.id == first.id && later.file_name != first.file_name {
            let message = format!("two pictures have id {}", later.id);
            log.problems.push(Problem::new(ProblemKind::BadLabel, file, message).at(*line));
        }
        later.id == first.id
    });
}

/// Links each of `objects` that is usable, and reports the rest.
fn link(
    file: &Path,
    objects: &Batches<Object>,
    images: &[(Image, u32)],
    categories: &[Category],
    log: &mut Log,
) -> Vec<Link> {
    let class_ids: HashMap<_, _> = categories.iter().map(|it| it.id.0).zip(0..).collect();
    let images: HashMap<_, _> = images.iter().map(|(image, _)| &image.id).zip(0..).collect();
    let resolve = |object: &Object, image: Option<u32>| {
        let id = &object.image_id;
        let category = object.category_id;
        let (kind, message) = match (image, class_ids.get(&category)) {
            (None, _) => (
                ProblemKind::OrphanLabel,
                format!("an annotation is not used, as \"images\" lacks its image {id}"),
            ),
            (_, None) => (
                ProblemKind::BadLabel,
                format!("\"categories\" lacks id {category}, which image {id} uses"),
            ),
            _ if object.bounds.is_none() => (
                ProblemKind::BadLabel,
                format!("an annotation of image {id} has no bbox, nor a polygon or mask"),
            ),
            _ if !object.bounds.is_some_and(is_plausible) => {
                (ProblemKind::BadLabel, format!("a box of image {id} is far beyond any picture"))
            }
            (Some(image), Some(&class_id)) => return Ok((image, class_id)),
        };
        Err(Problem::new(kind, file, message))
    };
    let link_batch = |(batch, objects): (usize, &Vec<(Object, u32)>)| {
        let mut links = Vec::with_capacity(objects.len());
        let mut problems = Vec::new();
        // Most files list a picture's objects together, so it is looked up once for all of them.
        let mut latest = None;
        let mut image = None;
        for (item, (object, line)) in (0..).zip(objects) {
            let id = &object.image_id;
            if latest.replace(id) != Some(id) {
                image = images.get(id).or_else(|| images.get(&id.respelled()?)).copied();
            }
            match resolve(object, image) {
                Ok((image, class_id)) => {
                    links.push(Link { image, class_id, batch: batch as u32, item });
                }
                Err(problem) => problems.push(problem.at(*line)),
            }
        }
        (links, problems)
    };
    let (links, problems): (Vec<_>, Vec<_>) =
        objects.par_iter().enumerate().map(link_batch).unzip();
    log.problems.extend(problems.into_iter().flatten());
    let mut links = links.concat();
    links.par_sort_by_key(|link| link.image);
    links
}
