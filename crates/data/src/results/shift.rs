//! Noticing results whose category ids count from another number than the dataset's.

use foldhash::HashMap;
use gridsight_geometry::{Rect, Xywh};

use crate::Sample;

/// Pairs of a result and a label that are compared at most, which is plenty to tell.
const MOST_PAIRS: usize = 200_000;

/// Counts how often results that lie on a labelled object have its class, under each numbering.
#[derive(Default)]
pub(super) struct Votes {
    pairs: usize,
    /// Labelled objects that a result lies on.
    found: usize,
    as_read: usize,
    /// If the ids count the classes from 0, and from 1.
    counted_from: [usize; 2],
}

impl Votes {
    /// Adds one picture's `results`, each a category id, a box in pixels and a score. `classes`
    /// gives the class that an id is read as.
    pub(super) fn add(
        &mut self,
        sample: &Sample,
        results: impl ExactSizeIterator<Item = (i64, Xywh, f64)> + Clone,
        classes: &HashMap<i64, usize>,
    ) {
        for label in &sample.annotations {
            if self.pairs >= MOST_PAIRS {
                return;
            }
            self.pairs += results.len();
            let object = Rect::from(label.bounds);
            let on_object =
                results.clone().filter(|(_, bounds, _)| object.iou(Rect::from(*bounds)) >= 0.5);
            let Some((id, ..)) = on_object.max_by(|a, b| a.2.total_cmp(&b.2)) else { continue };
            self.found += 1;
            self.as_read += usize::from(classes.get(&id) == Some(&label.class_id));
            for (first_id, votes) in (0..).zip(&mut self.counted_from) {
                *votes += usize::from(id == label.class_id as i64 + first_id);
            }
        }
    }

    /// The id of the first class, if counting from that fits the labels clearly better.
    pub(super) fn better_first_id(&self) -> Option<u32> {
        let (votes, first_id) = self.counted_from.into_iter().zip(0..).max()?;
        let gain = votes.saturating_sub(self.as_read);
        (2 * votes > self.found && 4 * gain >= self.found).then_some(first_id)
    }
}
