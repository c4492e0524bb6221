//! The image and category ids to write in a COCO results file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::{ClassMatch, Dataset, ImageId};

/// The numbers from 1 to 90 that COCO's 80 categories skip.
const UNUSED_BY_COCO: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

/// Gives a detector's pictures and classes the ids that a [`ResultsWriter`](crate::ResultsWriter)
/// needs. No two pictures get the same id.
#[derive(Debug, Clone)]
pub struct ResultIds {
    /// For each of the model's classes; `None` if the dataset lacks it.
    categories: Vec<Option<i64>>,
    /// A dataset's pictures, by file name.
    pictures: Option<HashMap<OsString, Vec<(PathBuf, ImageId)>>>,
    used: HashSet<ImageId>,
}

/// A picture that has no id of its own in a dataset.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum NoImageId {
    #[error("{} is not in the dataset", .0.display())]
    Absent(PathBuf),
    #[error("{} is not the dataset's picture of that name", .0.display())]
    Other(PathBuf),
    #[error("the dataset has several pictures with the name of {}", .0.display())]
    Ambiguous(PathBuf),
    #[error("an earlier input took the dataset's id for the name of {}", .0.display())]
    Taken(PathBuf),
}

impl ResultIds {
    /// Ids without a dataset. A picture's comes from its name. A class's is COCO's own if these
    /// are COCO's `classes`, and otherwise its index.
    pub fn new(classes: &[String]) -> Self {
        let is_coco = classes.len() == 80 && classes[0] == "person" && classes[79] == "toothbrush";
        let categories = if is_coco {
            (1..=90).filter(|id| !UNUSED_BY_COCO.contains(id)).map(Some).collect()
        } else {
            (0..).take(classes.len()).map(Some).collect()
        };
        Self { categories, pictures: None, used: HashSet::default() }
    }

    /// The ids of `dataset`, for a model whose classes were `matched` to it.
    pub fn of_dataset(dataset: &Dataset, matched: &ClassMatch) -> Self {
        let category = |class: &Option<usize>| dataset.category_ids.get((*class)?).copied();
        let categories = matched.to_dataset.iter().map(category).collect();
        let mut pictures: HashMap<_, Vec<_>> = HashMap::default();
        for sample in dataset.samples() {
            let name = sample.path.file_name().unwrap_or_default().to_owned();
            pictures.entry(name).or_default().push((sample.path.clone(), sample.id.clone()));
        }
        Self { categories, pictures: Some(pictures), used: HashSet::default() }
    }

    /// The category of one of the model's classes; `None` if the dataset lacks it.
    pub fn category(&self, class_id: usize) -> Option<i64> {
        *self.categories.get(class_id)?
    }

    /// Gives the picture at `path` its id. Call it once for each picture.
    ///
    /// Without a dataset, the id is `name`, which should be unique and have no extension. A name of
    /// digits becomes a number, unless that is taken: after `007`, `7` gets its file's name.
    pub fn assign(&mut self, path: &Path, name: &str) -> Result<ImageId, NoImageId> {
        let file_name = path.file_name().unwrap_or_default();
        let id = match &self.pictures {
            Some(pictures) => find(pictures.get(file_name).map_or(&[], Vec::as_slice), path)?,
            None if name.contains(std::path::is_separator) => ImageId::Text(name.to_owned()),
            None => match ImageId::from_path(format!("{name}.jpg").as_ref()) {
                id if self.used.contains(&id) => ImageId::Text(file_name.to_string_lossy().into()),
                id => id,
            },
        };
        if self.used.insert(id.clone()) { Ok(id) } else { Err(NoImageId::Taken(path.into())) }
    }
}

/// The id of `path` among a dataset's pictures of the same file name.
fn find(namesakes: &[(PathBuf, ImageId)], path: &Path) -> Result<ImageId, NoImageId> {
    match namesakes {
        [] => Err(NoImageId::Absent(path.into())),
        [(own, _)] if are_different_files(own, path) => Err(NoImageId::Other(path.into())),
        [(_, id)] => Ok(id.clone()),
        several => {
            let real = path.canonicalize().map_err(|_| NoImageId::Ambiguous(path.into()))?;
            let same =
                several.iter().find(|(other, _)| other.canonicalize().is_ok_and(|it| it == real));
            same.map(|(_, id)| id.clone()).ok_or_else(|| NoImageId::Ambiguous(path.into()))
        }
    }
}

/// A copy of a dataset's picture may take its id, but a mere namesake may not. False if either
/// file is missing, as a COCO file's pictures may be.
fn are_different_files(a: &Path, b: &Path) -> bool {
    matches!((a.metadata(), b.metadata()), (Ok(a), Ok(b)) if a.len() != b.len())
}
