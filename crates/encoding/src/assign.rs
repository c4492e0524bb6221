//! Which slots learn which truths.
//!
//! Each truth claims the slots that the rule allows it, and then each slot goes to one claim.

use std::cmp::Ordering;

use gridsight_geometry::{Size, Truth};
use serde::{Deserialize, Serialize};

use crate::{Layout, Level, Slot};

/// Which slots a truth trains. A cellwise head has no choice, and ignores this.
///
/// Every rule for anchors includes the best anchor: the one of all levels whose shape has the highest IoU
/// with the truth, the first among equals. If several levels hold that shape, all train on it.
/// An anchor that [cannot express](crate::BoxCoding::can_express) the truth trains on it only if
/// none can.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Assignment {
    /// YOLOv2 and v3: the best anchor alone, in the cell that holds the truth's centre.
    #[default]
    BestAnchor,
    /// YOLOv4: also every anchor whose shape IoU is strictly above `threshold`.
    AboveIou {
        /// 0.213 in YOLOv4.
        threshold: f32,
    },
    /// Also every anchor within `max_ratio` of the truth on both sides. Each is trained in the
    /// truth's own cell, and in the nearer neighbour along each axis if the head's `scale_xy`
    /// lets that neighbour reach the centre.
    Neighbours {
        /// The largest factor between a truth's side and an anchor's, either way.
        max_ratio: f32,
    },
    /// For anchor-free heads, the cells whose live predictions suit the truth best. See
    /// [`TaskAligned`](crate::TaskAligned).
    TaskAligned {
        /// The most cells that learn one truth.
        top_k: usize,
    },
}

/// A slot that learns a truth.
#[derive(Debug, Clone, PartialEq)]
pub struct Positive {
    /// Index into the levels.
    pub level: usize,
    /// The slot. For a cellwise head its `anchor` is 0, since the responsible box depends on
    /// [live predictions](crate::Predictions::responsible).
    pub slot: Slot,
    /// Index into the truths: the box that this slot learns.
    pub truth: usize,
    /// Every class that is set here, without repeats, starting with that truth's.
    pub classes: Vec<usize>,
    /// The box as [`Head::encode`](crate::Head::encode) codes it.
    pub location: [f32; 4],
    /// 2 − w·h, with w and h as fractions of the input, so that small boxes count more.
    pub weight: f32,
}

impl Positive {
    /// The `slot` of level number `level`, learning truth number `truth` alone.
    pub(crate) fn new(
        levels: &[Level],
        level: usize,
        slot: Slot,
        truths: &[Truth],
        truth: usize,
    ) -> Self {
        let Level { head, grid } = &levels[level];
        let Truth { class_id, rect } = truths[truth];
        let location = head.encode(*grid, slot, rect);
        let weight = 2.0 - (rect.area() / Size::from(grid.input).area()).min(1.0);
        Self { level, slot, truth, classes: vec![class_id], location, weight }
    }
}

/// A truth whose box no slot learns, because others took all that it could have had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lost {
    /// Index into the truths.
    pub truth: usize,
    /// Index into the positives: the slot that suited it best, and who has it.
    pub positive: usize,
}

/// One image's sparse targets. Every other slot is negative or
/// [ignored](crate::Predictions::ignored).
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Targets {
    /// At most one for each slot, sorted by level and slot.
    pub positives: Vec<Positive>,
    /// Sorted by truth.
    pub lost: Vec<Lost>,
}

/// Assigns one image's `truths`, in input pixels, to the slots of `levels`. A truth that is empty,
/// is not finite or has a class that the heads lack is skipped. So is an anchor-free level, whose
/// cells [`TaskAligned`](crate::TaskAligned) assigns.
///
/// When truths want the same slot:
///
/// - in a cellwise head, the first wins;
/// - under [`Assignment::BestAnchor`], the last box wins and all their classes stay set;
/// - under the other rules, a truth of that cell comes before a neighbour's, then the best shape
///   IoU, then the last. A truth left with nothing takes a slot from one that has several.
pub fn assign(levels: &[Level], truths: &[Truth], rule: Assignment) -> Targets {
    let mut claims = Vec::with_capacity(truths.len());
    for (index, truth) in truths.iter().enumerate() {
        let known = levels.iter().all(|level| truth.class_id < level.head.classes);
        if known && !truth.rect.is_empty() && truth.rect.area().is_finite() {
            claim_slots(levels, index, truth, rule, &mut claims);
        }
    }
    let anchored =
        |claim: &Claim| matches!(levels[claim.level].head.layout, Layout::Anchored { .. });
    claims.sort_unstable_by(|a, b| {
        a.place().cmp(&b.place()).then_with(|| match rule {
            _ if !anchored(a) => a.truth.cmp(&b.truth),
            Assignment::BestAnchor => b.truth.cmp(&a.truth),
            _ => a.by_strength(b).then(b.truth.cmp(&a.truth)),
        })
    });
    let contests: Vec<&[Claim]> = claims.chunk_by(|a, b| a.place() == b.place()).collect();
    let (winners, lost) = settle(&contests, truths.len(), rule != Assignment::BestAnchor);

    let positives = contests.iter().zip(winners).map(|(contest, winner)| {
        let Claim { level, slot, .. } = contest[0];
        let Truth { class_id, rect } = truths[winner];
        let mut classes = vec![class_id];
        for claim in *contest {
            let rival = truths[claim.truth];
            let shares = anchored(claim) && (rule == Assignment::BestAnchor || rival.rect == rect);
            if shares && !classes.contains(&rival.class_id) {
                classes.push(rival.class_id);
            }
        }
        Positive { classes, ..Positive::new(levels, level, slot, truths, winner) }
    });
    Targets { positives: positives.collect(), lost }
}

