//! Whether a dataset's long rows are polygons, or boxes with more columns.
//!
//! Keypoints, scores and track numbers follow a box as plain numbers, so one row often has both
//! readings. All of a dataset's rows together seldom do, and then nothing is guessed.

use std::ops::Range;

use gridsight_geometry::Xywh;

use crate::reading::shapes::{around, from_center};

/// Fractions may stray outside the picture, but a value beyond these is in pixels.
pub(crate) const FRACTIONS: Range<f64> = -1.0..2.0;
/// How far a box may pass the picture's edge, and still look like one.
const OVERHANG: f64 = 0.05;
/// Rows are polygons if one in this many is not a box. About half of real polygons are not.
const MISFITS_ONE_IN: usize = 5;

/// The fault of rows that [`have_scores_first`].
pub(crate) const SCORES_FIRST: &str =
    "the rows seem to have a score before the box; write class x y w h, and then the score";

/// What a `data.yaml` says that the rows are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Task {
    #[default]
    Unknown,
    /// Boxes, though such datasets may have polygons too.
    Detect,
    Pose,
    /// Segmentation or oriented boxes.
    Outlines,
}

/// How a dataset's long rows are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A box, and then columns that are not needed.
    Box,
    Polygon,
    /// A polygon and then a score.
    ScoredPolygon,
}

/// What a row of six or more values could be.
pub(crate) struct LongRow {
    count: usize,
    /// Whether its first four values are a box in the picture.
    box_fits: bool,
    /// The box around its values as corners; `None` if some are not fractions.
    outline: Option<Xywh>,
    look: Look,
    /// Whether what follows the box could be its keypoints, or a score and a track's number.
    has_likely_columns: bool,
    /// Whether, as a polygon, it fills much of the box around it.
    is_solid: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    /// After the box come triples that end in a visibility of 0, 1 or 2.
    Keypoints,
    /// As a polygon it has no area.
    Line,
    /// As a polygon it is an oriented box, or a solid shape whose corners could not be keypoints.
    Polygon,
    Unclear,
}

impl LongRow {
    pub(crate) fn new(values: &[f64]) -> Self {
        let bounds = from_center([values[0], values[1], values[2], values[3]]);
        let corners = values.as_chunks::<2>().0;
        let are_fractions = values.iter().all(|value| FRACTIONS.contains(value));
        let outline = if are_fractions { around(corners.iter().copied()) } else { None };
        let area = area_of(corners);
        let is_solid = outline.is_some_and(|it| area >= 0.4 * it.width * it.height);
        let look = match values[4..].as_chunks::<3>() {
            (triples, []) if triples.iter().all(|it| [0.0, 1.0, 2.0].contains(&it[2])) => {
                Look::Keypoints
            }
            _ if outline.is_none() => Look::Unclear,
            _ if area < 1e-9 => Look::Line,
            _ if is_parallelogram(corners) || (is_solid && lacks_keypoints(corners, bounds)) => {
                Look::Polygon
            }
            _ => Look::Unclear,
        };
        let has_likely_columns = are_likely_columns(&values[4..], bounds);
        Self {
            count: values.len(),
            box_fits: is_in_picture(bounds),
            outline,
            look,
            has_likely_columns,
            is_solid,
        }
    }

    /// The row's box in fractions, given its first four values `as_box`.
    pub(crate) fn bounds(&self, shape: Shape, as_box: Xywh) -> Result<Xywh, String> {
        match shape {
            Shape::Box => Ok(as_box),
            Shape::Polygon if self.count % 2 == 1 => {
                Err(format!("{} values follow the class, but a polygon has 2 a corner", self.count))
            }
            _ => self
                .outline
                .ok_or("a corner is not a fraction of the picture's size; is it in pixels?".into()),
        }
    }
}

fn is_in_picture(Xywh { x, y, width, height }: Xywh) -> bool {
    let is_inside = x.min(y) >= -OVERHANG && (x + width).max(y + height) <= 1.0 + OVERHANG;
    is_inside && width.min(height) > 0.0
}

