//! c10d's process groups.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use tch::Tensor;
use torch_sys::C_tensor;

use super::failure::{Failure, checked};
use crate::error::{Error, Result};
use crate::launch::Launch;

unsafe extern "C" {
    fn gridsight_group_join(
        address: *const c_char,
        port: u16,
        hosts_store: bool,
        prefix: *const c_char,
        rank: c_int,
        ranks: c_int,
        timeout_ms: i64,
        cuda: bool,
        result: *mut *mut c_void,
    ) -> Failure;
    fn gridsight_group_sum(
        group: *mut c_void,
        buckets: *const *const C_tensor,
        count: usize,
    ) -> Failure;
    fn gridsight_group_leave(group: *mut c_void);
}

/// A c10d process group.
pub(crate) struct Connection(*mut c_void);

// SAFETY: c10d's groups may be called from any one thread at a time.
unsafe impl Send for Connection {}

impl Connection {
    pub(crate) fn open(launch: &Launch, timeout_ms: i64, cuda: bool) -> Result<Self> {
        let text = |text: &str| CString::new(text).map_err(|error| Error::Torch(error.to_string()));
        let address = text(&launch.address)?;
        let prefix = text(&launch.attempt)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the strings outlive the call, and the last pointer is to a local.
        checked(unsafe {
            gridsight_group_join(
                address.as_ptr(),
                launch.port,
                launch.hosts_store,
                prefix.as_ptr(),
                launch.rank as c_int,
                launch.ranks as c_int,
                timeout_ms,
                cuda,
                &mut handle,
            )
        })?;
        Ok(Self(handle))
    }

    pub(crate) fn sum(&self, buckets: &[Tensor]) -> Result<()> {
        let buckets: Vec<_> = buckets.iter().map(Tensor::as_ptr).collect();
        // SAFETY: the handle is live until drop, and the tensors are borrowed for the call.
        checked(unsafe { gridsight_group_sum(self.0, buckets.as_ptr(), buckets.len()) })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and never used again.
        unsafe { gridsight_group_leave(self.0) }
    }
}
