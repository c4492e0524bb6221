//! Writing a dataset out, in any format.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use gridsight_files::Durability;
use gridsight_geometry::Annotation;
use rayon::prelude::*;

use crate::assemble::UNDIVIDED;
use crate::layout::locate::tidy;
use crate::layout::words::loose_name;
use crate::wording::count;
use crate::yolo::rows::has_reserved_name;
use crate::{Dataset, Error, Format, ImageId, Sample, coco, voc, yolo};

/// The name in the output of each sample's picture. A COCO file may give one picture two ids, each
/// with its own boxes, and then it is written under two names.
type Names<'a> = HashMap<(&'a Path, &'a ImageId), PathBuf>;

impl Dataset {
    /// Writes the labels as `format`, with copies of the pictures, calling `tick` after each.
    /// Returns sentences about whatever that format cannot hold.
    ///
    /// `folder` must be new or empty, and outside the dataset. On failure it is left empty.
    pub fn write(
        &self,
        format: Format,
        folder: impl AsRef<Path>,
        tick: impl Fn() + Sync,
    ) -> Result<Vec<String>, Error> {
        let folder = folder.as_ref();
        self.require_free(folder)?;
        if format != Format::Coco {
            self.require_sizes()?;
        }
        let failed = |cause| gridsight_files::Error::Write { path: folder.into(), cause };
        fs::create_dir_all(folder).map_err(failed)?;
        let draft = tempfile::Builder::new().prefix(".draft").tempdir_in(folder).map_err(failed)?;

        // VOC keeps every split's files in one folder.
        let (names, renamed) = self.file_names(format == Format::Voc);
        let output = Output { dataset: self, folder: draft.path(), names, tick: &tick };
        let mut notes = match format {
            Format::Voc => voc::write::write(&output)?,
            Format::Coco => coco::write::write(&output)?,
            Format::Yolo => yolo::write::write(&output)?,
        };
        for entry in fs::read_dir(draft.path()).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            fs::rename(entry.path(), folder.join(entry.file_name())).map_err(failed)?;
        }
        if renamed > 0 {
            notes
                .push(format!("renamed {}, so that no two names clash", count(renamed, "picture")));
        }
        if !self.has_pictures {
            notes.push("there are no pictures to copy, so only labels are written".into());
        }
        Ok(notes)
    }

    fn require_free(&self, folder: &Path) -> Result<(), Error> {
        let refuse = |reason| Err(Error::Destination { path: folder.into(), reason });
        if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
            || folder.is_file()
        {
            return refuse("it is not a new or empty folder");
        }
        let real = |path: &Path| tidy(path).ancestors().find_map(|above| above.canonicalize().ok());
        let is_inside = |of: &Path| {
            real(folder).zip(of.canonicalize().ok()).is_some_and(|(a, b)| a.starts_with(b))
        };
        let pictures = self.splits.iter().filter_map(|split| split.samples.first()?.path.parent());
        let mut pictures = pictures.filter(|_| self.has_pictures);
        // A lone COCO file may lie anywhere, and does not make its folder a dataset.
        let owns_root = self.format != Some(Format::Coco)
            || pictures.clone().any(|it| it.starts_with(&self.root));
        if (owns_root && is_inside(&self.root)) || pictures.any(is_inside) {
            return refuse("it is inside the dataset");
        }
        Ok(())
    }

    fn require_sizes(&self) -> Result<(), Error> {
        match self.samples().find(|sample| sample.size.pixels() == 0) {
            Some(sample) => {
                Err(Error::invalid(&sample.path, None, "its size is unknown; give --images"))
            }
            None => Ok(()),
        }
    }

    /// A plain file name for each picture, unique in its split or `everywhere`, and how many of
    /// them are not the picture's own.
    fn file_names(&self, everywhere: bool) -> (Names<'_>, usize) {
        let (mut names, mut taken, mut renamed) = (Names::default(), HashSet::default(), 0);
        let mut in_earlier_splits: HashMap<&Path, &ImageId> = HashMap::default();
        let everywhere = everywhere || self.shares_pictures();
        for split in &self.splits {
            // Every split but these two is written into one folder.
            let scope = ["val", "test"].iter().position(|name| !everywhere && *name == split.name);
            for Sample { id, path, .. } in &split.samples {
                let name = if let Some(&twin) = in_earlier_splits.get(&**path) {
                    names[&(&**path, twin)].clone()
                } else {
                    let own = path.file_stem().unwrap_or_default().to_string_lossy();
                    let mut stem = harmless(&own);
                    while !taken.insert((scope, loose_name(&stem))) {
                        stem = format!("{stem}_{}", taken.len());
                    }
                    renamed += usize::from(stem != own);
                    let extension =
                        path.extension().filter(|_| gridsight_image::is_picture_name(path));
                    format!("{stem}.{}", extension.unwrap_or("jpg".as_ref()).display()).into()
                };
                names.insert((path, id), name);
            }
            in_earlier_splits.extend(split.samples.iter().map(|it| (&*it.path, &it.id)));
        }
        (names, renamed)
    }

    fn shares_pictures(&self) -> bool {
        self.samples().count() < self.splits.iter().map(|split| split.samples.len()).sum()
    }
}

/// `stem`, changed if a reader would skip its file, or not take that for labels.
fn harmless(stem: &str) -> String {
    let stem = stem.replace(|c: char| c.is_control() || c == '\\', "_");
    let stem = stem.trim_start_matches(['.', ' ']).trim_end();
    if has_reserved_name(format!("{stem}.txt").as_ref()) { format!("_{stem}") } else { stem.into() }
}

/// A dataset on its way into a folder.
pub(crate) struct Output<'a> {
    pub(crate) dataset: &'a Dataset,
    pub(crate) folder: &'a Path,
    names: Names<'a>,
    tick: &'a (dyn Fn() + Sync),
}

impl Output<'_> {
    /// The name of `sample`'s picture in the output. It has no folders.
    pub(crate) fn name<'s>(&'s self, sample: &'s Sample) -> &'s Path {
        let names: &Names<'s> = &self.names;
        &names[&(&*sample.path, &sample.id)]
    }

    /// The samples under the names `train`, `val` and `test`, or `all` if they are not divided.
    /// No format has a place for others, so they join `train`, with a note.
    pub(crate) fn splits(&self, notes: &mut Vec<String>) -> Vec<(&str, Vec<&Sample>)> {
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
    pub(crate) fn copy_pictures(
        &self,
        samples: &[&Sample],
        to: &str,
        also: impl Fn(&Sample) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        samples.par_iter().try_for_each(|sample| {
            if self.dataset.has_pictures {
                let mut file =
                    fs::File::open(&sample.path).map_err(|it| Error::reading(&sample.path, it))?;
                let copy = self.folder.join(to).join(self.name(sample));
                gridsight_files::write_with(&copy, Durability::Cached, |out| {
                    io::copy(&mut file, out).map(drop)
                })?;
            }
            also(sample).inspect(|()| (self.tick)())
        })
    }

    /// A note about the boxes that `is_affected` picks, if there are any.
    pub(crate) fn caveat(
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
    pub(crate) fn coco_only(&self, format: Format) -> Vec<String> {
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

    /// Writes the class names, one a line.
    pub(crate) fn write_class_names(&self) -> Result<(), Error> {
        let lines = self.dataset.classes.iter().map(|name| name.replace(['\n', '\r'], " ") + "\n");
        Ok(gridsight_files::write(&self.folder.join("classes.txt"), lines.collect::<String>())?)
    }
}
