#![doc = include_str!("../README.md")]

mod error;
mod export;
mod import;
pub mod limits;
mod metadata;
mod proto;
mod windows;

pub use error::Error;
pub use export::{Outputs, encode, export};
pub use import::{ColorOrder, Conventions, Family, Import, Options, PixelScale, from_bytes, open};
