//! The classes that a run could not learn, or could not be judged on.

use super::report::SplitSummary;
use crate::sample::UNDIVIDED;
use crate::wording::{count, quoted};
use crate::{Dataset, Problem, ProblemKind};

/// A class is rare with fewer boxes than this, if another class has this many times as many.
const FEW: usize = 10;

/// A problem for each class that training or validation has too little of.
pub(super) fn rare_classes(dataset: &Dataset, splits: &[SplitSummary]) -> Vec<Problem> {
    let boxes_in =
        |name: &str| splits.iter().find(|split| split.name == name).map(|it| &it.boxes_by_class);
    let Some(train) = boxes_in("train").or(boxes_in(UNDIVIDED)) else { return Vec::new() };
    let validation = boxes_in("val");
    let most = train.iter().copied().max().unwrap_or(0);
    let problems = dataset.classes.iter().enumerate().filter_map(|(class_id, name)| {
        let trained = train[class_id];
        let validated = validation.map(|boxes| boxes[class_id]);
        let is_rare = trained < FEW && most >= FEW * trained.max(1);
        let faults = match (trained, validated) {
            (0, Some(1..)) => "has boxes in val, but none to train on".into(),
            (0, _) if is_rare => "has no box to train on".into(),
            (1.., Some(0)) if is_rare => {
                format!("has only {} to train on, and none in val", count(trained, "box"))
            }
            (1.., Some(0)) => "has no box in val, so it cannot be validated".into(),
            _ if is_rare => format!("has only {} to train on", count(trained, "box")),
            _ => return None,
        };
        Some(Problem::new(
            ProblemKind::RareClass,
            &dataset.root,
            format!("the class {} {faults}", quoted(name)),
        ))
    });
    problems.collect()
}
