//! One picture's label assignment, in words and as a picture.

mod sheet;
mod view;

use std::fmt;

use gridsight_encoding::{BoxCoding, Candidate, Explanation, Fate, Layout, Level, Positive, Slot};
use gridsight_geometry::Size;
use gridsight_image::Picture;

/// One picture's [`Explanation`], with what is needed to tell it. It displays as a paragraph for
/// each truth.
#[derive(Debug, Clone)]
pub struct Story {
    title: String,
    levels: Vec<Level>,
    classes: Vec<String>,
    explanation: Explanation,
    observed: bool,
}

/// What competes for a truth.
#[derive(Clone, Copy, PartialEq)]
enum Contest {
    /// The anchors of the cell that holds its centre.
    Anchors,
    /// That cell's predicted boxes, as in YOLOv1.
    Boxes,
    /// The predictions of all the cells inside it.
    Cells,
}

/// What a line is about, which decides its colour in the picture.
#[derive(Clone, Copy, PartialEq)]
enum Tone {
    Plain,
    Winner,
    Rival,
    Lost,
}

/// Whether another candidate that learns this truth fits it better.
fn is_outdone(fate: &Fate, winner: &Candidate) -> bool {
    fate.candidates.iter().any(|other| other.learns == winner.learns && other.iou > winner.iou)
}

impl Story {
    /// `explanation` must have been made for these `levels`, of which there is at least one.
    /// `observed` says whether it has looked at a model's predictions.
    pub fn new(
        title: String,
        levels: Vec<Level>,
        classes: Vec<String>,
        explanation: Explanation,
        observed: bool,
    ) -> Self {
        Self { title, levels, classes, explanation, observed }
    }

    /// A sheet with a panel for each level, and a close-up of each of the `chosen` truths that
    /// exists. `input` is the picture as the network sees it.
    pub fn draw(&self, input: &Picture, chosen: &[usize]) -> Picture {
        let mut chosen = chosen.to_vec();
        chosen.retain(|&index| index < self.explanation.fates.len());
        sheet::draw(self, input, &chosen)
    }

    fn contest(&self) -> Contest {
        match self.levels.first().map(|level| &level.head.layout) {
            Some(Layout::Anchored { .. }) | None => Contest::Anchors,
            Some(Layout::Cellwise { .. }) => Contest::Boxes,
            Some(Layout::AnchorFree { .. }) => Contest::Cells,
        }
    }

    fn shows_ignored(&self) -> bool {
        self.observed && self.contest() == Contest::Anchors
    }

    fn summary(&self) -> String {
        let Explanation { fates, ignored } = &self.explanation;
        let slots: usize = fates.iter().map(|fate| fate.positives.len()).sum();
        let lost = fates.iter().filter(|fate| fate.is_lost()).count();
        let mut summary = format!("truths: {}, positive slots: {slots}, lost: {lost}", fates.len());
        if self.shows_ignored() {
            summary += &format!(", ignored predictions: {}", ignored.len());
        }
        summary
    }

    fn level_title(&self, level: usize) -> String {
        let Level { head, grid } = &self.levels[level];
        let Size { width, height } = head.cell(*grid);
        format!(
            "level {level}: {} rows, {} columns, cells of {width:.0}×{height:.0}",
            grid.rows, grid.cols
        )
    }

    fn heading(&self, index: usize) -> String {
        let truth = self.explanation.fates[index].truth;
        let Size { width, height } = truth.rect.size();
        let [x, y] = truth.rect.center();
        let class = self.classes.get(truth.class_id).map_or("?", String::as_str);
        format!("truth {index}: {class}, {width:.1}×{height:.1} at ({x:.1}, {y:.1})")
    }

    /// A truth's candidates on each of `levels`, and then its label or who has it.
    fn details(&self, index: usize, levels: impl Iterator<Item = usize>) -> Vec<(Tone, String)> {
        let fate = &self.explanation.fates[index];
        let mut lines = Vec::new();
        for level in levels {
            let here = fate.candidates.iter().filter(|candidate| candidate.level == level);
            let candidates: Vec<_> = here.map(|it| self.candidate(index, it)).collect();
            let (row, col) = self.levels[level].grid.cell_at(fate.truth.rect.center());
            let heading = match self.contest() {
                Contest::Cells if candidates.is_empty() => continue,
                Contest::Cells => format!("level {level}"),
                Contest::Anchors | Contest::Boxes => {
                    format!("level {level}, row {row}, column {col}")
                }
            };
            lines.push((Tone::Plain, heading));
            lines.extend(candidates);
        }
        lines.extend(self.outcome(fate));
        lines
    }

    fn candidate(&self, index: usize, candidate: &Candidate) -> (Tone, String) {
        let Size { width, height } = candidate.rect.size();
        let Slot { row, col, .. } = candidate.slot;
        let (what, win) = match self.contest() {
            Contest::Anchors => (format!("anchor {width:.0}×{height:.0}"), "learns it"),
            Contest::Boxes => (format!("box {width:.0}×{height:.0}"), "responsible"),
            Contest::Cells => (format!("cell {row}, {col}"), "learns it"),
        };
        let fate = &self.explanation.fates[index];
        let (tone, verdict) = match candidate.learns {
            Some(truth) if truth == index && is_outdone(fate, candidate) => {
                (Tone::Winner, ", also".into())
            }
            Some(truth) if truth == index => (Tone::Winner, format!(", {win}")),
            Some(truth) => (Tone::Rival, format!(", learns {truth}")),
            None => (Tone::Rival, String::new()),
        };
        (tone, format!("  {what}: IoU {:.3}{verdict}", candidate.iou))
    }

    fn outcome(&self, fate: &Fate) -> Vec<(Tone, String)> {
        let Some(Positive { level, truth, classes, location, weight, .. }) = fate.main_slot()
        else {
            return vec![(Tone::Lost, "skipped: its box is empty".into())];
        };
        if fate.lost_to.is_some() {
            let place = if self.contest() == Contest::Anchors { "slot" } else { "cell" };
            let mut lines = vec![(Tone::Lost, format!("lost: its {place} went to truth {truth}"))];
            if classes[1..].contains(&fate.truth.class_id) {
                lines.push((Tone::Plain, "its class is still set there".into()));
            }
            return lines;
        }
        if fate.is_too_large {
            return vec![(Tone::Lost, "lost: too large for every anchor".into())];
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
        let [first, second, third, fourth] =
            [0, 1, 2, 3].map(|at| format!("{} {:.3}", names[at], location[at]));
        let weight = match self.contest() {
            Contest::Anchors => format!(", weight {weight:.3}"),
            Contest::Boxes | Contest::Cells => String::new(),
        };
        let mut lines = vec![
            (Tone::Plain, format!("label: {first}, {second},")),
            (Tone::Plain, format!("  {third}, {fourth}{weight}")),
        ];
        if let slots @ 2.. = fate.positives.len() {
            lines.push((Tone::Plain, format!("the best of {slots} slots that learn it")));
        }
        lines
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        for level in 0..self.levels.len() {
            writeln!(f, "{}", self.level_title(level))?;
        }
        for index in 0..self.explanation.fates.len() {
            writeln!(f, "\n{}", self.heading(index))?;
            for (_, line) in self.details(index, 0..self.levels.len()) {
                writeln!(f, "  {line}")?;
            }
        }
        write!(f, "\n{}", self.summary())
    }
}
