#![doc = include_str!("../README.md")]

mod assemble;
mod audit;
mod check;
mod classes;
mod coco;
mod convert;
mod dataset;
mod error;
#[doc(hidden)]
pub mod fuzzing;
mod id;
mod join;
mod layout;
pub mod limits;
mod open;
mod problem;
mod splits;
pub mod synthetic;
mod text;
mod voc;
mod wording;
mod yolo;

pub use check::{BoxSizes, CheckReport, SplitSummary, check};
pub use classes::{ClassMatch, match_classes};
pub use coco::results::{MatchedResults, Results, ScoredBox};
pub use coco::results_writer::ResultsWriter;
pub use dataset::{Dataset, Format, Sample, Split};
pub use error::Error;
pub use id::ImageId;
pub use open::OpenOptions;
pub use problem::{Problem, ProblemKind};
pub use splits::TrainingSplits;
pub use yolo::rows::yolo_row;
