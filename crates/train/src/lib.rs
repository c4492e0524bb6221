#![doc = include_str!("../README.md")]

mod checkpoint;
mod error;
mod event;
mod fingerprint;
mod folder;
mod page;
mod plan;
mod recipe;
mod run;
mod schedule;
mod speed;
mod start;
mod trainer;
mod validation;

pub use error::Error;
pub use event::{Ending, Epoch, Event, Summary};
pub use recipe::{Recipe, RecipeError, Schedule};
pub use speed::{images_per_second, untrained};
pub use trainer::Trainer;
