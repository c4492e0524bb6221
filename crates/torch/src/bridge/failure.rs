//! How the C++ side reports an exception.

use std::ffi::{CStr, c_char};
use std::ptr;

use crate::error::Result;

/// What a function of the bridge returns: null on success, or else a message that lives until
/// this thread's next failure.
#[repr(transparent)]
pub(super) struct Failure(*const c_char);

impl Failure {
    pub(super) const NONE: Self = Self(ptr::null());

    /// # Safety
    /// `message` must live until the failure has been read.
    pub(super) unsafe fn new(message: &CStr) -> Self {
        Self(message.as_ptr())
    }
}

pub(super) fn checked(Failure(message): Failure) -> Result<()> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: whoever made the failure has vouched for its message.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    Err(tch::TchError::Torch(message.into_owned()).into())
}
