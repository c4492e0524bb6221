#![doc = include_str!("../README.md")]

mod digest;
mod download;
mod error;
mod hub;

pub use digest::{Sha256, file_sha256};
pub use download::{Progress, download};
pub use error::Error;
pub use hub::{Hub, cache_folder, hub_file};
