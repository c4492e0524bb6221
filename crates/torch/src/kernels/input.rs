//! A batch's bytes as the network's first values, in one pass.

use std::mem::MaybeUninit;

use tch::{Device, Kind, Tensor};

use super::chunking::Chunking;
use super::{typed, vectorized};
use crate::bridge::{Number, values};
use crate::error::Result;

/// Whether [`scale_bytes`] can work on `images`.
pub(crate) fn are_bytes(images: &Tensor) -> bool {
    images.device() == Device::Cpu && images.kind() == Kind::Uint8 && images.numel() > 0
}

/// Each byte of `[batch, rows, cols, 3]`, times its channel's `scale` and plus its `shift`.
pub(crate) fn scale_bytes(
    images: &Tensor,
    scale: [f32; 3],
    shift: [f32; 3],
    kind: Kind,
) -> Result<Tensor> {
    typed!(kind, scaled(&images.f_contiguous()?, scale, shift))
}

fn scaled<T: Number>(images: &Tensor, scale: [f32; 3], shift: [f32; 3]) -> Result<Tensor> {
    // SAFETY: it is only read here.
    let bytes = unsafe { values::<u8>(images) };
    let chunking = Chunking::new(bytes.len(), 3);
    let scale = chunking.repeated(|channel| scale[channel].into());
    let shift = chunking.repeated(|channel| shift[channel].into());
    let write = |start: usize, y: &mut [MaybeUninit<T>]| {
        let count = y.len();
        let (bytes, scale, shift) = (&bytes[start..][..count], &scale[..count], &shift[..count]);
        vectorized!(|_| {
            for at in 0..count {
                y[at].write(T::narrow(bytes[at].widen() * scale[at] + shift[at]));
            }
        })
    };
    // SAFETY: `write` sets the whole of its run.
    unsafe { chunking.map(images, write) }
}
