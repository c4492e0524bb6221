//! What the writers of all formats share.

use std::io;
use std::path::Path;

use gridsight_files::Durability;
use gridsight_geometry::Annotation;
use rayon::prelude::*;

use super::file_names::FileNames;
use crate::sample::UNDIVIDED;
use crate::wording::count;
use crate::{Dataset, Error, Format, Sample};

/// A dataset on its way into a folder.
pub(super) struct Output<'a> {
    pub(super) dataset: &'a Dataset,
    pub(super) folder: &'a Path,
    /// The dataset's class names, as every format can hold them.
    pub(super) classes: Vec<String>,
    pub(super) names: FileNames<'a>,
    pub(super) tick: &'a (dyn Fn() + Sync),
}

impl Output<'_> {
    /// The name of `sample`'s picture in the output. It has no folders.
    pub(super) fn name<'s>(&'s self, sample: &'s Sample) -> &'s Path {
        let names: &FileNames<'s> = &self.names;
        &names[&(&*sample.path, &sample.id)]
    }

    /// The samples under the names `train`, `val` and `test`, or `all` if they are not divided.
    /// No format has a place for others, so they join `train`, with a note.
    pub(super) fn splits(&self, notes: &mut Vec<String>) -> Vec<(&str, Vec<&Sample>)> {
        let mut splits: Vec<(&str, Vec<&Sample>)> = Vec::new();
        for split in &self.dataset.splits {
            let is_alone = self.dataset.splits.len() == 1;
            let name = match &*split.name {
                name @ ("train" | "val" | "test") => name,
                _ if is_alone => UNDIVIDED,
                other => {
                    notes.push(format!("the split called {other} is written as part of train"));
                    "train"
                }
            };
            match splits.iter_mut().find(|(known, _)| *known == name) {
                Some((_, samples)) => samples.extend(&split.samples),
                None => splits.push((name, split.samples.iter().collect())),
            }
        }
        splits
    }

    /// Copies the pictures of `samples` into the subfolder `to`, and calls `also` for each.
    pub(super) fn copy_pictures(
        &self,
        samples: &[&Sample],
        to: &str,
        also: impl Fn(&Sample) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        samples.par_iter().try_for_each(|sample| {
            if self.dataset.has_pictures {
                let mut file = gridsight_files::open(&sample.path)
                    .map_err(|it| Error::reading(&sample.path, it))?;
                let copy = self.folder.join(to).join(self.name(sample));
                gridsight_files::write_with(&copy, Durability::Cached, |out| {
                    io::copy(&mut file, out).map(drop)
                })?;
            }
            also(sample)?;
            (self.tick)();
            Ok(())
        })
    }

    /// A note about the boxes that `is_affected` picks, if there are any.
    pub(super) fn caveat(
        &self,
        what: &str,
        is_affected: impl Fn(&Annotation, &Sample) -> bool,
    ) -> Option<String> {
        let in_sample = |sample: &Sample| {
            sample.annotations.iter().filter(|it| is_affected(it, sample)).count()
        };
        let affected = self.dataset.samples().map(in_sample).sum();
        (affected > 0).then(|| format!("{what} ({})", count(affected, "box")))
    }

    /// Notes on what only COCO files can hold.
    pub(super) fn coco_only(&self, format: Format) -> Vec<String> {
        let has_own_area = |it: &Annotation, _: &Sample| {
            !it.crowd && (it.area - it.bounds.width * it.bounds.height).abs() > 1.0
        };
        let is_from_coco = self.dataset.format == Some(Format::Coco);
        let notes = [
            self.caveat(
                &format!("{format} cannot hold crowd regions, which are left out"),
                |it, _| it.crowd,
            ),
            self.caveat(
                &format!("{format} cannot hold mask areas, so scores by size may change"),
                has_own_area,
            ),
            is_from_coco.then(|| format!("{format} cannot hold COCO's image and category ids")),
        ];
        notes.into_iter().flatten().collect()
    }
}
