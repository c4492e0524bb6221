//! What a check finds.

use gridsight_geometry::Size;
use serde::Serialize;

use crate::{Format, Problem};

/// A dataset's counts and problems. It displays as a few lines, and with `{:#}` in full.
///
/// Boxes are counted if they can be trained on: crowds and empty boxes are not.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CheckReport<'a> {
    /// The format that the dataset was read from.
    pub format: Option<Format>,
    /// Pictures over all splits, each once.
    pub images: usize,
    /// The boxes in them.
    pub boxes: usize,
    /// Those pictures that have no box.
    pub backgrounds: usize,
    /// Regions of many objects.
    pub crowds: usize,
    /// Boxes that VOC's scores leave out.
    pub difficult: usize,
    /// Class names, by id.
    pub classes: &'a [String],
    /// Counts for each split.
    pub splits: Vec<SplitSummary<'a>>,
    /// How large the boxes are; `None` if there are none.
    pub box_sizes: Option<BoxSizes>,
    /// Gravest first.
    pub problems: Vec<Problem>,
    /// Choices made while reading.
    pub notes: &'a [String],
}

/// The size of one split.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SplitSummary<'a> {
    /// Such as `train`.
    pub name: &'a str,
    /// Its pictures.
    pub images: usize,
    /// Its boxes.
    pub boxes: usize,
    /// Its pictures that have no box.
    pub backgrounds: usize,
    /// Its boxes, by class id.
    pub boxes_by_class: Vec<usize>,
}

/// The sizes of boxes, once clipped, in their pictures' pixels.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BoxSizes {
    /// The least, median and greatest width.
    pub width: [f32; 3],
    /// The least, median and greatest height.
    pub height: [f32; 3],
    /// How many cover less than 32x32.
    pub small: usize,
    /// How many cover at least that, and less than 96x96.
    pub medium: usize,
    /// How many cover more.
    pub large: usize,
}

impl BoxSizes {
    /// `None` if there are no boxes.
    pub(super) fn of(sizes: &[Size]) -> Option<Self> {
        let spread = |side: fn(&Size) -> f32| {
            let mut sides: Vec<_> = sizes.iter().map(side).collect();
            let least = sides.iter().copied().reduce(f32::min)?;
            let greatest = sides.iter().copied().reduce(f32::max)?;
            let (_, median, _) = sides.select_nth_unstable_by(sizes.len() / 2, f32::total_cmp);
            Some([least, *median, greatest])
        };
        let under = |side: f32| sizes.iter().filter(|size| size.area() < side * side).count();
        let small = under(32.0);
        let not_large = under(96.0);
        Some(Self {
            width: spread(|size| size.width)?,
            height: spread(|size| size.height)?,
            small,
            medium: not_large - small,
            large: sizes.len() - not_large,
        })
    }
}
