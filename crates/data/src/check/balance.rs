//! The classes that a run could not learn, or could not be judged on.

use super::report::SplitSummary;
use crate::sample::UNDIVIDED;
use crate::wording::{count, quoted};
use crate::{Dataset, Problem, ProblemKind};

/// A class with fewer boxes than this may be rare.
const FEW: usize = 10;
/// It is, if another class has this many times as many. In a tiny dataset no class is.
const OUTNUMBERED: usize = 5;

/// A problem for each class that training or validation has too little of.
pub(super) fn rare_classes(dataset: &Dataset, splits: &[SplitSummary]) -> Vec<Problem> {
    let boxes_in =
        |name: &str| splits.iter().find(|split| split.name == name).map(|it| &it.boxes_by_class);
    let Some(train) = boxes_in("train").or(boxes_in(UNDIVIDED)) else { return Vec::new() };
    let validation = boxes_in("val");
    let most = train.iter().copied().max().unwrap_or(0);
    let mut problems = Vec::new();
    for (class_id, name) in dataset.classes.iter().enumerate() {
        let validated = validation.map(|boxes| boxes[class_id]);
        if let Some(lack) = lack(train[class_id], validated, most) {
            let message = format!("the class {} {lack}", quoted(name));
            problems.push(Problem::new(ProblemKind::RareClass, &dataset.root, message));
        }
    }
    problems
}

/// What a class lacks, given its boxes in each split and the `most` that any class trains on.
fn lack(trained: usize, validated: Option<usize>, most: usize) -> Option<String> {
    let is_rare = trained < FEW && most >= OUTNUMBERED * trained.max(1);
    let boxes = count(trained, "box");
    Some(match (trained, validated) {
        (0, Some(1..)) => "has boxes in val, but none to train on".into(),
        (0, _) if is_rare => "has no box to train on".into(),
        (1.., Some(0)) if is_rare => format!("has only {boxes} to train on, and none in val"),
        (1.., Some(0)) => "has no box in val, so it cannot be validated".into(),
        _ if is_rare => format!("has only {boxes} to train on"),
        _ => return None,
    })
}
