//! A batch's bytes as the network's first values, in one pass.

use std::mem::MaybeUninit;

use tch::{Device, Kind, Tensor};

use super::chunking::{Chunking, Piece};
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
    let write = |piece: Piece, y: &mut [MaybeUninit<T>]| {
        vectorized!(|_| {
            let by_channel = piece.of_channels(&scale).iter().zip(piece.of_channels(&shift));
            for ((y, byte), (scale, shift)) in y.iter_mut().zip(piece.of(bytes)).zip(by_channel) {
                y.write(T::narrow(byte.widen() * scale + shift));
            }
        })
    };
    // SAFETY: `write` sets the whole of its piece.
    unsafe { chunking.map(images, write) }
}
