//! What tch lacks of CUDA.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::{Failure, checked};
use crate::error::Result;

unsafe extern "C" {
    fn gridsight_cuda_generation(device: c_int, result: *mut c_int) -> Failure;
    fn gridsight_forbid_tf32() -> Failure;
    fn gridsight_recording_begin(device: c_int, result: *mut *mut c_void) -> Failure;
    fn gridsight_recording_end(recording: *mut c_void) -> Failure;
    fn gridsight_recording_play(recording: *mut c_void) -> Failure;
    fn gridsight_recording_free(recording: *mut c_void);
}

/// The major compute capability of a GPU.
pub(crate) fn cuda_generation(device: usize) -> Result<i32> {
    let mut generation = 0;
    // SAFETY: the pointer is to a local.
    checked(unsafe { gridsight_cuda_generation(device as c_int, &mut generation) })?;
    Ok(generation)
}

/// Has cuDNN compute f32 in full, in the whole process. By default it keeps ten bits of each factor.
pub(crate) fn forbid_tf32() -> Result<()> {
    // SAFETY: it takes no arguments, and sets a flag.
    checked(unsafe { gridsight_forbid_tf32() })
}

/// A CUDA graph.
pub(crate) struct Recording(*mut c_void);

// SAFETY: once captured, a graph belongs to no thread.
unsafe impl Send for Recording {}

impl Recording {
    /// Records the kernels that `work` launches, without running them.
    pub(crate) fn of<T>(device: usize, work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local, and is set on success.
        checked(unsafe { gridsight_recording_begin(device as c_int, &mut handle) })?;
        let (recording, result) = (Self(handle), work());
        // SAFETY: the handle is live, and capturing on this thread.
        let ended = checked(unsafe { gridsight_recording_end(handle) });
        let result = result?;
        ended.map(|()| (recording, result))
    }

    /// Launches the kernels again, on the memory that they were recorded with.
    pub(crate) fn play(&self) -> Result<()> {
        // SAFETY: the handle is live until drop.
        checked(unsafe { gridsight_recording_play(self.0) })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and never used again.
        unsafe { gridsight_recording_free(self.0) }
    }
}
