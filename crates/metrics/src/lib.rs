#![doc = include_str!("../README.md")]

mod coco;
mod confusion;
mod curve;
mod evaluator;
mod figure;
mod greedy;
mod json;
mod matches;
mod nearby;
mod overlap;
mod prediction;
mod rule;
mod summary;
mod voc;

pub use coco::{ClassScores, CocoScores};
pub use confusion::Confusion;
pub use curve::{Curve, OperatingPoint};
pub use evaluator::Evaluator;
pub use figure::Figure;
pub use json::SummaryJson;
pub use matches::Matches;
pub use prediction::Prediction;
pub use rule::Rule;
pub use summary::{ClassSummary, Metric, Summary};
pub use voc::{VocScores, VocVersion};
