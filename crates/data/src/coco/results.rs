//! COCO results files: any detector's boxes, with their scores.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_geometry::Xywh;
use serde::Serialize;

use super::records::{Document, Scored};
use super::stream::Stream;
use crate::layout::words::{loose_name, loose_name_of};
use crate::wording::{count, some_of};
use crate::{Dataset, Error, ImageId, Sample, Split, match_classes};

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
        let mut stream = Stream::open(path)?;
        let document = if stream.peek()? == Some(b'{') {
            Document::parse(&mut stream)?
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

    /// Gives each result to its picture in `split`, which is one of `dataset`'s.
    ///
    /// An `image_id` is a sample's id, or else its file's name; a `category_id` is one of
    /// [`Dataset::category_ids`]. A file with lists of its own images and categories is matched
    /// by their names instead. Results for other splits or unknown categories are left out with a
    /// note, and those for unknown pictures are an error.
    pub fn match_to(&self, dataset: &Dataset, split: &Split) -> Result<MatchedResults, Error> {
        let mut notes = Vec::new();
        let classes = self.classes(dataset, split, &mut notes)?;
        let own_names: HashMap<_, _> = (self.document.images.iter())
            .filter_map(|(image, _)| Some((&image.id, ImageId::Text(image.file_name.clone()?))))
            .collect();
        let mut here = Finder::new(split.samples.iter());
        let mut anywhere = None;

        let mut by_sample = vec![Vec::new(); split.samples.len()];
        let (mut elsewhere, mut strange, mut strange_ids) = (0, 0, BTreeSet::new());
        // Files list a picture's results together, so it is looked up once for all of them.
        let batches = self.document.annotations.iter().flatten();
        for group in batches.flat_map(|batch| batch.chunk_by(|a, b| a.0.image_id == b.0.image_id)) {
            let id = &group[0].0.image_id;
            let id = own_names.get(id).unwrap_or(id);
            let Some(index) = here.find(id) else {
                if anywhere.get_or_insert_with(|| Finder::new(dataset.samples())).find(id).is_none()
                {
                    let example = split.samples.first().map_or(0.into(), |it| it.id.clone());
                    return Err(Error::UnknownImage {
                        path: self.path.clone(),
                        id: id.clone(),
                        example,
                    });
                }
                elsewhere += group.len();
                continue;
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
        if elsewhere > 0 {
            let results = count(elsewhere, "result");
            notes.push(format!("left out {results} for pictures outside the {} split", split.name));
        }
        if strange > 0 {
            let known = dataset.category_ids.iter().zip(&dataset.classes);
            notes.push(format!(
                "left out {} with a category_id that the dataset lacks ({}); it has {}",
                count(strange, "result"),
                some_of(strange_ids),
                some_of(known.map(|(id, name)| format!("{id} for {name}"))),
            ));
        }
        Ok(MatchedResults { by_sample, notes })
    }

    /// The dataset's class for each `category_id`.
    fn classes(
        &self,
        dataset: &Dataset,
        split: &Split,
        notes: &mut Vec<String>,
    ) -> Result<HashMap<i64, usize>, Error> {
        let own = &self.document.categories;
        if !own.is_empty() {
            let names: Vec<_> = own.iter().map(|category| category.name()).collect();
            let matched = match_classes(&names, &dataset.classes)?;
            notes.extend(matched.notes);
            let pairs = own.iter().zip(matched.to_dataset);
            return Ok(pairs
                .filter_map(|(category, class)| Some((category.id.0, class?)))
                .collect());
        }
        Ok(match dataset.split_categories.iter().find(|(name, _)| *name == split.name) {
            Some((_, pairs)) => pairs.iter().copied().collect(),
            None => dataset.category_ids.iter().copied().zip(0..).collect(),
        })
    }
}

/// Finds samples by id, or else by file name.
struct Finder<'a> {
    samples: Vec<&'a Sample>,
    by_id: HashMap<&'a ImageId, usize>,
    /// Made when first needed. A name that two samples share finds neither.
    by_name: Option<HashMap<String, Option<usize>>>,
}

impl<'a> Finder<'a> {
    fn new(samples: impl Iterator<Item = &'a Sample>) -> Self {
        let samples: Vec<_> = samples.collect();
        let by_id = samples.iter().map(|sample| &sample.id).zip(0..).collect();
        Self { samples, by_id, by_name: None }
    }

    fn find(&mut self, id: &ImageId) -> Option<usize> {
        if let Some(&index) = self.by_id.get(id).or_else(|| self.by_id.get(&id.respelled()?)) {
            return Some(index);
        }
        let by_name = self.by_name.get_or_insert_with(|| {
            let mut names = HashMap::default();
            for (index, sample) in self.samples.iter().enumerate() {
                let entry = names.entry(loose_name_of(&sample.path));
                entry.and_modify(|found| *found = None).or_insert(Some(index));
            }
            names
        });
        *by_name.get(&loose_name(&id.to_string()))?
    }
}

/// Writes a results file as the results come, one to a line.
#[derive(Debug)]
pub struct ResultsWriter<W: Write> {
    out: W,
    started: bool,
}

impl<W: Write> ResultsWriter<W> {
    /// A writer to `out`, which should be buffered. The file is whole only after [`Self::finish`].
    pub fn new(out: W) -> Self {
        Self { out, started: false }
    }

    /// Appends one result. `bounds` is in pixels.
    pub fn add(
        &mut self,
        image_id: &ImageId,
        category_id: i64,
        bounds: Xywh,
        score: f64,
    ) -> io::Result<()> {
        #[derive(Serialize)]
        struct Entry<'a> {
            image_id: &'a ImageId,
            category_id: i64,
            bbox: Xywh,
            score: f64,
        }
        self.out.write_all(if self.started { b",\n" } else { b"[\n" })?;
        self.started = true;
        let entry = Entry { image_id, category_id, bbox: bounds, score };
        Ok(serde_json::to_writer(&mut self.out, &entry)?)
    }

    /// Closes the list, and gives back the flushed output.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(if self.started { b"\n]\n" } else { b"[]\n" })?;
        self.out.flush()?;
        Ok(self.out)
    }
}
