//! libtorch's memory and threads on the host, for Rust to compute with.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Mutex;

use tch::{Device, Kind, Tensor};

use crate::error::Result;

unsafe extern "C" {
    fn torch_parallel_for(
        begin: i64,
        end: i64,
        grain: i64,
        work: unsafe extern "C" fn(i64, i64, *mut c_void),
        context: *mut c_void,
    ) -> i32;
}

/// What a tensor holds. Arithmetic on it is done in f32.
///
/// # Safety
/// The type is laid out as an element of `KIND`, and any bits are valid for it.
pub(crate) unsafe trait Number: Copy + Send + Sync + 'static {
    const KIND: Kind;
    fn widen(self) -> f32;
    fn narrow(value: f32) -> Self;
}

// SAFETY: it is libtorch's float.
unsafe impl Number for f32 {
    const KIND: Kind = Kind::Float;

    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

// SAFETY: it is libtorch's byte.
unsafe impl Number for u8 {
    const KIND: Kind = Kind::Uint8;

    #[inline(always)]
    fn widen(self) -> f32 {
        self.into()
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value as u8
    }
}

/// The upper half of an f32. Its conversions have no branches, so loops over it vectorize.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct Bf16(u16);

// SAFETY: libtorch's bfloat16 is these 16 bits.
unsafe impl Number for Bf16 {
    const KIND: Kind = Kind::BFloat16;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    /// To the nearest, and ties to even.
    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let bits = value.to_bits();
        Self((bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16)
    }
}

/// The values of a contiguous tensor on the host. Other handles may share them, so the caller runs
/// no operator that writes in place while it holds the slice.
pub(crate) fn values<T: Number>(tensor: &Tensor) -> &[T] {
    assert!(tensor.device() == Device::Cpu && tensor.kind() == T::KIND);
    assert!(tensor.is_contiguous() && tensor.numel() > 0);
    // SAFETY: the asserts show that the pointer leads to `numel` values of `T` in a row.
    unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast(), tensor.numel()) }
}

/// A new contiguous tensor on the host, every value of which `write` must set.
pub(crate) fn written<T: Number>(shape: &[i64], write: impl FnOnce(&mut [T])) -> Result<Tensor> {
    let tensor = Tensor::f_empty(shape, (T::KIND, Device::Cpu))?;
    let count = values::<T>(&tensor).len();
    // SAFETY: the tensor holds that many values, and nobody else has it yet.
    write(unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr().cast(), count) });
    Ok(tensor)
}

/// Does every job, on libtorch's threads: a second pool would fight them for the cores, since they
/// spin between operators. Each thread takes a run of jobs in order, as in libtorch's own
/// operators, so it tends to find its part of a tensor still in its cache.
pub(crate) fn in_parallel<Job: Send>(jobs: impl Iterator<Item = Job>, work: impl Fn(Job) + Sync) {
    type Worker<'a> = &'a (dyn Fn(Range<usize>) + Sync);
    unsafe extern "C" fn run(begin: i64, end: i64, worker: *mut c_void) {
        // SAFETY: it is the pointer that was passed below.
        unsafe { (*worker.cast::<Worker<'_>>())(begin as usize..end as usize) }
    }

    let jobs: Vec<_> = jobs.map(|job| Mutex::new(Some(job))).collect();
    let mut worker: Worker<'_> =
        &|share| jobs[share].iter().filter_map(|job| job.lock().ok()?.take()).for_each(&work);
    // SAFETY: the call returns once every thread is done with `worker`, which they may share. It
    // fails only if `run` throws.
    unsafe { torch_parallel_for(0, jobs.len() as i64, 1, run, (&raw mut worker).cast()) };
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