/// A truth's claim to a slot.
#[derive(Debug, Clone, Copy)]
struct Claim {
    level: usize,
    slot: Slot,
    truth: usize,
    own_cell: bool,
    shape_iou: f32,
}

impl Claim {
    fn place(&self) -> (usize, Slot) {
        (self.level, self.slot)
    }

    /// Orders the stronger claim first.
    fn by_strength(&self, other: &Self) -> Ordering {
        other.own_cell.cmp(&self.own_cell).then(other.shape_iou.total_cmp(&self.shape_iou))
    }
}

impl Assignment {
    /// YOLOv4's rule.
    pub const V4: Self = Self::AboveIou { threshold: 0.213 };
    /// The default for heads with anchors.
    pub const NEIGHBOURS: Self = Self::Neighbours { max_ratio: 3.0 };
    /// The default for anchor-free heads.
    pub const TASK_ALIGNED: Self = Self::TaskAligned { top_k: 10 };

    /// Whether `anchor` trains on `shape` even though it is not the best.
    fn admits(self, shape: Size, anchor: Size) -> bool {
        match self {
            Self::BestAnchor | Self::TaskAligned { .. } => false,
            Self::AboveIou { threshold } => shape.iou(anchor) > threshold,
            Self::Neighbours { max_ratio } => {
                let near = |a: f32, b: f32| a.max(b) <= max_ratio * a.min(b);
                near(shape.width, anchor.width) && near(shape.height, anchor.height)
            }
        }
    }
}

fn claim_slots(
    levels: &[Level],
    index: usize,
    truth: &Truth,
    rule: Assignment,
    claims: &mut Vec<Claim>,
) {
    let center = truth.rect.center();
    let shape = truth.rect.size();
    let best = best_anchor(levels, shape);
    for (level, Level { head, grid }) in levels.iter().enumerate() {
        if grid.rows == 0 || grid.cols == 0 {
            continue;
        }
        let (row, col) = grid.cell_at(center);
        let mut claim = |slot: Slot, shape_iou: f32| {
            let own_cell = (slot.row, slot.col) == (row, col);
            claims.push(Claim { level, slot, truth: index, own_cell, shape_iou });
        };
        let anchors = match &head.layout {
            Layout::Anchored { anchors } => anchors,
            Layout::AnchorFree { .. } => continue,
            Layout::Cellwise { .. } => {
                claim(Slot { anchor: 0, row, col }, 0.0);
                continue;
            }
        };
        let best_here = anchors.iter().position(|&anchor| Some(anchor) == best);
        for (anchor, &size) in anchors.iter().enumerate() {
            let is_admitted = rule.admits(shape, size) && head.coding.can_express(size, shape);
            if Some(anchor) != best_here && !is_admitted {
                continue;
            }
            let shape_iou = shape.iou(size);
            claim(Slot { anchor, row, col }, shape_iou);
            if matches!(rule, Assignment::Neighbours { .. }) {
                let cell = grid.cell();
                let reach = head.coding.reach();
                if let Some(col) = neighbour(center[0] / cell.width, col, grid.cols, reach) {
                    claim(Slot { anchor, row, col }, shape_iou);
                }
                if let Some(row) = neighbour(center[1] / cell.height, row, grid.rows, reach) {
                    claim(Slot { anchor, row, col }, shape_iou);
                }
            }
        }
    }
}

fn best_anchor(levels: &[Level], shape: Size) -> Option<Size> {
    let mut best = None;
    let mut best_rank = (false, f32::MIN);
    for Level { head, .. } in levels {
        for &anchor in head.anchors() {
            let rank = (head.coding.can_express(anchor, shape), shape.iou(anchor));
            if rank > best_rank {
                best = Some(anchor);
                best_rank = rank;
            }
        }
    }
    best
}

/// Along one axis of `count` cells, the neighbour of cell `own` that is nearer to `at`, if it
/// exists and is within `reach`. All are in cells.
fn neighbour(at: f32, own: usize, count: usize, reach: f32) -> Option<usize> {
    let offset = at - own as f32;
    let nearer = if offset < 0.5 { own.checked_sub(1)? } else { own + 1 };
    (nearer < count && offset.min(1.0 - offset).max(0.0) < reach).then_some(nearer)
}

/// The truth that wins each contest, whose claims are in order of precedence, and the truths that
/// win none. With `share`, those first take a slot from a truth that can spare one.
fn settle(contests: &[&[Claim]], truths: usize, share: bool) -> (Vec<usize>, Vec<Lost>) {
    let mut winners: Vec<usize> = contests.iter().map(|contest| contest[0].truth).collect();
    let mut held = vec![0_usize; truths];
    for &truth in &winners {
        held[truth] += 1;
    }

    let mut unmet: Vec<(usize, &Claim)> = Vec::new();
    for (place, contest) in contests.iter().enumerate() {
        unmet.extend(contest.iter().filter(|claim| held[claim.truth] == 0).map(|c| (place, c)));
    }
    unmet.sort_by(|(_, a), (_, b)| a.truth.cmp(&b.truth).then(a.by_strength(b)));

    let mut lost = Vec::new();
    for wishes in unmet.chunk_by(|(_, a), (_, b)| a.truth == b.truth) {
        let (favourite, &Claim { truth, .. }) = wishes[0];
        match wishes.iter().find(|&&(place, _)| share && held[winners[place]] > 1) {
            Some(&(place, _)) => {
                held[winners[place]] -= 1;
                winners[place] = truth;
            }
            None => lost.push(Lost { truth, positive: favourite }),
        }
    }
    (winners, lost)
}
