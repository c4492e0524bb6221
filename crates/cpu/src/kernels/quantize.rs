//! Rounding the operands of a product to 16-bit integers.
//!
//! Each row of values and each column of weights is scaled to a fixed Euclidean length. By the
//! Cauchy–Schwarz inequality no dot product can then overflow 32 bits, whatever the input, so
//! there is nothing to calibrate and nothing to saturate.

use fearless_simd::prelude::*;

use super::simd::{Vectors, vectorized};
use super::{Processor, Rows};

/// The length of a scaled row, and the largest magnitude of any one integer.
const ROW_LENGTH: f32 = 32_700.0;
/// The greatest length of a scaled column.
const COLUMN_LENGTH: f32 = 65_000.0;
/// Keeps the scale of a row of zeros finite.
const LEAST_SQUARE: f32 = 1e-30;
/// Adding it rounds to an integer, and leaves that in the low bits in two's complement.
const ROUNDER: f32 = 12_582_912.0;
/// The most rows that [`quantize_rows`] takes at once.
pub(super) const MOST_ROWS: usize = 48;

/// Rounds `count` rows of `depth` floats into rows of i16, and writes what undoes each row's
/// scaling to `scales`. `depth` is in whole vectors.
///
/// # Safety
/// `from` can be read, and `count` scales and rows of `to` can be written. A row of `to` is `depth`
/// i16, rounded up to whole vectors.
pub(super) unsafe fn quantize_rows(
    processor: Processor,
    from: Rows,
    [count, depth]: [usize; 2],
    to: Rows,
    scales: *mut f32,
) {
    for first in (0..count).step_by(MOST_ROWS) {
        let (from, to) = (from.skip(first, 0), to.skip(first, 0));
        // SAFETY: these are some of the caller's rows.
        unsafe {
            let scales =
                std::slice::from_raw_parts_mut(scales.add(first), MOST_ROWS.min(count - first));
            vectorized!(processor, |simd| round_rows(simd, from, depth, to, scales));
        }
    }
}

#[inline(always)]
unsafe fn round_rows<S: Vectors>(simd: S, from: Rows, depth: usize, to: Rows, scales: &mut [f32]) {
    let (pairs, odd) = (depth / (2 * S::LANES), !depth.is_multiple_of(2 * S::LANES));
    let zero = simd.splat(0.0);
    let mut lengths = [0.0; MOST_ROWS];
    let mut factors = [0.0; MOST_ROWS];
    // SAFETY: every access is below `depth`, in one of the rows that `quantize_rows` was given.
    unsafe {
        for (row, length) in lengths[..scales.len()].iter_mut().enumerate() {
            let last = if odd { simd.load(from.at(row, depth - S::LANES)) } else { zero };
            let mut squares = [last * last, zero];
            for pair in 0..pairs {
                for (half, square) in squares.iter_mut().enumerate() {
                    let x = simd.load(from.at(row, (2 * pair + half) * S::LANES));
                    *square = x.mul_add(x, *square);
                }
            }
            *length = (squares[0] + squares[1]).reduce_sum();
        }
        for first in (0..scales.len()).step_by(S::LANES) {
            let length = (simd.load(lengths.as_ptr().add(first)) + LEAST_SQUARE).sqrt();
            simd.store(lengths.as_mut_ptr().add(first), length * (1.0 / ROW_LENGTH));
            simd.store(factors.as_mut_ptr().add(first), simd.splat(ROW_LENGTH) / length);
        }
        for (row, scale) in scales.iter_mut().enumerate() {
            *scale = lengths[row];
            let factor = simd.splat(factors[row]);
            for pair in 0..pairs {
                let low = simd.load(from.at(row, 2 * pair * S::LANES));
                let high = simd.load(from.at(row, (2 * pair + 1) * S::LANES));
                simd.store(to.at(row, pair * S::LANES), round_both::<S>(low, high, factor));
            }
            if odd {
                let low = simd.load(from.at(row, depth - S::LANES));
                simd.store(to.at(row, pairs * S::LANES), round_both::<S>(low, zero, factor));
            }
        }
    }
}

#[inline(always)]
fn round_both<S: Vectors>(low: S::f32s, high: S::f32s, factor: S::f32s) -> S::f32s {
    let low = low.mul_add(factor, ROUNDER).to_bits();
    low.narrow(high.mul_add(factor, ROUNDER).to_bits()).bitcast()
}

/// Rounds `from`, an even number of rows of `width` weights, into `to`: each two rows become one
/// row of pairs, and a last row holds what undoes each column's scaling.
pub(super) fn quantize_columns(processor: Processor, from: &[f32], width: usize, to: &mut [f32]) {
    vectorized!(processor, |simd| round_columns(simd, from, width, to));
}

#[inline(always)]
fn round_columns<S: Vectors>(simd: S, from: &[f32], width: usize, to: &mut [f32]) {
    let (pairs, scales) = to.split_at_mut(from.len() / 2);
    for first in (0..width).step_by(S::LANES) {
        let lanes = first..first + S::LANES;
        let (mut square, mut largest) = (simd.splat(LEAST_SQUARE), simd.splat(0.0));
        for row in from.chunks_exact(width) {
            let weight = S::f32s::from_slice(simd, &row[lanes.clone()]);
            square = weight.mul_add(weight, square);
            largest = largest.max(weight.abs());
        }
        let scale = (largest / ROW_LENGTH).max(square.sqrt() / COLUMN_LENGTH);
        scale.store_slice(&mut scales[lanes.clone()]);
        let factor = simd.splat(1.0) / scale;
        for (two, row) in from.chunks_exact(2 * width).zip(pairs.chunks_exact_mut(width)) {
            let even = S::f32s::from_slice(simd, &two[lanes.clone()]).mul_add(factor, ROUNDER);
            let odd =
                S::f32s::from_slice(simd, &two[width..][lanes.clone()]).mul_add(factor, ROUNDER);
            let pair = (even.to_bits() & 0xffff) | (odd.to_bits() << 16);
            S::f32s::from_bits(pair).store_slice(&mut row[lanes.clone()]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_product_fits_32_bits_even_if_every_value_rounds_up() {
        let rounding = 0.5 * (crate::plan::DEEPEST_INTEGER_PRODUCT as f64).sqrt();
        let largest = (f64::from(ROW_LENGTH) + rounding) * (f64::from(COLUMN_LENGTH) + rounding);
        assert!(largest * 1.002 < f64::from(i32::MAX));
    }
}
