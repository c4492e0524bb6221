//! VOC, COCO and YOLO datasets: reading, checking and writing.

mod classes;
mod coco;
mod dataset;
mod error;
mod id;
mod layout;
pub mod limits;
mod open;
mod problem;
mod splits;
pub mod synthetic;
mod wording;
mod yolo;

pub use classes::{ClassMatch, match_classes};
pub use coco::results::{MatchedResults, Results, ResultsWriter, ScoredBox};
pub use dataset::{Dataset, Format, Sample, Split};
pub use error::Error;
pub use id::ImageId;
pub use open::OpenOptions;
pub use problem::{Problem, ProblemKind};
pub use splits::TrainingSplits;
pub use yolo::rows::yolo_row;
