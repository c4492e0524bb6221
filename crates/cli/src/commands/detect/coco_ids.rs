//! The image and category ids of a COCO results file.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use gridsight::data::{Dataset, ImageId, match_classes};

use super::names::suffixed;
use crate::progress::note;

/// The numbers from 1 to 90 that COCO's 80 categories skip.
const UNUSED_BY_COCO: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

pub(super) struct CocoIds {
    /// For each of the model's classes; `None` if the dataset lacks it.
    categories: Vec<Option<i64>>,
    /// A dataset's pictures, by file name.
    pictures: Option<HashMap<OsString, Vec<(PathBuf, ImageId)>>>,
}

impl CocoIds {
    /// The ids of `dataset`. Without one, a picture's id is its name, and a class's is COCO's own
    /// for a model with COCO's classes, or else its index.
    pub(super) fn new(classes: &[String], dataset: Option<Dataset>) -> anyhow::Result<Self> {
        let Some(dataset) = dataset else {
            let is_coco =
                classes.len() == 80 && classes[0] == "person" && classes[79] == "toothbrush";
            let ids = (0..).filter(|id| !is_coco || (*id > 0 && !UNUSED_BY_COCO.contains(id)));
            return Ok(Self {
                categories: ids.take(classes.len()).map(Some).collect(),
                pictures: None,
            });
        };
        let matched = match_classes(classes, &dataset.classes)?;
        matched.notes.iter().for_each(|text| note(format_args!("note: {text}")));
        let categories = matched.to_dataset.iter().map(|&class| Some(dataset.category_ids[class?]));
        let mut pictures: HashMap<_, Vec<_>> = HashMap::new();
        for sample in dataset.samples() {
            let name = sample.path.file_name().unwrap_or_default().to_owned();
            pictures.entry(name).or_default().push((sample.path.clone(), sample.id.clone()));
        }
        Ok(Self { categories: categories.collect(), pictures: Some(pictures) })
    }

    pub(super) fn category(&self, class_id: usize) -> Option<i64> {
        self.categories[class_id]
    }

    /// The id of the picture at `path`, whose unique name is `name`.
    pub(super) fn image(&self, path: &Path, name: &Path) -> anyhow::Result<ImageId> {
        let Some(pictures) = &self.pictures else {
            return Ok(match name.iter().count() {
                1 => ImageId::from_path(&suffixed(name, ".jpg")),
                _ => ImageId::Text(name.to_string_lossy().into_owned()),
            });
        };
        let namesakes = path.file_name().and_then(|name| pictures.get(name));
        let found = match namesakes
            .with_context(|| format!("{} is not in the dataset", path.display()))?
            .as_slice()
        {
            [only] => Some(only),
            several => several
                .iter()
                .find(|(other, _)| other.canonicalize().ok() == path.canonicalize().ok()),
        };
        let ambiguous =
            || anyhow!("the dataset has several pictures with the name of {}", path.display());
        found.map(|(_, id)| id.clone()).ok_or_else(ambiguous)
    }
}
