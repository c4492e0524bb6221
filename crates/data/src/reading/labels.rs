//! What a label file says, whatever its format. Classes are still names, and pictures too.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use gridsight_geometry::{Annotation, ImageSize, Xywh};

use super::log::Log;
use super::sample::Drawn;
use super::shapes::is_plausible;
use crate::layout::text_files::{name_files_in, read_names};
use crate::problem::Fault;
use crate::text::composed;
use crate::wording::{count, some_of};
use crate::{Error, Problem, ProblemKind};

/// Parses a file's bytes.
pub(crate) type Parse = fn(&[u8]) -> Result<Labels, Fault>;

/// The contents of one file.
#[derive(Debug, Default)]
pub(crate) struct Labels {
    /// The classes in their order, if the file lists them.
    pub(crate) classes: Vec<String>,
    /// None if the file turns out to be of another format.
    pub(crate) pictures: Vec<PictureLabels>,
    /// Faults that did not keep the rest of the file from being read.
    pub(crate) faults: Vec<Fault>,
}

impl From<PictureLabels> for Labels {
    fn from(picture: PictureLabels) -> Self {
        Self { pictures: vec![picture], ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub(crate) struct PictureLabels {
    /// The picture's file as written; empty if it is not.
    pub(crate) name: String,
    /// The size of the picture when it was labelled.
    pub(crate) size: Option<ImageSize>,
    pub(crate) split: Option<&'static str>,
    pub(crate) line: Option<u32>,
    pub(crate) objects: Vec<Object>,
    /// The kind of each shape that has no box, such as `point`.
    pub(crate) boxless: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Object {
    pub(crate) class: String,
    /// In pixels.
    pub(crate) bounds: Xywh,
    pub(crate) difficult: bool,
    pub(crate) line: Option<u32>,
}

impl Object {
    pub(crate) fn new(class: &str, bounds: Xywh, line: Option<u32>) -> Result<Self, Fault> {
        let fault = |message: &str| Err(Fault { line, message: message.into() });
        match class.trim() {
            "" => fault("a box has no class name"),
            _ if !is_plausible(bounds) => fault("a box's corners are far beyond any picture"),
            class => Ok(Self { class: composed(class).into(), bounds, difficult: false, line }),
        }
    }
}

/// The size that a file gives, unless a side is missing or 0.
pub(crate) fn stated_size(width: Option<f64>, height: Option<f64>) -> Option<ImageSize> {
    Some(ImageSize::new(width? as u32, height? as u32)).filter(|size| size.pixels() > 0)
}

impl PictureLabels {
    /// The boxes, with their classes numbered. `file` holds them.
    pub(crate) fn drawn<'a>(
        &'a self,
        file: &'a Path,
        classes: &ClassList,
    ) -> Drawn<'a, impl Fn(usize) -> Option<u32>> {
        let annotation = |object: &Object| Annotation {
            difficult: object.difficult,
            ..Annotation::new(classes.ids[&object.class], object.bounds)
        };
        Drawn {
            file,
            line: self.line,
            size: self.size,
            annotations: self.objects.iter().map(annotation).collect(),
            line_of: |index: usize| self.objects[index].line,
        }
    }

    /// Reports the shapes that have no box. Returns whether `picture` can still be used: with
    /// nothing but such shapes, it would pass for a background.
    pub(crate) fn report_boxless(&self, file: &Path, picture: &Path, log: &mut Log) -> bool {
        if self.boxless.is_empty() {
            return true;
        }
        let is_usable = !self.objects.is_empty();
        let message = format!(
            "{} of {} cannot be a box ({}), so {}",
            count(self.boxless.len(), "shape"),
            picture.file_name().unwrap_or_default().display(),
            some_of(self.boxless.iter().collect::<BTreeSet<_>>()),
            if is_usable { "only the others are used" } else { "the picture is left out" },
        );
        log.problems.push(Problem::new(ProblemKind::UnusedLabel, file, message).at(self.line));
        if !is_usable {
            log.files.push(picture.into());
        }
        is_usable
    }
}

/// The classes of files that give them by name.
pub(crate) struct ClassList {
    names: Vec<String>,
    ids: HashMap<String, usize>,
}

impl ClassList {
    /// First those that a file of names in `root` lists, if it is about these labels; then those
    /// that the labels list themselves; then the rest in alphabetical order.
    pub(crate) fn gather(root: &Path, labels: &[Labels], log: &mut Log) -> Result<Self, Error> {
        let pictures = labels.iter().flat_map(|file| &file.pictures);
        let objects = pictures.flat_map(|picture| &picture.objects);
        let mut used = HashSet::default();
        for object in objects {
            used.insert(object.class.as_str());
        }

        let mut list = Self { names: Vec::new(), ids: HashMap::default() };
        if let Some(file) = name_files_in(root).next() {
            let mut names = read_names(&file)?;
            // labelme's lists start with these two, which are for its masks.
            names.retain(|it| {
                used.contains(&**it) || !matches!(&**it, "__ignore__" | "_background_")
            });
            if names.iter().any(|name| used.contains(name.as_str())) {
                list.ids = names.iter().cloned().zip(0..).collect();
                list.names = names;
            }
            log.files.push(file);
        }
        let listed = labels.iter().flat_map(|file| &file.classes).map(String::as_str);
        for name in listed.chain(BTreeSet::from_iter(used)) {
            if !list.ids.contains_key(name) {
                list.ids.insert(name.into(), list.names.len());
                list.names.push(name.into());
            }
        }
        Ok(list)
    }

    /// The classes as a [`Part`](super::part::Part) holds them.
    pub(crate) fn unnumbered(&self) -> Vec<(Option<i64>, String)> {
        self.names.iter().map(|name| (None, name.clone())).collect()
    }
}
