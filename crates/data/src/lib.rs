#![doc = include_str!("../README.md")]

mod check;
mod classes;
mod dataset;
mod error;
mod format;
mod formats;
#[doc(hidden)]
pub mod fuzzing;
mod id;
mod join;
mod json;
mod layout;
pub mod limits;
mod open;
mod problem;
mod reading;
mod results;
mod sample;
mod splits;
pub mod synthetic;
mod text;
mod wording;
mod write;
mod xml;

pub use check::{BoxSizes, CheckReport, SplitSummary, check};
pub use classes::{ClassMatch, match_classes};
pub use dataset::Dataset;
pub use error::Error;
pub use format::Format;
pub use formats::yolo::rows::yolo_row;
pub use id::ImageId;
pub use open::OpenOptions;
pub use problem::{Problem, ProblemKind};
pub use results::entries::{MatchedResults, ScoredBox};
pub use results::ids::{NoImageId, ResultIds};
pub use results::read::Results;
pub use results::writer::ResultsWriter;
pub use sample::{Sample, Split};
pub use splits::TrainingSplits;