/// By the shoelace formula.
fn area_of(corners: &[[f64; 2]]) -> f64 {
    let next_corners = corners.iter().cycle().skip(1);
    let crosses = corners.iter().zip(next_corners).map(|(a, b)| a[0] * b[1] - a[1] * b[0]);
    crosses.sum::<f64>().abs() / 2.0
}

fn is_parallelogram(corners: &[[f64; 2]]) -> bool {
    let [a, b, c, d] = corners else { return false };
    (0..2).all(|axis| (a[axis] + c[axis] - b[axis] - d[axis]).abs() < 1e-3)
}

/// A keypoint lies in its box, or at 0, 0 if it is not labelled.
fn may_be_keypoint(x: f64, y: f64, bounds: Xywh) -> bool {
    let is_inside = (bounds.x..=bounds.x + bounds.width).contains(&x)
        && (bounds.y..=bounds.y + bounds.height).contains(&y);
    is_inside || (x == 0.0 && y == 0.0)
}

/// Whether many of the `corners` after the first two could not be keypoints of the box `bounds`.
fn lacks_keypoints(corners: &[[f64; 2]], bounds: Xywh) -> bool {
    let keypoints = &corners[2..];
    let strays = keypoints.iter().filter(|&&[x, y]| !may_be_keypoint(x, y, bounds)).count();
    // Two values after a box may be anything.
    keypoints.len() >= 2 && 2 * strays >= keypoints.len()
}

/// Whether `columns` include a track's number, or are keypoints of `bounds` with or without scores.
fn are_likely_columns(columns: &[f64], bounds: Xywh) -> bool {
    if columns.len() < 4 {
        return columns.iter().any(|value| *value >= 1.0 && value.fract() == 0.0);
    }
    let are_keypoints =
        |step| columns.chunks_exact(step).all(|point| may_be_keypoint(point[0], point[1], bounds));
    are_keypoints(2) || (columns.len() >= 6 && are_keypoints(3))
}

/// Whether `rows`, each read as a box and then a score, fit far better as a score and then a box.
pub(crate) fn have_scores_first(rows: impl Iterator<Item = (Xywh, f64)>) -> bool {
    let mut total = 0;
    let mut misfits = 0;
    for (bounds, last) in rows {
        let center_y = bounds.y + bounds.height / 2.0;
        if !is_in_picture(from_center([center_y, bounds.width, bounds.height, last])) {
            return false;
        }
        total += 1;
        misfits += usize::from(!is_in_picture(bounds));
    }
    misfits > 0 && misfits * MISFITS_ONE_IN >= total
}

/// How to read `rows`, which are all the long ones of a dataset; `None` if both ways fit.
/// `is_mixed` tells whether some file has plain boxes among them.
pub(crate) fn decide(rows: &[&LongRow], is_mixed: bool, task: Task) -> Option<Shape> {
    let all_look = |look| rows.iter().all(|row| row.look == look);
    let have_scores = rows.iter().all(|row| row.count % 2 == 1);
    let polygon = if have_scores { Shape::ScoredPolygon } else { Shape::Polygon };
    let misfits = rows.iter().filter(|row| !row.box_fits).count();
    // A program that adds columns to a box adds the same ones to each.
    let lengths_vary = is_mixed || rows.iter().any(|row| row.count != rows[0].count);

    let seem_polygons = lengths_vary || misfits * MISFITS_ONE_IN >= rows.len();
    let seem_columns = rows.iter().all(|row| row.has_likely_columns)
        && rows.iter().any(|row| !row.is_solid || row.count < 8);
    let cannot_be_polygons = all_look(Look::Line) || rows.iter().any(|row| row.outline.is_none());
    if task == Task::Outlines {
        Some(polygon)
    } else if all_look(Look::Keypoints) {
        Some(Shape::Box)
    } else if all_look(Look::Polygon) || (seem_polygons && !seem_columns) {
        Some(polygon)
    } else if cannot_be_polygons || task == Task::Detect {
        Some(Shape::Box)
    } else {
        None
    }
}
