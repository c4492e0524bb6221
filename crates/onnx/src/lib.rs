#![doc = include_str!("../README.md")]

mod error;
mod export;
#[allow(dead_code)]
mod metadata;
#[allow(dead_code)]
mod proto;
mod windows;

pub use error::Error;
pub use export::{Outputs, encode, export};
