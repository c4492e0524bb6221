//! The confusion matrix, cut down to what a page can show.

use std::cmp::Reverse;

use askama::Template;
use gridsight_metrics::Confusion;

use crate::page::class_name;

const MAX_CLASSES: usize = 24;

#[derive(Template)]
#[template(path = "matrix.html")]
pub(crate) struct Matrix {
    /// The names of both the rows and the columns. The background comes last.
    names: Vec<String>,
    /// By true class, then predicted class.
    counts: Vec<Vec<usize>>,
}

impl Matrix {
    /// The most frequent classes in the dataset's order, and the rest as one.
    pub(crate) fn new(confusion: &Confusion, classes: &[String]) -> Self {
        let mut frequency = std::collections::BTreeMap::<usize, usize>::new();
        for (truth, predicted, count) in confusion.cells() {
            for class_id in [truth, predicted].into_iter().flatten() {
                *frequency.entry(class_id).or_default() += count;
            }
        }
        let mut shown: Vec<usize> = frequency.keys().copied().collect();
        shown.sort_by_key(|class_id| Reverse(frequency[class_id]));
        shown.truncate(MAX_CLASSES);
        shown.sort_unstable();

        let mut names: Vec<_> = shown.iter().map(|&id| class_name(classes, id)).collect();
        if frequency.len() > shown.len() {
            names.push("(other classes)".into());
        }
        names.push("(background)".into());
        let place = |class: Option<usize>| match class {
            Some(class_id) => shown.binary_search(&class_id).unwrap_or(shown.len()),
            None => names.len() - 1,
        };
        let mut counts = vec![vec![0; names.len()]; names.len()];
        for (truth, predicted, count) in confusion.cells() {
            counts[place(truth)][place(predicted)] += count;
        }
        Self { names, counts }
    }

    /// How strongly a cell is coloured, from 0 to 1: by its share of its row.
    fn shade(&self, row: usize, column: usize) -> f64 {
        let total: usize = self.counts[row].iter().sum();
        (self.counts[row][column] as f64 / total.max(1) as f64).sqrt()
    }
}
