//! Rust's side of the C++ in `bridge/`, and of the few calls into OpenMP and Linux.
#![allow(unsafe_code)]

mod affinity;
mod autograd;
mod cuda;
mod failure;
mod globals;
mod group;
mod host;
mod operators;
mod threads;

pub(crate) use affinity::{allow_cpus, allowed_cpus, current_cpu, process_cpu_seconds};
pub(crate) use autograd::with_gradient;
pub(crate) use cuda::{Recording, compute_capability};
pub(crate) use globals::{CudnnFlags, CudnnGuard, SeedGuard};
pub(crate) use group::Connection;
pub use host::keep_freed_memory;
pub(crate) use host::{Bf16, Number, values, written};
pub(crate) use operators::{Argument, call, call_operator, list};
pub(crate) use threads::{OpenMp, on_team};
