//! Safe handles on the C++ in `bridge/`, and the crate's only `unsafe`.
#![allow(unsafe_code)]

mod autograd;
mod cuda;
mod group;
mod host;
mod operators;

use std::ffi::{CStr, c_char};

pub(crate) use autograd::with_gradient;
pub(crate) use cuda::{Recording, cuda_generation, forbid_tf32};
pub(crate) use group::Connection;
pub(crate) use host::{Bf16, Number, in_parallel, keep_freed_memory, values, written};
pub(crate) use operators::{Argument, call, call_operator, list};

use crate::error::Result;

type Failure = *const c_char;

fn checked(failure: Failure) -> Result<()> {
    if failure.is_null() {
        return Ok(());
    }
    // SAFETY: a failure is a C string that lives until this thread's next one.
    let message = unsafe { CStr::from_ptr(failure) }.to_string_lossy();
    Err(tch::TchError::Torch(message.into_owned()).into())
}
