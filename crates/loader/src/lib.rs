#![doc = include_str!("../README.md")]

mod augmentation;
mod cache;
mod color;
mod error;
mod loader;
mod source;
mod stream;
mod tile;
mod warp;

pub use augmentation::Augmentation;
pub use error::{Error, Unreadable};
pub use loader::{Batch, Loader, Request, Settings};
pub use source::{Samples, Source, SourceError};
pub use stream::Stream;
