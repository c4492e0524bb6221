#![doc = include_str!("../README.md")]

mod axis;
mod chart;
mod dataset;
mod exhibit;
mod explain;
mod matrix;
mod page;
mod score;
mod table;
mod training;

pub use dataset::{DatasetPage, Problem, SplitCounts};
pub use exhibit::{Exhibit, Mark, Thumbnail};
pub use explain::Story;
pub use score::{Mistakes, ScorePage};
pub use training::{Comparison, Epoch, TrainingPage};
