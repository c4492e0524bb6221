//! One image's raw output, read slot by slot, and the rules that depend on live predictions.

use std::array::from_fn;

use gridsight_geometry::{ImageSize, Rect, Truth, best_iou};
use ndarray::{Array3, ArrayView1, ArrayView3, Axis};

use crate::coding::sigmoid;
use crate::error::check_shape;
use crate::{BoxCoding, ClassActivation, Error, Field, Grid, Head, Layout, Slot};

/// One head's raw output for one image.
#[derive(Debug, Clone, Copy)]
pub struct Predictions<'a> {
    head: &'a Head,
    grid: Grid,
    raw: ArrayView3<'a, f32>,
}

impl<'a> Predictions<'a> {
    /// Reads `raw`, which is `[channels, rows, cols]` with any strides, as the output of `head`
    /// for an input of size `input`.
    pub fn new<'raw: 'a>(
        head: &'a Head,
        input: ImageSize,
        raw: ArrayView3<'raw, f32>,
    ) -> Result<Self, Error> {
        let (_, rows, cols) = raw.dim();
        let grid = head.grid(input, rows, cols);
        check_shape("the head's output", raw.shape(), &head.output_shape(grid))?;
        Ok(Self { head, grid, raw: raw.reborrow() })
    }

    /// The head whose output this is.
    pub fn head(&self) -> &Head {
        self.head
    }

    /// The cells that the output covers.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// One raw number.
    ///
    /// # Panics
    ///
    /// If the slot or field lies outside the output.
    #[inline]
    pub fn get(&self, slot: Slot, field: Field) -> f32 {
        self.raw[self.head.position(slot, field)]
    }

    /// The box that a slot predicts, in input pixels and unclipped.
    ///
    /// # Panics
    ///
    /// If the slot lies outside the output.
    #[inline]
    pub fn rect(&self, slot: Slot) -> Rect {
        self.head.rect(self.grid, slot, self.location(slot))
    }

    /// The location that a slot predicts, in the form of [`Head::encode`].
    ///
    /// # Panics
    ///
    /// If the slot lies outside the output.
    #[inline]
    pub fn location(&self, slot: Slot) -> [f32; 4] {
        let output = |index| self.get(slot, Field::Box(index));
        let BoxCoding::Distances { bins } = self.head.coding else {
            return self.head.coding.location(from_fn(output));
        };
        let values = self.head.rounded_constants(self.grid).map(|constants| &constants.bins);
        from_fn(|edge| match bins {
            1 => output(edge) * values.map_or(1.0, |values| values[0]),
            _ => softmax_mean(self.run(slot, Field::Box(edge * bins), bins), |bin| {
                values.map_or(bin as f32, |values| values[bin])
            }),
        })
    }

    /// The factor that all of a slot's scores share: 1 for a head without objectness, and NaN if
    /// the output is not finite.
    ///
    /// # Panics
    ///
    /// If the slot lies outside the output.
    #[inline]
    pub fn objectness(&self, slot: Slot) -> f32 {
        let raw = || self.get(slot, Field::Objectness);
        match self.head.layout {
            Layout::AnchorFree { objectness: false, .. } => 1.0,
            _ if !raw().is_finite() => f32::NAN,
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => sigmoid(raw()),
            Layout::Cellwise { .. } => raw(),
        }
    }

