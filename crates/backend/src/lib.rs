#![doc = include_str!("../README.md")]

mod backend;
mod hardware;

pub use backend::{Backend, BackendError};
pub use hardware::{Device, ParseError, Precision};
