#![doc = include_str!("../README.md")]

mod augmentation;
mod cache;
mod color;
mod error;
mod loader;
mod source;
mod stream;
mod survey;
mod tile;
mod warp;

pub use augmentation::Augmentation;
pub use error::{Error, Unreadable};
pub use loader::{Batch, Loader, Request, Settings};
pub use source::{Samples, Source, SourceError};
pub use stream::Stream;
pub use survey::{USUAL_SIDE, box_shapes, choose_input};
