//! One level's targets for a batch, as dense arrays.

use std::ops::Range;

use gridsight_geometry::{ImageSize, RelativeBox, Truth};
use ndarray::{Array4, Array5, ArrayView2, ArrayView3, ArrayView4, Zip};
use rayon::prelude::*;

use crate::error::check_shape;
use crate::{Assignment, Error, Grid, Layout, Level, Predictions, Slot, Targets, assign};

/// A padded row with a side under this fraction of the image holds no box.
const SMALLEST_SIDE: f32 = 0.001;
/// The counts of zeros that threads write together. Fewer take less time than waking a thread, and
/// for more than 32 MiB allocators ask the system for pages, which need no clearing.
const CLEARED_IN_PARALLEL: Range<usize> = 1 << 20..1 << 23;

/// The sparse [`Targets`] of N images, spread over one level's A anchors, rows and columns.
///
/// For a cellwise head A is 1, which makes these YOLOv1's label grid.
#[derive(Debug, Clone, PartialEq)]
pub struct Labels {
    /// `[N, A, rows, cols]`: 1 at positives, −1 where [ignored](Self::ignore), else 0.
    pub objectness: Array4<f32>,
    /// `[N, A, 4, rows, cols]`: each positive's location, else 0.
    pub location: Array5<f32>,
    /// `[N, A, classes, rows, cols]`: 1 for each class that is set, else 0.
    pub classification: Array5<f32>,
    /// `[N, A, rows, cols]`: each positive's weight, else 1.
    pub scale: Array4<f32>,
    level: Level,
}

impl Labels {
    /// Labels a batch for a network of one level, by [`Assignment::BestAnchor`]. `truths` holds
    /// each image's boxes, in input pixels.
    pub fn encode(level: &Level, truths: &[Vec<Truth>]) -> Result<Self, Error> {
        let mut levels =
            Self::encode_levels(std::slice::from_ref(level), truths, Assignment::BestAnchor)?;
        Ok(levels.swap_remove(0))
    }

    /// Labels a batch for each of `levels`, whose anchors compete for every truth.
    pub fn encode_levels(
        levels: &[Level],
        truths: &[Vec<Truth>],
        rule: Assignment,
    ) -> Result<Vec<Self>, Error> {
        let classes = levels.iter().map(|level| level.head.classes).min().unwrap_or(usize::MAX);
        let blanks = levels.iter().map(|level| Self::blank(level, truths.len()));
        let mut labels = blanks.collect::<Result<Vec<_>, _>>()?;
        for (image, truths) in truths.iter().enumerate() {
            if let Some(truth) = truths.iter().position(|truth| truth.class_id >= classes) {
                return Err(Error::Class {
                    image,
                    truth,
                    class_id: truths[truth].class_id,
                    classes,
                });
            }
            let Targets { positives, .. } = assign(levels, truths, rule);
            for positive in positives {
                let labels = &mut labels[positive.level];
                let Slot { anchor, row, col } = positive.slot;
                labels.objectness[[image, anchor, row, col]] = 1.0;
                labels.scale[[image, anchor, row, col]] = positive.weight;
                for (index, value) in positive.location.into_iter().enumerate() {
                    labels.location[[image, anchor, index, row, col]] = value;
                }
                for class_id in positive.classes {
                    labels.classification[[image, anchor, class_id, row, col]] = 1.0;
                }
            }
        }
        Ok(labels)
    }

    fn blank(level: &Level, images: usize) -> Result<Self, Error> {
        let Level { head, grid } = level;
        let Grid { rows, cols, .. } = *grid;
        let anchors = match &head.layout {
            Layout::Anchored { anchors } => anchors.len(),
            Layout::AnchorFree { .. } => return Err(Error::AnchorFree),
            Layout::Cellwise { .. } => 1,
        };
        Ok(Self {
            objectness: Array4::zeros((images, anchors, rows, cols)),
            location: Array5::zeros((images, anchors, 4, rows, cols)),
            classification: zeros([images, anchors, head.classes, rows, cols]),
            scale: Array4::ones((images, anchors, rows, cols)),
            level: level.clone(),
        })
    }

