//! Rounding the operands of a product to 16 bits.
//!
//! For integers, each row of values and each column of weights is scaled to a fixed Euclidean
//! length. By the Cauchy–Schwarz inequality no dot product can then overflow 32 bits, whatever the
//! input, so there is nothing to calibrate and nothing to saturate. A value that is not finite
//! makes its row's scale so too, and shows in the product.

use fearless_simd::prelude::*;

use super::layout::{LINE, Rows};
use super::simd::{Processor, Vectors, opaque, vectorized};

/// Deeper products would leave too few bits for each of their values.
pub(crate) const DEEPEST_INTEGER_PRODUCT: usize = 1 << 14;
/// The length of a scaled row, and the largest magnitude of any one integer.
pub(super) const ROW_LENGTH: f32 = 32_700.0;
/// The greatest length of a scaled column.
const COLUMN_LENGTH: f32 = 65_000.0;
/// Keeps the scale of a row of zeros finite.
const LEAST_SQUARE: f32 = 1e-30;
/// Adding it rounds to an integer, and leaves that in the low bits in two's complement.
pub(super) const ROUNDER: f32 = 12_582_912.0;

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
    // SAFETY: passed on to the caller.
    vectorized!(processor, |simd| unsafe { round_rows(simd, from, [count, depth], to, scales) });
}

#[inline(always)]
unsafe fn round_rows<S: Vectors>(
    simd: S,
    from: Rows,
    [count, depth]: [usize; 2],
    to: Rows,
    scales: *mut f32,
) {
    // Square roots and divisions are slow to finish, so a batch's overlap before any is needed.
    const BATCH: usize = 3 * LINE;
    for first in (0..count).step_by(BATCH) {
        let rows = BATCH.min(count - first);
        let from = from.skip(first, 0);
        let mut factors = [0.0; BATCH];
        let mut inverses = [0.0; BATCH];
        // SAFETY: every access is below `depth`, in one of the rows that `quantize_rows` was given.
        unsafe {
            for start in (0..rows).step_by(S::LANES) {
                let squares = squared_lengths(simd, from.skip(start, 0), [rows - start, depth]);
                let lengths = (squares + LEAST_SQUARE).sqrt();
                (simd.splat(ROW_LENGTH) / lengths).store_slice(&mut factors[start..][..S::LANES]);
                (lengths * (1.0 / ROW_LENGTH)).store_slice(&mut inverses[start..][..S::LANES]);
            }
            scales.add(first).copy_from_nonoverlapping(inverses.as_ptr(), rows);
            for start in (0..depth).step_by(2 * S::LANES) {
                // An odd vector at the end is paired with itself.
                let second = (start + S::LANES).min(depth - S::LANES);
                for (row, &factor) in factors[..rows].iter().enumerate() {
                    let low = simd.load(from.at(row, start));
                    let high = simd.load(from.at(row, second));
                    let rounded = round_both::<S>(low, high, simd.splat(factor));
                    simd.store(to.at(first + row, start / 2), rounded);
                }
            }
        }
    }
}

/// A vector whose lane i is the squared length of row i, or zero from `count` on.
///
/// # Safety
/// The rows can be read, up to the end of their last vector.
#[inline(always)]
unsafe fn squared_lengths<S: Vectors>(simd: S, from: Rows, [count, depth]: [usize; 2]) -> S::f32s {
    let zero = simd.splat(0.0);
    let mut squares = [zero; LINE];
    macro_rules! add_squares {
        ($start:expr, |$x:ident| $value:expr) => {
            let mut place = from.at(0, $start).cast_const();
            for row in 0..S::LANES {
                if row >= count {
                    break;
                }
                // SAFETY: passed on to the caller.
                let $x = unsafe { simd.load(place) };
                let value = $value;
                squares[row] = value.mul_add(value, squares[row]);
                place = opaque(place.wrapping_add(from.stride));
            }
        };
    }
    for vector in 0..depth / S::LANES {
        add_squares!(vector * S::LANES, |x| x);
    }
    let rest = depth % S::LANES;
    if rest > 0 {
        let is_real = S::f32s::from_fn(simd, |lane| lane as f32).simd_lt(simd.splat(rest as f32));
        add_squares!(depth - rest, |x| is_real.select(x, zero));
    }
    sum_each::<S>(squares)
}

