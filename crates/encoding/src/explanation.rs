//! Why each truth of one image is or is not learnt.

use gridsight_geometry::{Rect, Truth};

use crate::{Assignment, Level, Positive, Predictions, Slot, Targets, assign};

/// One image's assignment, arranged by truth.
#[derive(Debug, Clone, PartialEq)]
pub struct Explanation {
    /// What becomes of each truth, in the order given.
    pub fates: Vec<Fate>,
    /// The predictions that are neither positive nor negative, by level and slot.
    pub ignored: Vec<Ignored>,
}

/// What becomes of one truth. One that [`assign`] skips has no positives and is lost to nobody.
#[derive(Debug, Clone, PartialEq)]
pub struct Fate {
    /// The truth itself.
    pub truth: Truth,
    /// The boxes of the cell that holds its centre, by level and anchor.
    pub candidates: Vec<Candidate>,
    /// The slots that learn it, those of its own cell first and then by falling IoU.
    pub positives: Vec<Positive>,
    /// If there are none, the slot that suited it best, which learns another truth.
    pub lost_to: Option<Positive>,
}

/// A box that competes for a truth: an anchor or, in a cellwise head, a live prediction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    /// Index into the levels.
    pub level: usize,
    /// Its slot.
    pub slot: Slot,
    /// The anchor at its cell's centre, or the predicted box.
    pub rect: Rect,
    /// An anchor's shape IoU with the truth, or a prediction's IoU.
    pub iou: f32,
    /// The truth that this slot learns, if any.
    pub learns: Option<usize>,
}

/// A prediction that adds nothing to the loss.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ignored {
    /// Index into the levels.
    pub level: usize,
    /// Its slot.
    pub slot: Slot,
    /// The predicted box.
    pub rect: Rect,
}

impl Fate {
    /// The slot that matters most: the first that learns the truth, or else the one that it lost.
    pub fn main_slot(&self) -> Option<&Positive> {
        self.positives.first().or(self.lost_to.as_ref())
    }
}

impl Explanation {
    /// Explains what [`assign`] does with these arguments.
    pub fn new(levels: &[Level], truths: &[Truth], rule: Assignment) -> Self {
        let Targets { positives, lost } = assign(levels, truths, rule);
        let holder = |level: usize, slot: Slot| {
            let found = positives.binary_search_by_key(&(level, slot), |it| (it.level, it.slot));
            found.ok().map(|index| positives[index].truth)
        };
        let fate = |&truth: &Truth| {
            let mut candidates = Vec::new();
            for (level, Level { head, grid }) in levels.iter().enumerate() {
                let (row, col) = grid.cell_at(truth.rect.center());
                for (anchor, &size) in head.anchors().iter().enumerate() {
                    let slot = Slot { anchor, row, col };
                    let rect = Rect::from_center(grid.cell_rect(row, col).center(), size);
                    let (iou, learns) = (size.iou(truth.rect.size()), holder(level, slot));
                    candidates.push(Candidate { level, slot, rect, iou, learns });
                }
            }
            Fate { truth, candidates, positives: Vec::new(), lost_to: None }
        };
        let mut fates: Vec<Fate> = truths.iter().map(fate).collect();

        for lost in lost {
            fates[lost.truth].lost_to = Some(positives[lost.positive].clone());
        }
        for positive in positives {
            fates[positive.truth].positives.push(positive);
        }
        for Fate { candidates, positives, .. } in &mut fates {
            let own_iou = |positive: &Positive| {
                let same = |it: &&Candidate| (it.level, it.slot) == (positive.level, positive.slot);
                candidates.iter().find(same).map_or(-1.0, |candidate| candidate.iou)
            };
            positives.sort_by(|a, b| own_iou(b).total_cmp(&own_iou(a)));
        }
        Self { fates, ignored: Vec::new() }
    }

    /// Adds what depends on the live output of level number `level`. For an anchored head, that
    /// is [the ignore rule](Predictions::ignored) at this `threshold`. For a
    /// cellwise head, it is each cell's boxes and [which is responsible](Predictions::responsible).
    pub fn observe(&mut self, level: usize, output: &Predictions<'_>, threshold: f32) {
        if output.head().anchors().is_empty() {
            return self.observe_cells(level, output);
        }
        let truths: Vec<Truth> = self.fates.iter().map(|fate| fate.truth).collect();
        let mut ignored = output.ignored(&truths, threshold);
        let positives = self.fates.iter().flat_map(|fate| &fate.positives);
        for Positive { slot, .. } in positives.filter(|positive| positive.level == level) {
            if let Some(ignored) = ignored.get_mut([slot.anchor, slot.row, slot.col]) {
                *ignored = false;
            }
        }
        for ((anchor, row, col), _) in ignored.indexed_iter().filter(|(_, ignored)| **ignored) {
            let slot = Slot { anchor, row, col };
            self.ignored.push(Ignored { level, slot, rect: output.rect(slot) });
        }
    }

    fn observe_cells(&mut self, level: usize, output: &Predictions<'_>) {
        for (index, fate) in self.fates.iter_mut().enumerate() {
            let Some((responsible, _)) = output.responsible(fate.truth.rect) else { continue };
            let learnt = fate.positives.iter().any(|positive| positive.level == level);
            for anchor in 0..output.head().boxes_per_cell() {
                let slot = Slot { anchor, ..responsible };
                let (rect, learns) =
                    (output.rect(slot), (learnt && slot == responsible).then_some(index));
                fate.candidates.push(Candidate {
                    level,
                    slot,
                    rect,
                    iou: rect.iou(fate.truth.rect),
                    learns,
                });
            }
        }
    }
}
