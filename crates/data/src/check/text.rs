//! A [`CheckReport`] as text.

use std::fmt;

use super::report::{BoxSizes, CheckReport, SplitSummary};
use crate::wording::{count, some_of};

/// Problems of one kind that are listed before the rest are only counted.
const LISTED: usize = 20;

impl fmt::Display for CheckReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(format) = self.format {
            write!(f, "{format} ")?;
        }
        let images = count(self.images, "image");
        let boxes = count(self.boxes, "box");
        write!(f, "dataset: {images}, {boxes}, {}", count(self.classes.len(), "class"))?;
        if f.alternate() { self.in_full(f) } else { self.in_short(f) }
    }
}

impl CheckReport<'_> {
    fn in_short(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " ({})", some_of(self.classes.iter().map(|name| printable(name))))?;
        let splits = self.splits.iter().map(|split| format!("{} {}", split.name, split.images));
        write!(f, "\nimages: {}", some_of(splits))?;
        if self.backgrounds > 0 {
            write!(f, "; {} with no box", self.backgrounds)?;
        }
        if !self.problems.is_empty() {
            let kinds = self.problems.chunk_by(|a, b| a.kind == b.kind);
            let kinds = kinds.map(|kind| format!("{} {}", kind[0].kind, kind.len()));
            write!(f, "\nproblems: {} (`gridsight check` lists them)", some_of(kinds))?;
        }
        Ok(())
    }

    fn in_full(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(f)?;
        if let Some(BoxSizes { width, height, small, medium, large }) = self.box_sizes {
            write!(f, "\n\nbox size, px {:>8} {:>8} {:>8}", "least", "median", "greatest")?;
            for (side, [least, median, most]) in [("width", width), ("height", height)] {
                write!(f, "\n  {side:<10} {least:>8.0} {median:>8.0} {most:>8.0}")?;
            }
            write!(
                f,
                "\n{small} small (under 32x32), {medium} medium, {large} large (from 96x96)"
            )?;
        }
        if self.crowds > 0 {
            write!(f, "\n{}, ignored in training and scoring", count(self.crowds, "crowd region"))?;
        }
        if self.difficult > 0 {
            write!(f, "\n{} marked difficult", count(self.difficult, "box"))?;
        }
        if self.problems.is_empty() {
            write!(f, "\n\nno problems found")?;
        }
        for kind in self.problems.chunk_by(|a, b| a.kind == b.kind) {
            let level = if kind[0].kind.is_error() { "error" } else { "warning" };
            write!(f, "\n\n{level}: {} ({})", kind[0].kind, kind.len())?;
            for problem in kind.iter().take(LISTED) {
                write!(f, "\n  {}", printable(&problem.to_string()))?;
            }
            if kind.len() > LISTED {
                write!(f, "\n  and {} more, which --json lists", kind.len() - LISTED)?;
            }
        }
        Ok(())
    }

    /// A column for each split. Names come last, where their width cannot upset the others.
    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\n\n")?;
        self.splits.iter().try_for_each(|split| write!(f, "{:>9}", split.name))?;
        let mut row = |name: &str, value: &dyn Fn(&SplitSummary) -> usize| {
            f.write_str("\n")?;
            self.splits.iter().try_for_each(|split| write!(f, "{:>9}", value(split)))?;
            write!(f, "  {name}")
        };
        row("images", &|split| split.images)?;
        row("  with no box", &|split| split.backgrounds)?;
        row("boxes", &|split| split.boxes)?;
        for (class_id, name) in self.classes.iter().enumerate() {
            row(&format!("  {}", printable(name)), &|split| split.boxes_by_class[class_id])?;
        }
        Ok(())
    }
}

/// `text` without the characters that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
