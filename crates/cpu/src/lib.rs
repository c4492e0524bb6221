#![doc = include_str!("../README.md")]

mod backend;
mod error;
#[allow(unsafe_code, reason = "kernels share one arena between threads; see the module")]
mod kernels;
mod options;
mod plan;

pub use backend::{CpuBackend, StepProfile};
pub use error::Error;
pub use gridsight_backend::{Backend, Precision};
pub use options::{InstructionSet, Options};
