#![doc = include_str!("../README.md")]

mod augmentation;
mod batch;
mod cache;
mod color;
mod error;
mod failures;
mod loader;
mod settings;
mod source;
mod stream;
mod tile;
mod warp;

pub use augmentation::Augmentation;
pub use batch::{Batch, Request};
pub use error::Error;
pub use failures::{Failures, Unreadable};
pub use loader::Loader;
pub use settings::Settings;
pub use source::{Samples, Source, SourceError};
pub use stream::Stream;
