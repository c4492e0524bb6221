//! Writing a dataset out, as VOC, COCO or YOLO.

mod coco;
mod file_names;
mod output;
mod voc;
mod yolo;

use std::path::Path;

use gridsight_files::Draft;

use self::file_names::file_names;
use self::output::Output;
use crate::classes::plain_name;
use crate::layout::locate::tidy;
use crate::wording::count;
use crate::{Dataset, Error, Format};

impl Dataset {
    /// Writes the labels as `format`, with copies of the pictures, calling `tick` after each.
    /// Returns sentences about whatever that format cannot hold.
    ///
    /// `folder` must be new or empty, and outside the dataset. It is filled only if all goes well.
    /// The format must be one that [is writable](Format::is_writable).
    pub fn write(
        &self,
        format: Format,
        folder: impl AsRef<Path>,
        tick: impl Fn() + Sync,
    ) -> Result<Vec<String>, Error> {
        let folder = folder.as_ref();
        let write = match format {
            Format::Voc => voc::write,
            Format::Coco => coco::write,
            Format::Yolo => yolo::write,
            _ => {
                let reason = "datasets are written only as VOC, COCO or YOLO";
                return Err(Error::Destination { path: folder.into(), reason });
            }
        };
        self.require_outside(folder)?;
        self.require_known_classes()?;
        if format != Format::Coco {
            self.require_sizes()?;
        }
        let draft = Draft::folder(folder)?;
        // VOC keeps every split's files in one folder.
        let (names, renamed) = file_names(self, format == Format::Voc);
        let classes =
            (0..).zip(&self.classes).map(|(number, name)| plain_name(name, number)).collect();
        let mut notes =
            write(&Output { dataset: self, folder: draft.path(), classes, names, tick: &tick })?;
        draft.finish()?;
        if renamed > 0 {
            notes
                .push(format!("renamed {}, so that no two names clash", count(renamed, "picture")));
        }
        if !self.has_pictures {
            notes.push("there are no pictures to copy, so only labels are written".into());
        }
        Ok(notes)
    }

    fn require_outside(&self, folder: &Path) -> Result<(), Error> {
        let real = |path: &Path| tidy(path).ancestors().find_map(|above| above.canonicalize().ok());
        let is_inside = |of: &Path| {
            real(folder).zip(of.canonicalize().ok()).is_some_and(|(a, b)| a.starts_with(b))
        };
        let mut folders = Vec::new();
        if self.has_pictures {
            folders.extend(
                self.splits.iter().filter_map(|split| split.samples.first()?.path.parent()),
            );
        }
        // A lone file of labels may lie anywhere, and does not make its folder a dataset.
        let may_be_lone_file = self.format.is_some_and(|format| format.reader().names_pictures());
        if !may_be_lone_file || folders.iter().any(|it| it.starts_with(&self.root)) {
            folders.push(&self.root);
        }
        if folders.into_iter().any(is_inside) {
            return Err(Error::Destination {
                path: folder.into(),
                reason: "it is inside the dataset",
            });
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
}
