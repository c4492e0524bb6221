//! What a dataset holds, and what is wrong with it.

mod balance;
mod pictures;
mod report;
mod signature;
mod similar;
mod text;

pub use self::report::{BoxSizes, CheckReport, SplitSummary};
use crate::{Dataset, Sample, Split};

/// Counts what `dataset` holds, without reading any file. To have pictures decoded and compared
/// too, call [`Dataset::verify_pictures`] first.
pub fn check(dataset: &Dataset) -> CheckReport<'_> {
    let splits: Vec<_> =
        dataset.splits.iter().map(|split| summarise(split, dataset.classes.len())).collect();
    let mut problems = dataset.problems.clone();
    problems.extend(balance::rare_classes(dataset, &splits));
    problems.sort_by_key(|problem| problem.kind);
    let samples: Vec<_> = dataset.samples().collect();
    let annotations = || samples.iter().flat_map(|sample| &sample.annotations);
    let truths = samples.iter().copied().flat_map(Sample::truths);
    let sizes: Vec<_> = truths.map(|truth| truth.rect.size()).collect();
    CheckReport {
        format: dataset.format,
        images: samples.len(),
        boxes: sizes.len(),
        backgrounds: samples.iter().filter(|sample| sample.truths().next().is_none()).count(),
        crowds: annotations().filter(|annotation| annotation.crowd).count(),
        difficult: annotations().filter(|annotation| annotation.difficult).count(),
        classes: &dataset.classes,
        splits,
        box_sizes: BoxSizes::of(&sizes),
        problems,
        notes: &dataset.notes,
    }
}

fn summarise(split: &Split, classes: usize) -> SplitSummary<'_> {
    let mut boxes_by_class = vec![0; classes];
    for truth in split.samples.iter().flat_map(Sample::truths) {
        if let Some(count) = boxes_by_class.get_mut(truth.class_id) {
            *count += 1;
        }
    }
    SplitSummary {
        name: &split.name,
        images: split.samples.len(),
        boxes: boxes_by_class.iter().sum(),
        backgrounds: split.samples.iter().filter(|it| it.truths().next().is_none()).count(),
        boxes_by_class,
    }
}
