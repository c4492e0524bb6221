//! A batch's bytes as the network's first values, in one pass.

use tch::{Device, Kind, Tensor};

use super::walk::Walk;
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
    typed!(kind, scaled(&images.f_contiguous()?, [scale, shift]))
}

fn scaled<T: Number>(images: &Tensor, numbers: [[f32; 3]; 2]) -> Result<Tensor> {
    let bytes = values::<u8>(images);
    let walk = Walk::new(bytes.len(), 3);
    let [scale, shift] = numbers.map(|numbers| walk.repeated(|channel| numbers[channel].into()));
    walk.map(images, |start, y: &mut [T]| {
        vectorized!(|_| {
            for (((y, byte), scale), shift) in
                y.iter_mut().zip(&bytes[start..]).zip(&scale).zip(&shift)
            {
                *y = T::narrow(byte.widen() * scale + shift);
            }
        })
    })
}
