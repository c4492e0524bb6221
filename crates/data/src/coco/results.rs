//! COCO results files: any detector's boxes, with their scores.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_geometry::Xywh;

use super::finder::{Finder, Place};
use super::records::{Category, Document, Scored};
use super::stream::Stream;
use crate::wording::{count, some_of};
use crate::{Dataset, Error, Format, Split, match_classes, yolo};

/// A results file, as read. It can be read while its dataset is being opened.
pub struct Results {
    path: PathBuf,
    document: Document<Scored>,
}

/// One result, in a dataset's terms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScoredBox {
    /// Index into the dataset's classes.
    pub class_id: usize,
    /// The box in pixels, exactly as written.
    pub bounds: Xywh,
    /// The detector's confidence.
    pub score: f64,
}

/// Results, sorted out by picture.
#[derive(Debug, Clone, PartialEq)]
pub struct MatchedResults {
    /// For each sample of the split, its results in the file's order.
    pub by_sample: Vec<Vec<ScoredBox>>,
    /// Sentences for the user about any results that were left out.
    pub notes: Vec<String>,
}

impl Results {
    /// Reads a JSON list of results, or a whole COCO file whose annotations have scores.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        // Handing each window to the thread pool from outside would cost two sleeps apiece.
        rayon::scope(|_| Self::parse(path, &mut Stream::open(path)?))
    }

    pub(crate) fn parse(path: &Path, stream: &mut Stream) -> Result<Self, Error> {
        let document = if stream.peek()? == Some(b'{') {
            Document::parse(stream)?
        } else {
            let annotations = Some(stream.array()?);
            stream.finish()?;
            Document { images: Vec::new(), annotations, categories: Vec::new() }
        };
        if document.annotations.is_none() {
            return Err(Error::invalid(path, None, "expected a list of COCO results"));
        }
        Ok(Self { path: path.into(), document })
    }

    /// Reads what each `category_id` is called, so that classes are matched by name. `file` has a
    /// name a line, the first of which is for `first_id`.
    pub fn with_names(mut self, file: &Path, first_id: u32) -> Result<Self, Error> {
        let names = yolo::names::read(file)?;
        if names.is_empty() {
            return Err(Error::invalid(file, None, "it holds no class names"));
        }
        let numbered = (i64::from(first_id)..).zip(&names);
        self.document.categories = numbered.map(|(id, name)| Category::new(id, name)).collect();
        Ok(self)
    }

    /// Gives each result to its picture in `split`, which is one of `dataset`'s.
    ///
    /// An `image_id` is a sample's id, or else its file's name; a `category_id` is one of
    /// [`Dataset::category_ids`]. Names win over ids: those in a result's `file_name` and
    /// `category_name`, or in the file's own lists of images and categories.
    ///
    /// Results for other splits are left out with a note, as are those in
    /// categories that a COCO dataset lacks. Any other unknown picture or category is an error.
    pub fn match_to(&self, dataset: &Dataset, split: &Split) -> Result<MatchedResults, Error> {
        let mut notes = Vec::new();
        let named = self.categories_named_in_results();
        let own =
            if self.document.categories.is_empty() { &named } else { &self.document.categories };
        let classes = class_ids(own, dataset, split)?;
        let own_names: HashMap<_, _> = (self.document.images.iter())
            .filter_map(|(image, _)| Some((&image.id, image.file_name.as_deref()?)))
            .collect();
        let finder = Finder::new(dataset, split);

        let mut by_sample = vec![Vec::new(); split.samples.len()];
        let (mut elsewhere, mut strange, mut strange_ids) = (0, 0, BTreeSet::new());
        // Files list a picture's results together, so it is looked up once for all of them.
        let is_same_picture = |(a, _): &(Scored, u32), (b, _): &(Scored, u32)| {
            a.image_id == b.image_id && a.file_name == b.file_name
        };
        for group in self.batches().flat_map(|batch| batch.chunk_by(is_same_picture)) {
            let Scored { image_id: id, file_name, .. } = &group[0].0;
            let name = file_name.as_deref().or_else(|| own_names.get(id).copied());
            let index = match finder.find(id, name) {
                Some(Place::Scored(index)) => index,
                Some(Place::Elsewhere) => {
                    elsewhere += group.len();
                    continue;
                }
                None => {
                    let example = split.samples.first().map_or(0.into(), |it| it.id.clone());
                    let (path, id) = (self.path.clone(), id.clone());
                    return Err(Error::UnknownImage { path, id, example });
                }
            };
            by_sample[index].reserve(group.len());
            for (Scored { category_id, bbox, score, .. }, _) in group {
                if let Some(&class_id) = classes.get(&category_id.0) {
                    by_sample[index].push(ScoredBox { class_id, bounds: bbox.0, score: score.0 });
                } else {
                    strange += 1;
                    strange_ids.insert(category_id.0);
                }
            }
        }
        let known = || {
            let known = dataset.category_ids.iter().zip(&dataset.classes);
            some_of(known.map(|(id, name)| format!("{id} for {name}")))
        };
        if own.is_empty() && dataset.format != Some(Format::Coco) && dataset.classes.len() > 1 {
            notes.push(format!("category ids are taken to be {}; if not, give --names", known()));
        }
        if elsewhere > 0 {
            let results = count(elsewhere, "result");
            notes.push(format!(
                "left out {results} for pictures that are missing, unreadable or not in {}",
                split.name
            ));
        }
        if strange > 0 {
            let (ids, results) = (some_of(&strange_ids), count(strange, "result"));
            // Only ids that a COCO file fixes are sure to mean the same on both sides.
            let is_agreed =
                dataset.format == Some(Format::Coco) && by_sample.iter().any(|it| !it.is_empty());
            if !is_agreed && own.is_empty() {
                return Err(Error::UnknownCategory {
                    path: self.path.clone(),
                    ids,
                    known: known(),
                });
            }
            let unmatched = own.iter().filter(|category| strange_ids.contains(&category.id.0));
            let names = unmatched.map(Category::name).reduce(|all, name| all + ", " + &name);
            let names = names.unwrap_or(ids);
            notes.push(format!("left out {results} in categories that the dataset lacks: {names}"));
        }
        Ok(MatchedResults { by_sample, notes })
    }

    fn batches(&self) -> impl Iterator<Item = &Vec<(Scored, u32)>> {
        self.document.annotations.iter().flatten()
    }

    /// The categories that results name for themselves; none unless all do, by more than a number.
    fn categories_named_in_results(&self) -> Vec<Category> {
        let results = self.batches().flatten();
        let mut names = BTreeMap::new();
        for (Scored { category_id, category_name, .. }, _) in results {
            let Some(name) = category_name else { return Vec::new() };
            names.insert(category_id.0, &**name);
        }
        if names.iter().all(|(id, name)| name.parse() == Ok(*id)) {
            return Vec::new();
        }
        names.into_iter().map(|(id, name)| Category::new(id, name)).collect()
    }
}

/// The dataset's class for each `category_id`, by name if the results have categories of their `own`.
fn class_ids(
    own: &[Category],
    dataset: &Dataset,
    split: &Split,
) -> Result<HashMap<i64, usize>, Error> {
    if !own.is_empty() {
        let names: Vec<_> = own.iter().map(Category::name).collect();
        let pairs = own.iter().zip(match_classes(&names, &dataset.classes)?.to_dataset);
        return Ok(pairs.filter_map(|(category, class)| Some((category.id.0, class?))).collect());
    }
    Ok(match dataset.split_categories.iter().find(|(name, _)| *name == split.name) {
        Some((_, pairs)) => pairs.iter().copied().collect(),
        None => dataset.category_ids.iter().copied().zip(0..).collect(),
    })
}
