//! Reading results: a COCO file, or a folder of YOLO rows.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::entries::Scored;
use crate::formats::coco::records::{Category, Document};
use crate::formats::yolo::rows::{box_of, parse_numbers};
use crate::formats::yolo::shape::{SCORES_FIRST, have_scores_first};
use crate::json::fields::{Bounds, Number, Whole};
use crate::json::source::Options;
use crate::json::stream::Stream;
use crate::layout::text_files::{may_be_rows, name_files_in, read_names};
use crate::layout::tree::Tree;
use crate::reading::shapes::look_like_fractions;
use crate::text::lines;
use crate::{Error, ImageId, limits};

/// Results as read. They can be read while their dataset is being opened.
pub struct Results {
    pub(super) path: PathBuf,
    pub(super) document: Document<Scored>,
    /// Whether they are YOLO rows, whose boxes are fractions and whose classes count from 0.
    pub(super) are_rows: bool,
    /// The `category_id` of the dataset's first class, if the user gave it.
    pub(super) first_id: Option<u32>,
}

impl Results {
    /// Reads a JSON list of results, a whole COCO file whose annotations have scores, or a folder
    /// with a text file of `class x y w h score` rows for each picture, in YOLO's fractions.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.is_dir() {
            return Self::open_folder(path);
        }
        // Handing each window to the thread pool from outside would cost two sleeps apiece.
        rayon::scope(|_| Self::parse(path, &mut Stream::open(path, Options::default())?))
    }

    /// Reads what each `category_id` is called, so that classes are matched by name. `file` has a
    /// name a line, the first of which is for `first_id`.
    pub fn with_names(mut self, file: &Path, first_id: u32) -> Result<Self, Error> {
        let names = read_names(file)?;
        if names.is_empty() {
            return Err(Error::invalid(file, None, "it holds no class names"));
        }
        let numbered = (i64::from(first_id)..).zip(&names);
        self.document.categories = numbered.map(|(id, name)| Category::new(id, name)).collect();
        Ok(self)
    }

    /// Says that the category ids count the dataset's classes in their order, from `first_id`,
    /// whatever ids or names they have.
    pub fn with_first_id(self, first_id: u32) -> Self {
        Self { first_id: Some(first_id), ..self }
    }

    pub(crate) fn parse(path: &Path, stream: &mut Stream) -> Result<Self, Error> {
        let document = match stream.peek()? {
            Some(b'{') => Document::parse(stream)?,
            Some(b'[') => {
                let annotations = Some(stream.array("results")?);
                stream.finish()?;
                Document { images: Vec::new(), annotations, categories: Vec::new() }
            }
            _ => Document { images: Vec::new(), annotations: None, categories: Vec::new() },
        };
        if document.annotations.is_none() {
            return Err(Error::invalid(
                path,
                None,
                "expected a list of COCO results, or a folder of YOLO rows",
            ));
        }
        let results = Self { path: path.into(), document, are_rows: false, first_id: None };
        if look_like_fractions(results.batches().flatten().map(|(result, _)| result.bbox.0)) {
            let message = "its boxes look like fractions of their pictures' sizes, and COCO \
                           results have pixels";
            return Err(Error::invalid(path, None, message));
        }
        Ok(results)
    }

    fn open_folder(folder: &Path) -> Result<Self, Error> {
        let mut files = Tree::scan(folder)?.texts;
        files.retain(|file| may_be_rows(file));
        if files.is_empty() {
            return Err(Error::NoLabels {
                path: folder.into(),
                sought: ".txt files of YOLO rows with scores".into(),
            });
        }
        let batches =
            files.par_iter().map(|file| read_rows(folder, file)).collect::<Result<_, _>>()?;
        let document =
            Document { images: Vec::new(), annotations: Some(batches), categories: Vec::new() };
        let results = Self { path: folder.into(), document, are_rows: true, first_id: None };
        let rows = results.batches().flatten().map(|(row, _)| (row.bbox.0, row.score.0));
        if have_scores_first(rows) {
            return Err(Error::invalid(folder, None, SCORES_FIRST));
        }
        match name_files_in(folder).next() {
            Some(names) => results.with_names(&names, 0),
            None => Ok(results),
        }
    }

    /// The results, each with its line.
    pub(super) fn batches(&self) -> impl Iterator<Item = &Vec<(Scored, u32)>> {
        self.document.annotations.iter().flatten()
    }
}

/// Reads one picture's results. Its id is the name of their `file` below `folder`.
fn read_rows(folder: &Path, file: &Path) -> Result<Vec<(Scored, u32)>, Error> {
    let text = gridsight_files::read_text(file, limits::LABEL_FILE_BYTES)?;
    let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
    let mut values = Vec::new();
    let mut parse = |row: &str| {
        let class = parse_numbers(row, usize::MAX, &mut values)?;
        let bounds = box_of(&values)?;
        let score = match values[4..] {
            [score] => score,
            [score, track] if track.fract() == 0.0 => score,
            [] => return Err("the row has no score after its box".to_owned()),
            _ => {
                return Err(format!(
                    "{} values follow the class, but a box and a score are 5",
                    values.len()
                ));
            }
        };
        Ok(Scored {
            image_id: ImageId::from(&*name),
            category_id: Whole(class as i64),
            bbox: Bounds(bounds),
            score: Number(score),
            file_name: None,
            category_name: None,
        })
    };
    let rows = lines(&text).filter(|(_, row)| !row.starts_with('#'));
    rows.map(|(line, row)| {
        Ok((parse(row).map_err(|it| Error::invalid(file, Some(line), it))?, line))
    })
    .collect()
}
