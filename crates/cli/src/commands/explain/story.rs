//! The explanation in words, which the terminal and the picture share.

use gridsight::encoding::{BoxCoding, Candidate, Explanation, Fate, Level, Positive};
use gridsight::geometry::Size;

use crate::progress::printable;

/// One picture's explanation, with what is needed to tell it.
pub(super) struct Story<'a> {
    /// The picture, the model and the rule.
    pub(super) title: String,
    pub(super) levels: &'a [Level],
    pub(super) classes: &'a [String],
    pub(super) explanation: Explanation,
    /// Whether a trained model's predictions were looked at.
    pub(super) observed: bool,
}

/// What a line is about, which decides its colour in the picture.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Plain,
    Winner,
    Rival,
    Lost,
}

/// Whether another candidate that learns this truth fits it better.
pub(super) fn is_outdone(fate: &Fate, winner: &Candidate) -> bool {
    fate.candidates.iter().any(|other| other.learns == winner.learns && other.iou > winner.iou)
}

impl Story<'_> {
    pub(super) fn is_anchored(&self) -> bool {
        self.levels.iter().any(|level| !level.head.anchors().is_empty())
    }

    pub(super) fn summary(&self) -> String {
        let Explanation { fates, ignored } = &self.explanation;
        let slots: usize = fates.iter().map(|fate| fate.positives.len()).sum();
        let lost = fates.iter().filter(|fate| fate.lost_to.is_some()).count();
        let mut summary = format!("truths: {}, positive slots: {slots}, lost: {lost}", fates.len());
        if self.observed && self.is_anchored() {
            summary += &format!(", ignored predictions: {}", ignored.len());
        }
        summary
    }

    pub(super) fn level_title(&self, level: usize) -> String {
        let grid = self.levels[level].grid;
        let Size { width, height } = grid.cell();
        format!(
            "level {level}: {} rows, {} columns, cells of {width:.0}×{height:.0}",
            grid.rows, grid.cols
        )
    }

    pub(super) fn heading(&self, index: usize) -> String {
        let truth = self.explanation.fates[index].truth;
        let (Size { width, height }, [x, y]) = (truth.rect.size(), truth.rect.center());
        let class = printable(&self.classes[truth.class_id]);
        format!("truth {index}: {class}, {width:.1}×{height:.1} at ({x:.1}, {y:.1})")
    }

    /// A truth's cell and its candidates on each of `levels`, and then its label or who has it.
    pub(super) fn details(
        &self,
        index: usize,
        levels: impl Iterator<Item = usize>,
    ) -> Vec<(Tone, String)> {
        let fate = &self.explanation.fates[index];
        let mut lines = Vec::new();
        for level in levels {
            let (row, col) = self.levels[level].grid.cell_at(fate.truth.rect.center());
            lines.push((Tone::Plain, format!("level {level}, row {row}, column {col}")));
            let here = fate.candidates.iter().filter(|candidate| candidate.level == level);
            lines.extend(here.map(|candidate| self.candidate(index, candidate)));
        }
        lines.extend(self.outcome(fate));
        lines
    }

    fn candidate(&self, index: usize, candidate: &Candidate) -> (Tone, String) {
        let (kind, win) =
            if self.is_anchored() { ("anchor", "learns it") } else { ("box", "responsible") };
        let fate = &self.explanation.fates[index];
        let (tone, verdict) = match candidate.learns {
            Some(truth) if truth == index && is_outdone(fate, candidate) => {
                (Tone::Winner, ", also".into())
            }
            Some(truth) if truth == index => (Tone::Winner, format!(", {win}")),
            Some(truth) => (Tone::Rival, format!(", learns {truth}")),
            None => (Tone::Rival, String::new()),
        };
        let (Size { width, height }, iou) = (candidate.rect.size(), candidate.iou);
        (tone, format!("  {kind} {width:.0}×{height:.0}: IoU {iou:.3}{verdict}"))
    }

    fn outcome(&self, fate: &Fate) -> Vec<(Tone, String)> {
        let Some(Positive { level, truth, classes, location, weight, .. }) = fate.main_slot()
        else {
            return vec![(Tone::Lost, "skipped: its box is empty".into())];
        };
        if fate.lost_to.is_some() {
            let place = if self.is_anchored() { "slot" } else { "cell" };
            let mut lines = vec![(Tone::Lost, format!("lost: its {place} went to truth {truth}"))];
            if classes[1..].contains(&fate.truth.class_id) {
                lines.push((Tone::Plain, "its class is still set there".into()));
            }
            return lines;
        }
        let names = match self.levels[*level].head.coding {
            BoxCoding::Exponential { .. } | BoxCoding::Squared { .. } => {
                ["σ(tx)", "σ(ty)", "tw", "th"]
            }
            BoxCoding::Direct { sqrt: true } => ["x", "y", "√w", "√h"],
            BoxCoding::Direct { sqrt: false } => ["x", "y", "w", "h"],
            BoxCoding::Offsets => ["tx", "ty", "tw", "th"],
            BoxCoding::Distances { .. } => ["left", "top", "right", "bottom"],
        };
        let [x, y, width, height] =
            [0, 1, 2, 3].map(|at| format!("{} {:.3}", names[at], location[at]));
        let weight =
            if self.is_anchored() { format!(", weight {weight:.3}") } else { String::new() };
        let mut lines = vec![
            (Tone::Plain, format!("label: {x}, {y},")),
            (Tone::Plain, format!("  {width}, {height}{weight}")),
        ];
        if let slots @ 2.. = fate.positives.len() {
            lines.push((Tone::Plain, format!("the best of {slots} slots that learn it")));
        }
        lines
    }
}
