//! Safe handles on the C++ in `bridge/`, and the crate's only `unsafe`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr;

use tch::{Device, Kind, Tensor};
use torch_sys::C_tensor;

use crate::error::{Error, Result};

type Failure = *const c_char;

unsafe extern "C" {
    fn gridsight_call(
        name: *const c_char,
        arguments: *const Argument<'_>,
        count: usize,
        result: *mut *mut C_tensor,
    ) -> Failure;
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
    fn gridsight_cuda_generation(device: c_int, result: *mut c_int) -> Failure;
    fn gridsight_forbid_tf32() -> Failure;
    fn gridsight_recording_begin(device: c_int, result: *mut *mut c_void) -> Failure;
    fn gridsight_recording_end(recording: *mut c_void) -> Failure;
    fn gridsight_recording_play(recording: *mut c_void) -> Failure;
    fn gridsight_recording_free(recording: *mut c_void);
}

fn checked(failure: Failure) -> Result<()> {
    if failure.is_null() {
        return Ok(());
    }
    // SAFETY: a failure is a C string that lives until this thread's next one.
    let message = unsafe { CStr::from_ptr(failure) }.to_string_lossy();
    Err(tch::TchError::Torch(message.into_owned()).into())
}

/// One argument of an operator, borrowing what it points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    tag: Tag,
    integer: i64,
    real: f64,
    pointer: *const c_void,
    borrow: PhantomData<&'a ()>,
}

#[repr(i64)]
#[derive(Clone, Copy)]
enum Tag {
    None,
    Tensor,
    Bool,
    Int,
    Float,
    Text,
    List,
}

impl Argument<'_> {
    pub(crate) const NONE: Self =
        Self { tag: Tag::None, integer: 0, real: 0.0, pointer: ptr::null(), borrow: PhantomData };
}

impl<'a> From<&'a Tensor> for Argument<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self { tag: Tag::Tensor, pointer: tensor.as_ptr().cast(), ..Self::NONE }
    }
}

impl From<bool> for Argument<'_> {
    fn from(value: bool) -> Self {
        Self { tag: Tag::Bool, integer: value.into(), ..Self::NONE }
    }
}

impl From<i64> for Argument<'_> {
    fn from(integer: i64) -> Self {
        Self { tag: Tag::Int, integer, ..Self::NONE }
    }
}

impl From<f64> for Argument<'_> {
    fn from(real: f64) -> Self {
        Self { tag: Tag::Float, real, ..Self::NONE }
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        let (integer, pointer) = (text.len() as i64, text.as_ptr().cast());
        Self { tag: Tag::Text, integer, pointer, ..Self::NONE }
    }
}

impl<'a> From<&'a Vec<Argument<'a>>> for Argument<'a> {
    fn from(items: &'a Vec<Argument<'a>>) -> Self {
        let (integer, pointer) = (items.len() as i64, items.as_ptr().cast());
        Self { tag: Tag::List, integer, pointer, ..Self::NONE }
    }
}

/// `items` as a list argument, once borrowed.
pub(crate) fn list<'a>(
    items: impl IntoIterator<Item = impl Into<Argument<'a>>>,
) -> Vec<Argument<'a>> {
    items.into_iter().map(Into::into).collect()
}

/// Calls a libtorch operator by name. Arguments left out take their defaults.
macro_rules! call {
    ($name:literal $(, $argument:expr)* $(,)?) => {
        $crate::bridge::call_operator($name, &[$($argument.into()),*])
    };
}
pub(crate) use call;

pub(crate) fn call_operator(name: &CStr, arguments: &[Argument<'_>]) -> Result<Tensor> {
    let mut result = ptr::null_mut();
    // SAFETY: the arguments borrow what they point to for the whole call, and on success `result`
    // is a new tensor that nothing else owns.
    unsafe {
        checked(gridsight_call(name.as_ptr(), arguments.as_ptr(), arguments.len(), &mut result))?;
        Ok(Tensor::from_ptr(result))
    }
}

/// The values of a contiguous f32 tensor on the host. The borrow is unique, so this crate cannot
/// change them meanwhile; callers pass only tensors that they have shared with nobody.
pub(crate) fn floats(tensor: &mut Tensor) -> &[f32] {
    assert!(tensor.device() == Device::Cpu && tensor.kind() == Kind::Float);
    assert!(tensor.is_contiguous() && tensor.numel() > 0);
    // SAFETY: the asserts show that the pointer leads to `numel` f32 values in a row.
    unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast(), tensor.numel()) }
}

/// Has glibc keep freed memory, in the whole process. Otherwise every large tensor is a new
/// mapping, and its page faults cost a quarter of a step.
pub(crate) fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes the allocator's lock and changes only its policy.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
    }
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

/// A c10d process group.
pub(crate) struct Connection(*mut c_void);

// SAFETY: c10d's groups may be called from any one thread at a time.
unsafe impl Send for Connection {}

impl Connection {
    pub(crate) fn open(launch: &crate::Launch, timeout_ms: i64, cuda: bool) -> Result<Self> {
        let text = |text: &str| CString::new(text).map_err(|error| Error::Torch(error.to_string()));
        let (address, prefix) = (text(&launch.address)?, text(&launch.attempt)?);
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
