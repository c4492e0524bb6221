#![doc = include_str!("../README.md")]

mod checkpoint;
mod clock;
mod error;
mod event;
mod feed;
mod fingerprint;
mod fitted;
mod folder;
mod history;
mod page;
mod position;
mod run;
mod setup;
mod speed;
mod start;
mod trainer;
mod unreadable;
mod validation;
mod writer;

pub use error::Error;
pub use event::{Ending, Epoch, Event, Summary};
#[doc(no_inline)]
pub use gridsight_recipe::{Recipe, Schedule};
pub use speed::StepTimer;
pub use trainer::Trainer;
