//! Giving each result to its picture and class in a dataset.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::entries::{MatchedResults, Scored, ScoredBox};
use super::finder::{Finder, Place};
use super::read::Results;
use super::shift::Votes;
use crate::classes::plain_name;
use crate::formats::coco::records::Category;
use crate::formats::yolo::rows::in_pixels;
use crate::layout::claims::{Claim, weaker_claims};
use crate::reading::shapes::ordered;
use crate::wording::{count, some_of};
use crate::{Dataset, Error, Format, ImageId, Split, match_classes};

/// Consecutive results for one picture, each with its line.
type Group<'a> = &'a [(Scored, u32)];

impl Results {
    /// Gives each result to its picture in `split`, which is one of `dataset`'s.
    ///
    /// An `image_id` is a sample's id, or else its file's name; a `category_id` is one of
    /// [`Dataset::category_ids`]. Names win over ids: those in a result's `file_name` and
    /// `category_name`, or in the file's own lists of images and categories.
    ///
    /// Results for other splits are left out with a note, as are those in categories that a COCO
    /// dataset lacks, unless all ids look shifted. Any other unknown picture or category is an
    /// error.
    pub fn match_to(&self, dataset: &Dataset, split: &Split) -> Result<MatchedResults, Error> {
        let own = self.own_categories();
        let classes = self.class_ids(&own, dataset, split)?;
        let are_ids_assumed = own.is_empty() && self.first_id.is_none();
        let (groups, elsewhere) = self.find_pictures(dataset, split)?;

        let mut by_sample = vec![Vec::new(); split.samples.len()];
        let mut unknown: BTreeMap<i64, usize> = BTreeMap::new();
        let mut votes = Votes::default();
        for (index, group) in groups {
            let sample = &split.samples[index];
            if self.are_rows && sample.size.pixels() == 0 {
                let message =
                    "its size is unknown, and YOLO rows are fractions of that; give --images";
                return Err(Error::invalid(&sample.path, None, message));
            }
            let results = group.iter().map(|(Scored { category_id, bbox, score, .. }, _)| {
                let bounds = if self.are_rows { in_pixels(bbox.0, sample.size) } else { bbox.0 };
                (category_id.0, ordered(bounds), score.0)
            });
            if are_ids_assumed {
                votes.add(sample, results.clone(), &classes);
            }
            by_sample[index].reserve(group.len());
            for (id, bounds, score) in results {
                match classes.get(&id) {
                    Some(&class_id) => by_sample[index].push(ScoredBox { class_id, bounds, score }),
                    None => *unknown.entry(id).or_default() += 1,
                }
            }
        }

        let mut notes = Vec::new();
        let is_coco = dataset.format == Some(Format::Coco);
        if let Some(first_id) = votes.better_first_id() {
            let shifted = Error::ShiftedCategories { path: self.path.clone(), first_id };
            // With no id that is impossible, the detector may just be confusing the classes.
            if !unknown.is_empty() {
                return Err(shifted);
            }
            notes.push(shifted.to_string());
        } else if are_ids_assumed && (!is_coco || self.are_rows) && dataset.classes.len() > 1 {
            notes.push(format!(
                "category ids are taken to be {}; if not, give --names",
                describe(&classes, dataset)
            ));
        }
        if elsewhere > 0 {
            let results = count(elsewhere, "result");
            notes.push(format!(
                "left out {results} for pictures that are missing, unreadable or not in {}",
                split.name
            ));
        }
        if !unknown.is_empty() {
            let ids = some_of(unknown.keys());
            // Only ids that a COCO file fixes are sure to mean the same on both sides.
            let is_agreed = is_coco
                && are_ids_assumed
                && !self.are_rows
                && by_sample.iter().any(|it| !it.is_empty());
            if !is_agreed && own.is_empty() {
                return Err(Error::UnknownCategory {
                    path: self.path.clone(),
                    ids,
                    known: describe(&classes, dataset),
                });
            }
            let unmatched = own.iter().filter(|(id, _)| unknown.contains_key(id));
            let names: Vec<_> = unmatched.map(|(_, name)| &**name).collect();
            let names = if names.is_empty() { ids } else { names.join(", ") };
            let results = count(unknown.values().sum(), "result");
            notes.push(format!("left out {results} in categories that the dataset lacks: {names}"));
        }
        Ok(MatchedResults { by_sample, notes })
    }

