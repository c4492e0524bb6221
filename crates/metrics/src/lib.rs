#![doc = include_str!("../README.md")]

mod coco;
mod confusion;
mod curve;
mod evaluator;
mod greedy;
mod matches;
mod nearby;
mod overlap;
mod prediction;
mod summary;
mod voc;

pub use coco::{ClassScores, CocoScores};
pub use confusion::Confusion;
pub use curve::{Curve, OperatingPoint};
pub use evaluator::Evaluator;
pub use matches::{Matches, Rule};
pub use prediction::Prediction;
pub use summary::{ClassSummary, Figure, Metric, Summary};
pub use voc::{VocScores, VocVersion};
