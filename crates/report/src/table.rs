//! Tables of text, numbers and bars.

use askama::Template;
use gridsight_metrics::Figure;

use crate::page::{class_name, grouped};

/// The classes that a table lists before it says how many more there are.
pub(crate) const MAX_CLASSES: usize = 1000;

#[derive(Template)]
#[template(path = "table.html")]
pub(crate) struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
    left_out: usize,
}

pub(crate) enum Cell {
    Text(String),
    Number(String),
    /// A number beside a bar that fills this fraction of its column.
    Bar(String, f64),
}

impl Table {
    /// The first `limit` rows, and a count of the rest.
    pub(crate) fn new(
        headings: impl IntoIterator<Item = impl Into<String>>,
        rows: impl ExactSizeIterator<Item = Vec<Cell>>,
        limit: usize,
    ) -> Self {
        Self {
            headings: headings.into_iter().map(Into::into).collect(),
            left_out: rows.len().saturating_sub(limit),
            rows: rows.take(limit).collect(),
        }
    }

    /// Results by class, from each class id's count of objects and its figures, the first of which
    /// is drawn as a bar. Classes with no object are left out; `None` if that is all of them.
    pub(crate) fn of_classes(
        classes: &[String],
        results: impl Iterator<Item = (usize, Vec<Figure>)>,
    ) -> Option<Self> {
        let results: Vec<_> = results.enumerate().filter(|(_, (truths, _))| *truths > 0).collect();
        let (_, (_, figures)) = results.first()?;
        let headings = ["Class", "Objects"].into_iter().chain(figures.iter().map(|f| f.name));
        let rows = results.iter().map(|(class_id, (truths, figures))| {
            let name = Cell::Text(class_name(classes, *class_id));
            let values = figures.iter().enumerate().map(|(column, figure)| match column {
                0 => Cell::Bar(figure.to_string(), figure.value.unwrap_or(0.0)),
                _ => Cell::Number(figure.to_string()),
            });
            [name, Cell::Number(grouped(*truths))].into_iter().chain(values).collect()
        });
        Some(Self::new(headings, rows, MAX_CLASSES))
    }

    /// The style that lines a heading up with its column.
    fn alignment(&self, column: usize) -> &'static str {
        match self.rows.first().and_then(|row| row.get(column)) {
            Some(Cell::Number(_)) => "number",
            Some(Cell::Bar(..)) => "bar",
            Some(Cell::Text(_)) | None => "text",
        }
    }
}