/// The greatest Euclidean length of `count` rows of `depth` floats. It is above zero, and NaN if
/// any value is not finite.
///
/// # Safety
/// The rows can be read, up to the end of their last vector.
#[inline(always)]
pub(super) unsafe fn longest_row<S: Vectors>(
    simd: S,
    from: Rows,
    [count, depth]: [usize; 2],
) -> f32 {
    let mut largest = simd.splat(0.0);
    let mut total = simd.splat(0.0);
    for first in (0..count).step_by(S::LANES) {
        // SAFETY: passed on to the caller.
        let sums = unsafe { squared_lengths(simd, from.skip(first, 0), [count - first, depth]) };
        largest = largest.max(sums);
        total += sums;
    }
    // A maximum may drop a NaN, but a sum keeps it.
    (largest.reduce_max() + 0.0 * total.reduce_sum() + LEAST_SQUARE).sqrt()
}

/// Rounds `count` rows of `depth` floats, times `factor`, to i16 with no gaps between the rows.
///
/// # Safety
/// The rows can be read, up to the end of their last vector. `to` has room for them and for one
/// vector more.
#[inline(always)]
pub(super) unsafe fn quantize_densely<S: Vectors>(
    simd: S,
    from: Rows,
    [count, depth]: [usize; 2],
    factor: f32,
    to: *mut i16,
) {
    let factor = simd.splat(factor);
    for row in 0..count {
        for vector in 0..depth.div_ceil(S::LANES) {
            let start = vector * S::LANES;
            // SAFETY: passed on to the caller. The next row overwrites the lanes past this one.
            unsafe {
                let x = simd.load(from.at(row, start));
                let rounded = round_both::<S>(x, x, factor);
                let place = to.add(row * depth + start);
                place.copy_from_nonoverlapping((&raw const rounded).cast(), S::LANES);
            }
        }
    }
}

/// A vector whose lane i is the sum of the lanes of vector i.
#[inline(always)]
fn sum_each<S: Vectors>(mut vectors: [S::f32s; LINE]) -> S::f32s {
    for level in 1..S::LANES.ilog2() + 1 {
        for index in 0..LINE / 2 {
            if index < S::LANES >> level {
                let (even, odd) = vectors[2 * index].deinterleave(vectors[2 * index + 1]);
                vectors[index] = even + odd;
            }
        }
    }
    vectors[0]
}

#[inline(always)]
fn round_both<S: Vectors>(low: S::f32s, high: S::f32s, factor: S::f32s) -> S::f32s {
    S::low_halves(low.mul_add(factor, ROUNDER), high.mul_add(factor, ROUNDER))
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
        let mut square = simd.splat(LEAST_SQUARE);
        let mut largest = simd.splat(0.0);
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

/// Rounds `from`, an even number of rows of `width` weights, into rows of pairs of bf16.
pub(super) fn round_columns_to_bf16(from: &[f32], width: usize, to: &mut [f32]) {
    // The upper half of an f32, rounded to the nearest, and to the even one in a tie.
    let bits = |weight: f32| {
        let whole = weight.to_bits();
        whole.saturating_add(0x7fff + (whole >> 16 & 1)) >> 16
    };
    for (two, row) in from.chunks_exact(2 * width).zip(to.chunks_exact_mut(width)) {
        for (pair, (&even, &odd)) in row.iter_mut().zip(two.iter().zip(&two[width..])) {
            *pair = f32::from_bits(bits(even) | bits(odd) << 16);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_product_fits_32_bits_even_if_every_value_rounds_up() {
        let rounding = 0.5 * (DEEPEST_INTEGER_PRODUCT as f64).sqrt();
        let largest = (f64::from(ROW_LENGTH) + rounding) * (f64::from(COLUMN_LENGTH) + rounding);
        assert!(largest * 1.002 < f64::from(i32::MAX));
    }

    #[test]
    fn bf16_rounds_to_the_nearest_and_ties_to_even() {
        let weights = [0x3f80_8000, 0x3f81_8000, 0xbf80_8001, 0x3f80_7fff].map(f32::from_bits);
        let mut pairs = [0.0; 2];
        round_columns_to_bf16(&weights, 2, &mut pairs);
        assert_eq!(pairs.map(f32::to_bits), [0xbf81_3f80, 0x3f80_3f82]);
    }
}
