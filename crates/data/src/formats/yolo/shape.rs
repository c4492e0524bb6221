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
        let Xywh { x, y, width, height } = bounds;
        let is_inside = x.min(y) >= -OVERHANG && (x + width).max(y + height) <= 1.0 + OVERHANG;
        let corners = values.as_chunks::<2>().0;
        let are_fractions = values.iter().all(|value| FRACTIONS.contains(value));
        let outline = if are_fractions { around(corners.iter().copied()) } else { None };
        let look = match (values[4..].as_chunks::<3>(), outline) {
            ((triples, []), _) if triples.iter().all(|it| [0.0, 1.0, 2.0].contains(&it[2])) => {
                Look::Keypoints
            }
            (_, Some(outline)) => look_of(corners, outline, bounds),
            (_, None) => Look::Unclear,
        };
        Self { count: values.len(), box_fits: is_inside && width.min(height) > 0.0, outline, look }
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

/// `outline` is the box around `corners`, and `as_box` the box that the first two would be.
fn look_of(corners: &[[f64; 2]], outline: Xywh, as_box: Xywh) -> Look {
    let next_corners = corners.iter().cycle().skip(1);
    let area =
        corners.iter().zip(next_corners).map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum::<f64>().abs()
            / 2.0;
    if area < 1e-9 {
        return Look::Line;
    }
    let is_parallelogram = matches!(corners, [a, b, c, d]
        if (0..2).all(|axis| (a[axis] + c[axis] - b[axis] - d[axis]).abs() < 1e-3));
    let is_solid = area >= 0.4 * outline.width * outline.height;
    let is_in_box = |[x, y]: &[f64; 2]| {
        (as_box.x..=as_box.x + as_box.width).contains(x)
            && (as_box.y..=as_box.y + as_box.height).contains(y)
    };
    // Two values after a box may be anything, but more would be keypoints, which lie in it.
    let keypoints = &corners[2..];
    let strays = keypoints.iter().filter(|point| **point != [0.0; 2] && !is_in_box(point)).count();
    let lacks_keypoints = keypoints.len() >= 2 && 2 * strays >= keypoints.len();
    if is_parallelogram || (is_solid && lacks_keypoints) { Look::Polygon } else { Look::Unclear }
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

    if task == Task::Outlines {
        Some(polygon)
    } else if all_look(Look::Keypoints) {
        Some(Shape::Box)
    } else if lengths_vary || misfits * MISFITS_ONE_IN >= rows.len() || all_look(Look::Polygon) {
        Some(polygon)
    } else if all_look(Look::Line)
        || rows.iter().any(|row| row.outline.is_none())
        || task == Task::Detect
    {
        Some(Shape::Box)
    } else {
        None
    }
}