    /// Each class's probability at a slot. Times its objectness, these are the slot's scores.
    ///
    /// # Panics
    ///
    /// If the slot lies outside the output.
    pub fn class_probabilities(&self, slot: Slot) -> impl Iterator<Item = f32> + Clone + use<'a> {
        let outputs = self.class_outputs(slot);
        let activation = self.head.class_activation;
        let (top, total) = match activation {
            ClassActivation::Softmax => {
                let top = outputs.fold(f32::MIN, |top, &output| top.max(output));
                (top, outputs.iter().map(|output| (output - top).exp()).sum())
            }
            ClassActivation::Sigmoid | ClassActivation::Identity => (0.0, 1.0),
        };
        outputs.into_iter().map(move |&output| match activation {
            ClassActivation::Sigmoid => sigmoid(output),
            ClassActivation::Softmax => (output - top).exp() / total,
            ClassActivation::Identity => output,
        })
    }

    /// A slot's objectness times its probability of one class; 0 for a class that the head lacks.
    ///
    /// # Panics
    ///
    /// If the slot lies outside the output.
    #[inline]
    pub fn score(&self, slot: Slot, class_id: usize) -> f32 {
        let probability = match self.head.class_activation {
            ClassActivation::Sigmoid => {
                self.class_outputs(slot).get(class_id).map(|&it| sigmoid(it))
            }
            ClassActivation::Softmax | ClassActivation::Identity => {
                self.class_probabilities(slot).nth(class_id)
            }
        };
        self.objectness(slot) * probability.unwrap_or(0.0)
    }

    #[inline]
    pub(crate) fn class_outputs(&self, slot: Slot) -> ArrayView1<'a, f32> {
        self.run(slot, Field::Class(0), self.head.classes)
    }

    /// `count` of a slot's numbers, in the channels from `first` on.
    #[inline]
    fn run(&self, slot: Slot, first: Field, count: usize) -> ArrayView1<'a, f32> {
        let [channel, row, col] = self.head.position(slot, first);
        let cell = self.raw.index_axis_move(Axis(2), col).index_axis_move(Axis(1), row);
        cell.split_at(Axis(0), channel).1.split_at(Axis(0), count).0
    }

    /// The ignore rule, as `[anchors, rows, cols]`: which slots are excused from being negatives.
    ///
    /// They are those whose predicted box has an IoU strictly above `threshold` with some truth.
    /// A positive stays positive whatever this says of it.
    pub fn ignored(&self, truths: &[Truth], threshold: f32) -> Array3<bool> {
        let boxes = self.head.boxes_per_cell();
        let mut ignored = Array3::from_elem((boxes, self.grid.rows, self.grid.cols), false);
        if truths.is_empty() {
            return ignored;
        }
        let mut rects = Vec::with_capacity(ignored.len());
        self.grid.slots(boxes).for_each(|slot| rects.push(self.rect(slot)));
        let truths: Vec<Rect> = truths.iter().map(|truth| truth.rect).collect();
        for (ignored, iou) in ignored.iter_mut().zip(best_iou(&rects, &truths)) {
            *ignored = iou > threshold;
        }
        ignored
    }

    /// YOLOv1's responsible box for `truth`, with its IoU: of the boxes of the cell that holds
    /// the truth's centre, the one whose prediction has the highest IoU with it.
    ///
    /// Among equals, as when none overlaps it, the one with the least squared error in its
    /// location wins, and then the first. `None` only for a head with no slots.
    pub fn responsible(&self, truth: Rect) -> Option<(Slot, f32)> {
        if self.grid.rows == 0 || self.grid.cols == 0 {
            return None;
        }
        let (row, col) = self.grid.cell_at(truth.center());
        let boxes = (0..self.head.boxes_per_cell()).map(|anchor| {
            let slot = Slot { anchor, row, col };
            let goal = self.head.encode(self.grid, slot, truth);
            let gaps = self.location(slot).into_iter().zip(goal);
            let error: f32 = gaps.map(|(predicted, goal)| (predicted - goal).powi(2)).sum();
            // `abs` clears the sign of a NaN, which then ranks last.
            (slot, self.rect(slot).iou(truth), error.abs())
        });
        let best = boxes.min_by(|(_, iou, error), (_, other_iou, other_error)| {
            other_iou.total_cmp(iou).then(error.total_cmp(other_error))
        });
        best.map(|(slot, iou, _)| (slot, iou))
    }
}

/// The mean of the bins' values under the softmax of `logits`.
fn softmax_mean(logits: ArrayView1<'_, f32>, value: impl Fn(usize) -> f32) -> f32 {
    let top = logits.fold(f32::MIN, |top, &logit| top.max(logit));
    let mut total = 0.0;
    let mut weighted = 0.0;
    for (bin, logit) in logits.iter().enumerate() {
        let power = (logit - top).exp();
        total += power;
        weighted += power * value(bin);
    }
    weighted / total
}
