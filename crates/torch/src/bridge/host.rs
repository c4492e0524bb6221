//! libtorch's memory on the host, for Rust to compute with.

use std::mem::MaybeUninit;

use tch::{Device, Kind, Tensor};

use crate::error::Result;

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

/// The values of a contiguous tensor on the host, which must hold at least one `T`.
///
/// # Safety
/// Other handles may share the tensor's memory. None may write to it while the slice lives.
pub(crate) unsafe fn values<T: Number>(tensor: &Tensor) -> &[T] {
    assert!(tensor.device() == Device::Cpu && tensor.kind() == T::KIND);
    assert!(tensor.is_contiguous() && tensor.numel() > 0);
    // SAFETY: the asserts show that the pointer leads to `numel` values of `T` in a row.
    unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast(), tensor.numel()) }
}

/// A new contiguous tensor on the host, of at least one value, that `write` fills in.
///
/// # Safety
/// `write` must initialize every value, or else fail.
pub(crate) unsafe fn written<T: Number>(
    shape: &[i64],
    write: impl FnOnce(&mut [MaybeUninit<T>]) -> Result<()>,
) -> Result<Tensor> {
    let tensor = Tensor::f_empty(shape, (T::KIND, Device::Cpu))?;
    assert!(tensor.numel() > 0);
    // SAFETY: the tensor has room for that many values, and nobody else has it yet.
    write(unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr().cast(), tensor.numel()) })?;
    Ok(tensor)
}

/// Has glibc's allocator keep freed memory for reuse, which makes training on a CPU about a third
/// faster: otherwise each large tensor is a new mapping, whose pages fault in one by one.
///
/// It holds for the whole process and cannot be undone, so no other function calls it. Afterwards
/// the process's memory never falls from its peak. With another C library it does nothing.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes the allocator's lock and changes only its policy.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
    }
}