    /// The ignore step: of the slots that are not positive, those whose predicted box has an IoU
    /// strictly above `threshold` with some truth get objectness −1, and the rest 0.
    ///
    /// `raw` is the network's `[N, channels, rows, cols]` output. YOLOv1 has no such step, so a
    /// cellwise head's labels stay as they are.
    pub fn ignore(
        &mut self,
        raw: ArrayView4<'_, f32>,
        truths: &[Vec<Truth>],
        threshold: f32,
    ) -> Result<(), Error> {
        let Level { head, grid } = &self.level;
        let images = self.scale.dim().0;
        let [channels, rows, cols] = head.output_shape(*grid);
        check_shape("the batch's output", raw.shape(), &[images, channels, rows, cols])?;
        check_shape("the list of each image's truths", &[truths.len()], &[images])?;
        match head.layout {
            Layout::Anchored { .. } => {}
            Layout::AnchorFree { .. } | Layout::Cellwise { .. } => return Ok(()),
        }
        let batch = self.objectness.outer_iter_mut().zip(raw.outer_iter()).zip(truths);
        for ((objectness, raw), truths) in batch {
            let ignored = Predictions::new(head, grid.input, raw)?.ignored(truths, threshold);
            check_shape("an image's objectness", objectness.shape(), ignored.shape())?;
            Zip::from(objectness).and(&ignored).for_each(|label, &ignored| {
                if *label <= 0.0 {
                    *label = if ignored { -1.0 } else { 0.0 };
                }
            });
        }
        Ok(())
    }

    /// The way back: each image's boxes, in input pixels and in `[anchor, row, col]` order. A
    /// positive gives one truth for each class that is set there.
    pub fn truths(&self) -> Vec<Vec<Truth>> {
        let Level { head, grid } = &self.level;
        let mut truths = vec![Vec::new(); self.objectness.dim().0];
        let positives = self.objectness.indexed_iter().filter(|(_, label)| **label > 0.0);
        for ((image, anchor, row, col), _) in positives {
            let location =
                [0, 1, 2, 3].map(|index| self.location[[image, anchor, index, row, col]]);
            let rect = head.rect(*grid, Slot { anchor, row, col }, location);
            let is_set = |&id: &usize| self.classification[[image, anchor, id, row, col]] > 0.0;
            let classes = (0..head.classes).filter(is_set);
            truths[image].extend(classes.map(|class_id| Truth { class_id, rect }));
        }
        truths
    }
}

/// Clearing the array of classes is nearly all the work of labelling a small batch.
fn zeros(shape: [usize; 5]) -> Array5<f32> {
    let count = shape.iter().fold(1, |count: usize, &side| count.saturating_mul(side));
    if !CLEARED_IN_PARALLEL.contains(&count) {
        return Array5::zeros(shape);
    }
    // Whole runs are cleared as memory, which is quicker than storing numbers one by one.
    const RUN: usize = 1 << 14;
    let runs: Vec<_> = (0..count.div_ceil(RUN)).into_par_iter().map(|_| [0.0; RUN]).collect();
    let mut values = runs.into_flattened();
    values.truncate(count);
    Array5::from_shape_vec(shape, values).expect("the count is the shape's")
}

/// Each image's truths in the pixels of `input`, from arrays padded to any common length M.
///
/// `boxes` is `[N, M, 4]`: centre x, centre y, width and height, as fractions of the image.
/// `classes` is `[N, M]`. A row whose width or height is under 0.001 is padding.
pub fn unpad(
    boxes: ArrayView3<'_, f32>,
    classes: ArrayView2<'_, usize>,
    input: ImageSize,
) -> Result<Vec<Vec<Truth>>, Error> {
    let (images, length) = classes.dim();
    check_shape("the padded boxes", boxes.shape(), &[images, length, 4])?;
    let truth = |image: usize, row: usize| {
        let [x, y, width, height] = [0, 1, 2, 3].map(|index| boxes[[image, row, index]]);
        (width >= SMALLEST_SIDE && height >= SMALLEST_SIDE).then(|| Truth {
            class_id: classes[[image, row]],
            rect: RelativeBox { x, y, width, height }.to_rect(input),
        })
    };
    Ok((0..images).map(|image| (0..length).filter_map(|row| truth(image, row)).collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_cleared_in_parallel_have_their_shape_and_only_zeros() {
        let shape = [3, 3, 80, 41, 37];
        assert!(CLEARED_IN_PARALLEL.contains(&shape.iter().product()));
        assert!(zeros(shape) == Array5::<f32>::zeros(shape));
    }
}
