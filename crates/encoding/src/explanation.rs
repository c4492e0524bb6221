//! Why each truth of one image is or is not learnt.

use gridsight_geometry::{Rect, Truth};

use crate::{
    AlignedCell, Assignment, Layout, Level, Positive, Predictions, Slot, Targets, TaskAligned,
    assign,
};

/// One image's assignment, arranged by truth.
#[derive(Debug, Clone, PartialEq)]
pub struct Explanation {
    /// What becomes of each truth, in the order given.
    pub fates: Vec<Fate>,
    /// The predictions that are neither positive nor negative, by level and slot.
    pub ignored: Vec<Ignored>,
}

/// What becomes of one truth. One that is skipped has no positives and is lost to nobody.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fate {
    /// The truth itself.
    pub truth: Truth,
    /// The boxes of the cell that holds its centre, by level and anchor. For an anchor-free head,
    /// those of the cells that it claims, best first.
    pub candidates: Vec<Candidate>,
    /// The slots that learn it, those of its own cell first and then by falling IoU.
    pub positives: Vec<Positive>,
    /// If there are none, the slot that suited it best, which learns another truth.
    pub lost_to: Option<Positive>,
    /// Whether it has slots, but is [too large](crate::BoxCoding::can_express) for all their anchors.
    pub is_too_large: bool,
}

/// A box that competes for a truth: an anchor or, in a head with none, a live prediction.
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
    fn new(truth: Truth, candidates: Vec<Candidate>) -> Self {
        Self { truth, candidates, positives: Vec::new(), lost_to: None, is_too_large: false }
    }

    /// Whether no slot can learn its box, though it has one.
    pub fn is_lost(&self) -> bool {
        self.lost_to.is_some() || self.is_too_large
    }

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
                    let iou = size.iou(truth.rect.size());
                    candidates.push(Candidate {
                        level,
                        slot,
                        rect,
                        iou,
                        learns: holder(level, slot),
                    });
                }
            }
            Fate::new(truth, candidates)
        };
        let mut fates: Vec<Fate> = truths.iter().map(fate).collect();

        for lost in lost {
            fates[lost.truth].lost_to = Some(positives[lost.positive].clone());
        }
        for positive in positives {
            fates[positive.truth].positives.push(positive);
        }
        for Fate { truth, candidates, positives, is_too_large, .. } in &mut fates {
            let can_predict = |positive: &Positive| {
                let Level { head, grid } = &levels[positive.level];
                head.coding.can_express(head.prior(*grid, positive.slot), truth.rect.size())
            };
            *is_too_large = !positives.is_empty() && !positives.iter().any(can_predict);
            let own_iou = |positive: &Positive| {
                let same = |it: &&Candidate| (it.level, it.slot) == (positive.level, positive.slot);
                candidates.iter().find(same).map_or(-1.0, |candidate| candidate.iou)
            };
            positives.sort_by(|a, b| own_iou(b).total_cmp(&own_iou(a)));
        }
        Self { fates, ignored: Vec::new() }
    }

    /// Explains what [`TaskAligned::assign`] does with the `outputs` of anchor-free `levels`.
    pub fn task_aligned(
        levels: &[Level],
        outputs: &[Predictions<'_>],
        truths: &[Truth],
        top_k: usize,
    ) -> Self {
        let outputs = &outputs[..outputs.len().min(levels.len())];
        let claims = TaskAligned::new(levels, top_k).assign(outputs, truths);
        let positive =
            |cell: &AlignedCell| Positive::new(levels, cell.level, cell.slot, truths, cell.learns);
        let candidate = |&AlignedCell { level, slot, rect, iou, learns, .. }: &AlignedCell| {
            Candidate { level, slot, rect, iou, learns: Some(learns) }
        };
        let mut fates = Vec::new();
        for (index, (&truth, cells)) in truths.iter().zip(&claims).enumerate() {
            let mut fate = Fate::new(truth, cells.iter().map(candidate).collect());
            let mut won: Vec<_> = cells.iter().filter(|cell| cell.learns == index).collect();
            won.sort_by(|a, b| b.iou.total_cmp(&a.iou));
            fate.positives = won.into_iter().map(positive).collect();
            if fate.positives.is_empty() {
                fate.lost_to = cells.first().map(positive);
            }
            fates.push(fate);
        }
        Self { fates, ignored: Vec::new() }
    }

    /// Adds what depends on the live output of level number `level`. For an anchored head, that
    /// is [the ignore rule](Predictions::ignored) at this `threshold`. For a
    /// cellwise head, it is each cell's boxes and [which is responsible](Predictions::responsible).
    pub fn observe(&mut self, level: usize, output: &Predictions<'_>, threshold: f32) {
        match output.head().layout {
            Layout::Anchored { .. } => self.observe_anchors(level, output, threshold),
            Layout::Cellwise { .. } => self.observe_cells(level, output),
            Layout::AnchorFree { .. } => {}
        }
    }

    fn observe_anchors(&mut self, level: usize, output: &Predictions<'_>, threshold: f32) {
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
                let rect = output.rect(slot);
                let iou = rect.iou(fate.truth.rect);
                let learns = (learnt && slot == responsible).then_some(index);
                fate.candidates.push(Candidate { level, slot, rect, iou, learns });
            }
        }
    }
}