    /// The groups of results for samples of `split`, each with its sample's index, and how many
    /// results are for the dataset's other pictures.
    fn find_pictures(
        &self,
        dataset: &Dataset,
        split: &Split,
    ) -> Result<(Vec<(usize, Group<'_>)>, usize), Error> {
        let own_names: HashMap<_, _> = (self.document.images.iter())
            .filter_map(|(image, _)| Some((&image.id, image.file_name.as_deref()?)))
            .collect();
        let finder = Finder::new(dataset, split);
        let unknown = |id: ImageId| {
            let example = split.samples.first().map_or(0.into(), |sample| sample.id.clone());
            Error::UnknownImage { path: self.path.clone(), id, example }
        };
        // Files list a picture's results together, so it is looked up once for all of them.
        let is_same_picture = |(a, _): &(Scored, u32), (b, _): &(Scored, u32)| {
            a.image_id == b.image_id && a.file_name == b.file_name
        };

        let mut groups = Vec::new();
        let mut elsewhere = 0;
        let mut paths = BTreeSet::new();
        for group in self.batches().flat_map(|batch| batch.chunk_by(is_same_picture)) {
            let Scored { image_id: id, file_name, .. } = &group[0].0;
            let name = file_name.as_deref().or_else(|| own_names.get(id).copied());
            match finder.find(id, name).ok_or_else(|| unknown(id.clone()))? {
                Place::Elsewhere => elsewhere += group.len(),
                Place::Scored(index) => {
                    groups.push((index, group));
                    let written =
                        name.or(if let ImageId::Text(text) = id { Some(text) } else { None });
                    paths.extend(
                        written.filter(|it| it.contains(['/', '\\'])).map(|it| (it, index)),
                    );
                }
            }
        }
        // Results for `cam2/a.jpg` must not join those for `cam1/a.jpg`.
        let claim = |(written, index): (_, usize)| {
            (written, Claim { written, found: &split.samples[index].path, is_literal: false })
        };
        match weaker_claims(&paths.into_iter().map(claim).collect::<Vec<_>>()).into_iter().min() {
            Some(stranger) => Err(unknown(stranger.into())),
            None => Ok((groups, elsewhere)),
        }
    }

    /// The id and name of each category, if the results name them and those are to be used.
    fn own_categories(&self) -> Vec<(i64, String)> {
        if self.first_id.is_some() {
            return Vec::new();
        }
        if !self.document.categories.is_empty() {
            let named =
                |category: &Category| (category.id.0, plain_name(&category.name(), category.id.0));
            return self.document.categories.iter().map(named).collect();
        }
        let mut names = BTreeMap::new();
        for (Scored { category_id, category_name, .. }, _) in self.batches().flatten() {
            let Some(name) = category_name else { return Vec::new() };
            names.insert(category_id.0, &**name);
        }
        // A name that only repeats the id says nothing.
        if names.iter().all(|(id, name)| name.parse() == Ok(*id)) {
            return Vec::new();
        }
        names.into_iter().map(|(id, name)| (id, plain_name(name, id))).collect()
    }

    /// The dataset's class for each `category_id`, by name if the results have `own` categories.
    fn class_ids(
        &self,
        own: &[(i64, String)],
        dataset: &Dataset,
        split: &Split,
    ) -> Result<HashMap<i64, usize>, Error> {
        if !own.is_empty() {
            let names: Vec<_> = own.iter().map(|(_, name)| name.clone()).collect();
            let pairs = own.iter().zip(match_classes(&names, &dataset.classes)?.to_dataset);
            return Ok(pairs.filter_map(|((id, _), class)| Some((*id, class?))).collect());
        }
        let counts_from_zero = self.are_rows && dataset.format == Some(Format::Coco);
        if self.first_id.is_some() || counts_from_zero {
            return Ok((i64::from(self.first_id.unwrap_or(0))..)
                .zip(0..dataset.classes.len())
                .collect());
        }
        Ok(match dataset.split_categories.iter().find(|(name, _)| *name == split.name) {
            Some((_, pairs)) => pairs.iter().copied().collect(),
            None => dataset.category_ids.iter().copied().zip(0..dataset.classes.len()).collect(),
        })
    }
}

/// Such as `0 for cat, 1 for dog`.
fn describe(classes: &HashMap<i64, usize>, dataset: &Dataset) -> String {
    let sorted: BTreeMap<_, _> = classes.iter().collect();
    some_of(
        sorted
            .into_iter()
            .filter_map(|(id, &class)| Some(format!("{id} for {}", dataset.classes.get(class)?))),
    )
}
