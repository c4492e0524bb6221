//! Multi-head self-attention between the places of a map.

use gridsight_model::Attention;
use tch::Tensor;

use crate::error::Result;

/// [`Op::Attention`](gridsight_model::Op::Attention) on NCHW `x`.
pub(super) fn attend(x: &Tensor, attention: Attention) -> Result<Tensor> {
    let (batch, _, rows, cols) = x.size4()?;
    let Attention { heads, key_channels, value_channels, scale } = attention;
    let by_place = x.f_permute([0, 2, 3, 1])?.f_reshape([batch, rows * cols, heads as i64, -1])?;
    // Each part is `[batch, heads, places, channels]`.
    let by_head = by_place.f_transpose(1, 2)?;
    let part = |start: usize, channels: usize| by_head.f_narrow(3, start as i64, channels as i64);
    let attended = Tensor::f_scaled_dot_product_attention(
        &part(0, key_channels)?,
        &part(key_channels, key_channels)?,
        &part(2 * key_channels, value_channels)?,
        None::<Tensor>, // mask
        0.0,            // dropout
        false,          // causal
        f64::from(scale),
        false, // grouped queries
    )?;
    let nhwc = attended.f_transpose(1, 2)?.f_contiguous()?.f_view([batch, rows, cols, -1])?;
    Ok(nhwc.f_permute([0, 3, 1, 2])?)
}
