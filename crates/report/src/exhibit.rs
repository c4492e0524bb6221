//! Embedded pictures, and the boxes that a page lays over them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use gridsight_geometry::{Annotation, Detection, ImageSize, Placement, Rect, ResizeMode, Truth};
use gridsight_image::{Error, Picture, draw, probe};
use gridsight_metrics::Prediction;

use crate::page::class_name;

/// A thumbnail's longer side.
const MAX_SIDE: u32 = 480;
/// The pictures of one section.
pub(crate) const MAX_PICTURES: usize = 24;
/// The boxes on one picture.
const MAX_OUTLINES: usize = 300;
/// Past this many boxes, labels would hide the picture, so only the first of each class has one.
const MAX_LABELS: usize = 10;

/// A small JPEG of a picture, encoded once and cheap to clone.
#[derive(Debug, Clone)]
pub struct Thumbnail {
    base64: Arc<str>,
    /// The size of the picture that it stands for, in whose pixels its boxes are.
    source: ImageSize,
}

impl Thumbnail {
    /// Shrinks and encodes `picture`.
    pub fn new(picture: &Picture) -> Result<Self, Error> {
        let jpeg = picture.resized(shrunk(picture.size())).to_jpeg()?;
        Ok(Self { base64: BASE64_STANDARD.encode(jpeg).into(), source: picture.size() })
    }

    /// Reads a picture file. Boxes for it are in the pixels of the whole upright picture.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (picture, source) = Picture::open_reduced(path, shrunk(probe(path)?))?;
        Ok(Self { source, ..Self::new(&picture)? })
    }
}

/// The size of the thumbnail for a picture of `size`.
fn shrunk(size: ImageSize) -> ImageSize {
    let side = size.width.max(size.height).clamp(1, MAX_SIDE);
    Placement::new(size, ImageSize::square(side), ResizeMode::Letterbox).resized
}

/// A box to show, in the pixels of the picture that its thumbnail was made from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mark {
    /// Index into the page's class names.
    pub class_id: usize,
    /// Where it is.
    pub rect: Rect,
    /// A prediction's confidence.
    pub score: Option<f32>,
}

impl From<Truth> for Mark {
    fn from(Truth { class_id, rect }: Truth) -> Self {
        Self { class_id, rect, score: None }
    }
}

impl From<Detection> for Mark {
    fn from(Detection { class_id, rect, score }: Detection) -> Self {
        Self { class_id, rect, score: Some(score) }
    }
}

impl From<&Annotation> for Mark {
    fn from(truth: &Annotation) -> Self {
        Self { class_id: truth.class_id, rect: truth.bounds.into(), score: None }
    }
}

impl From<&Prediction> for Mark {
    fn from(found: &Prediction) -> Self {
        Self {
            class_id: found.class_id,
            rect: found.bounds.into(),
            score: Some(found.score as f32),
        }
    }
}

/// A picture with boxes, coloured by class.
#[derive(Debug, Clone)]
pub struct Exhibit {
    /// Shown under it, such as its file name.
    pub caption: String,
    /// The picture.
    pub thumbnail: Thumbnail,
    /// Its boxes, of which the first 300 are shown.
    pub marks: Vec<Mark>,
}

/// How a box is drawn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Style {
    Class,
    Hit,
    Miss,
    FalseAlarm,
}

/// A thumbnail and its boxes, ready to show.
#[derive(Template)]
#[template(path = "plate.html")]
pub(crate) struct Plate<'a> {
    caption: String,
    thumbnail: &'a Thumbnail,
    outlines: Vec<Outline>,
}

struct Outline {
    /// In percent of the picture.
    rect: Rect,
    label: String,
    /// Otherwise the label appears under the pointer.
    shows_label: bool,
    style: Style,
    color: [u8; 3],
}

impl Outline {
    /// Where the label goes: outside the box if there is room, so that a small object can be seen.
    /// A miss has its label below, clear of the false alarm that often lies on it.
    fn label_place(&self) -> [&'static str; 2] {
        let vertical = match self.style {
            Style::Miss if self.rect.y2 < 93.0 => "below",
            _ if self.rect.y1 > 7.0 => "above",
            _ => "inside",
        };
        [vertical, if self.rect.x1 < 75.0 { "left" } else { "right" }]
    }
}

impl<'a> Plate<'a> {
    pub(crate) fn new(
        caption: String,
        thumbnail: &'a Thumbnail,
        marks: impl Iterator<Item = (Mark, Style)>,
        classes: &[String],
    ) -> Self {
        let to_percent =
            Placement::new(thumbnail.source, ImageSize::square(100), ResizeMode::Stretch);
        let marks: Vec<_> = marks.take(MAX_OUTLINES).collect();
        let crowded = marks.iter().filter(|(_, style)| *style != Style::Hit).count() > MAX_LABELS;
        let mut kinds = HashSet::new();
        let outlines = marks.into_iter().map(|(mark, style)| {
            let name = class_name(classes, mark.class_id);
            let is_first = kinds.insert((mark.class_id, style)) && kinds.len() <= MAX_LABELS;
            Outline {
                rect: to_percent.to_input(mark.rect.clip(thumbnail.source)),
                label: mark.score.map_or(name.clone(), |score| format!("{name} {score:.2}")),
                shows_label: style != Style::Hit && (is_first || !crowded),
                style,
                color: draw::class_color(mark.class_id),
            }
        });
        Self { caption, thumbnail, outlines: outlines.filter(|o| !o.rect.is_empty()).collect() }
    }

    pub(crate) fn of(exhibit: &'a Exhibit, classes: &[String]) -> Self {
        let marks = exhibit.marks.iter().map(|&mark| (mark, Style::Class));
        Self::new(exhibit.caption.clone(), &exhibit.thumbnail, marks, classes)
    }
}

/// Two plates that stay side by side.
#[derive(Template)]
#[template(source = r#"<div class="pair">{{ left|safe }}{{ right|safe }}</div>"#, ext = "html")]
pub(crate) struct Pair<'a> {
    pub left: Plate<'a>,
    pub right: Plate<'a>,
}
