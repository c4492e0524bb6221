#![doc = include_str!("../README.md")]

mod backend;
mod error;
mod instructions;
#[allow(unsafe_code, reason = "kernels share one arena between threads; see the module")]
mod kernels;
mod options;
mod plan;
#[cfg(test)]
mod tests;

pub use backend::{CpuBackend, StepProfile};
pub use error::Error;
pub use gridsight_backend::{Backend, Precision};
pub use instructions::InstructionSet;
pub use options::Options;
