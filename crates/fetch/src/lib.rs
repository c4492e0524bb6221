#![doc = include_str!("../README.md")]

mod detectors;
mod digest;
mod download;
mod environment;
mod error;
mod hub;
mod partial;
mod proxy;
mod request;
mod retry;

pub use detectors::Pretrained;
pub use digest::{Sha256, file_sha256};
pub use download::{Download, Progress, download};
pub use environment::cache_folder;
pub use error::Error;
pub use hub::{Hub, hub_file};
