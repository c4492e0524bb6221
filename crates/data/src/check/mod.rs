//! What a dataset holds, and what is wrong with it.

mod pictures;
mod text;

use gridsight_geometry::Size;
use serde::Serialize;

use crate::{Dataset, Format, Problem, Sample};

/// A dataset's counts and problems. It displays as a few lines, and with `{:#}` in full.
///
/// Boxes are counted if they can be trained on: crowds and empty boxes are not.
#[derive(Debug, Clone, Serialize)]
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
    pub problems: &'a [Problem],
    /// Choices made while reading.
    pub notes: &'a [String],
}

/// The size of one split.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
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

/// Counts what `dataset` holds, without reading any file. To have pictures decoded and compared
/// too, call [`Dataset::verify_pictures`] first.
pub fn check(dataset: &Dataset) -> CheckReport<'_> {
    let splits = dataset.splits.iter().map(|split| {
        let (mut boxes_by_class, mut backgrounds) = (vec![0; dataset.classes.len()], 0);
        for sample in &split.samples {
            backgrounds += usize::from(sample.truths().next().is_none());
            for truth in sample.truths() {
                boxes_by_class.get_mut(truth.class_id).into_iter().for_each(|count| *count += 1);
            }
        }
        let (images, boxes) = (split.samples.len(), boxes_by_class.iter().sum());
        SplitSummary { name: &split.name, images, boxes, backgrounds, boxes_by_class }
    });
    let samples: Vec<_> = dataset.samples().collect();
    let annotations = || samples.iter().flat_map(|sample| &sample.annotations);
    let truths = samples.iter().copied().flat_map(Sample::truths);
    let sizes: Vec<_> = truths.map(|truth| truth.rect.size()).collect();
    CheckReport {
        format: dataset.format,
        images: samples.len(),
        boxes: sizes.len(),
        backgrounds: samples.iter().filter(|sample| sample.truths().next().is_none()).count(),
        crowds: annotations().filter(|annotation| annotation.crowd).count(),
        difficult: annotations().filter(|annotation| annotation.difficult).count(),
        classes: &dataset.classes,
        splits: splits.collect(),
        box_sizes: BoxSizes::of(&sizes),
        problems: &dataset.problems,
        notes: &dataset.notes,
    }
}

impl BoxSizes {
    fn of(sizes: &[Size]) -> Option<Self> {
        let spread = |side: fn(&Size) -> f32| {
            let mut sides: Vec<_> = sizes.iter().map(side).collect();
            let least = sides.iter().copied().reduce(f32::min)?;
            let greatest = sides.iter().copied().reduce(f32::max)?;
            Some([
                least,
                *sides.select_nth_unstable_by(sizes.len() / 2, f32::total_cmp).1,
                greatest,
            ])
        };
        let under = |side: f32| sizes.iter().filter(|size| size.area() < side * side).count();
        let (small, not_large) = (under(32.0), under(96.0));
        Some(Self {
            width: spread(|size| size.width)?,
            height: spread(|size| size.height)?,
            small,
            medium: not_large - small,
            large: sizes.len() - not_large,
        })
    }
}
