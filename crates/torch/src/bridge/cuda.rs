//! What tch lacks of CUDA.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use super::failure::{Failure, checked};
use crate::error::Result;

unsafe extern "C" {
    fn gridsight_compute_capability(device: c_int, major: *mut c_int, minor: *mut c_int)
    -> Failure;
    fn gridsight_recording_begin(device: c_int, result: *mut *mut c_void) -> Failure;
    fn gridsight_recording_end(recording: *mut c_void) -> Failure;
    fn gridsight_recording_play(recording: *mut c_void) -> Failure;
    fn gridsight_recording_free(recording: *mut c_void);
}

/// A GPU's compute capability, major and minor.
pub(crate) fn compute_capability(gpu: usize) -> Result<(i32, i32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the pointers are to locals.
    checked(unsafe { gridsight_compute_capability(gpu as c_int, &mut major, &mut minor) })?;
    Ok((major, minor))
}

/// A CUDA graph.
pub(crate) struct Recording(*mut c_void);

// SAFETY: once captured, a graph belongs to no thread.
unsafe impl Send for Recording {}

impl Recording {
    /// Records the kernels that `work` launches, without running them.
    pub(crate) fn of<T>(gpu: usize, work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local, and is set on success.
        checked(unsafe { gridsight_recording_begin(gpu as c_int, &mut handle) })?;
        let recording = Self(handle);
        // Even after a panic, the stream must stop capturing.
        let result = catch_unwind(AssertUnwindSafe(work));
        // SAFETY: the handle is live, and capturing on this thread.
        let ended = checked(unsafe { gridsight_recording_end(handle) });
        let result = result.unwrap_or_else(|panic| resume_unwind(panic))?;
        ended.map(|()| (recording, result))
    }

    /// Launches the kernels again.
    ///
    /// # Safety
    /// They use the addresses that they were recorded with. So each tensor that the work used, and
    /// did not make itself, must still be alive.
    pub(crate) unsafe fn play(&self) -> Result<()> {
        // SAFETY: the handle is live until drop, and the caller vouches for the tensors.
        checked(unsafe { gridsight_recording_play(self.0) })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and never used again.
        unsafe { gridsight_recording_free(self.0) }
    }
}
