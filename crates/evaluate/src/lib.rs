#![doc = include_str!("../README.md")]

mod error;
mod evaluation;
mod record;
mod scorer;
mod split;

pub use error::Error;
pub use evaluation::{Evaluation, evaluate};
pub use record::PictureRecord;
pub use scorer::Scorer;
pub use split::{ChosenSplit, choose_split};
