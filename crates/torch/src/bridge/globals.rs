//! Borrowing the settings that libtorch keeps for the whole process.
//!
//! Each guard puts back what it found when it is dropped. Guards of one kind take turns, so that
//! none puts back another's value.

use std::ffi::c_int;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tch::{Device, Tensor};
use torch_sys::C_tensor;

use super::failure::{Failure, checked};
use crate::error::Result;

unsafe extern "C" {
    fn gridsight_swap_cudnn_flags(flags: *mut CudnnFlags) -> Failure;
    fn gridsight_seed_generator(gpu: c_int, seed: u64, earlier: *mut *mut C_tensor) -> Failure;
    fn gridsight_restore_generator(gpu: c_int, state: *const C_tensor) -> Failure;
}

/// How cuDNN picks its kernels.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct CudnnFlags {
    /// Whether it times them, instead of guessing the fastest.
    pub(crate) benchmark: bool,
    /// Whether it may compute f32 as TF32, which keeps ten bits of each factor.
    pub(crate) tf32: bool,
}

pub(crate) struct CudnnGuard {
    earlier: CudnnFlags,
    _turn: MutexGuard<'static, ()>,
}

impl CudnnGuard {
    pub(crate) fn set(mut flags: CudnnFlags) -> Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the pointer is to a local.
        checked(unsafe { gridsight_swap_cudnn_flags(&mut flags) })?;
        Ok(Self { earlier: flags, _turn: turn })
    }
}

impl Drop for CudnnGuard {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a field.
        unsafe { gridsight_swap_cudnn_flags(&mut self.earlier) };
    }
}

/// Holds a device's random number generator at a seed of our own.
pub(crate) struct SeedGuard {
    gpu: c_int,
    earlier: Tensor,
    _turn: MutexGuard<'static, ()>,
}

impl SeedGuard {
    pub(crate) fn set(device: Device, seed: u64) -> Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let gpu = if let Device::Cuda(index) = device { index as c_int } else { -1 };
        let mut state = ptr::null_mut();
        // SAFETY: the pointer is to a local. On success it holds a tensor that nothing else owns.
        let earlier = unsafe {
            checked(gridsight_seed_generator(gpu, seed, &mut state))?;
            Tensor::from_ptr(state)
        };
        Ok(Self { gpu, earlier, _turn: turn })
    }
}

impl Drop for SeedGuard {
    fn drop(&mut self) {
        // SAFETY: the tensor is borrowed for the call.
        unsafe { gridsight_restore_generator(self.gpu, self.earlier.as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use tch::Kind;

    use super::*;

    #[test]
    fn cudnns_flags_are_put_back() {
        let ours = CudnnFlags { benchmark: true, tf32: false };
        let libtorchs = CudnnFlags { benchmark: false, tf32: true };
        for _ in 0..2 {
            assert_eq!(CudnnGuard::set(ours).unwrap().earlier, libtorchs);
        }
    }

    #[test]
    fn a_seed_decides_the_numbers_and_leaves_the_programs_own_alone() {
        let draw = || Tensor::rand([4], (Kind::Float, Device::Cpu));
        let seeded = |seed| {
            let _guard = SeedGuard::set(Device::Cpu, seed).unwrap();
            draw()
        };
        tch::manual_seed(7);
        let expected = draw();
        tch::manual_seed(7);
        assert_eq!(seeded(1), seeded(1));
        assert_ne!(seeded(1), seeded(2));
        assert_eq!(draw(), expected);
    }
}
