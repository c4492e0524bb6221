//! The one-dimensional transforms of F(2, 3), F(3, 3) and F(4, 3).
//!
//! A tile of `SIDE` inputs gives `SIDE − 2` outputs. Each transform evaluates or interpolates
//! polynomials at `SIDE` points, of which the first is zero and the last is infinity.

use fearless_simd::prelude::*;

use crate::kernels::simd::Vectors;

/// The longest side of a tile.
pub(super) const LONGEST: usize = 6;

// F(4, 3) uses ±A and ±B, which amplify rounding errors less than the usual ±1 and ±2.
const A: f32 = 0.625;
const B: f32 = 1.5;

/// For each point, the factors of a filter's three taps.
pub(super) fn filter_transform(side: usize) -> Vec<[f32; 3]> {
    let points: &[f32] = match side {
        4 => &[0.0, 1.0, -1.0],
        5 => &[0.0, 1.0, -1.0, 2.0],
        _ => &[0.0, A, -A, B, -B],
    };
    let row = |&point: &f32| {
        let others = points.iter().filter(|&&other| other != point);
        let divisor: f32 = others.map(|other| point - other).product();
        [1.0, point, point * point].map(|power| power / divisor)
    };
    points.iter().map(row).chain([[0.0, 0.0, 1.0]]).collect()
}

/// Transforms the first `SIDE` inputs. The rest of the result means nothing.
#[inline(always)]
pub(super) fn input_transform<S: Vectors, const SIDE: usize>(
    d: [S::f32s; LONGEST],
) -> [S::f32s; LONGEST] {
    match SIDE {
        4 => [d[2] - d[0], d[1] + d[2], d[2] - d[1], d[3] - d[1], d[0], d[0]],
        5 => {
            let (odd, upper) = (d[3] - d[1], d[3] - d[2]);
            [
                (d[0] - d[2]).mul_add(2.0, odd),
                d[1].mul_add(-2.0, upper),
                (d[1] - d[2]).mul_add(2.0, upper),
                odd,
                odd.mul_add(-2.0, d[4] - d[2]),
                d[0],
            ]
        }
        _ => {
            let (product, sum) = (A * A * B * B, A * A + B * B);
            let (even_a, odd_a) = (d[2].mul_add(-B * B, d[4]), d[1].mul_add(-B * B, d[3]));
            let (even_b, odd_b) = (d[2].mul_add(-A * A, d[4]), d[1].mul_add(-A * A, d[3]));
            [
                d[0].mul_add(product, d[2].mul_add(-sum, d[4])),
                odd_a.mul_add(A, even_a),
                odd_a.mul_add(-A, even_a),
                odd_b.mul_add(B, even_b),
                odd_b.mul_add(-B, even_b),
                d[1].mul_add(product, d[3].mul_add(-sum, d[5])),
            ]
        }
    }
}

/// Turns the first `SIDE` products into `SIDE − 2` outputs. The rest of the result means nothing.
#[inline(always)]
pub(super) fn output_transform<S: Vectors, const SIDE: usize>(
    m: [S::f32s; LONGEST],
) -> [S::f32s; 4] {
    let (even, odd) = (m[1] + m[2], m[1] - m[2]);
    match SIDE {
        4 => [m[0] + even, odd + m[3], even, even],
        5 => [m[0] + even + m[3], m[3].mul_add(2.0, odd), m[3].mul_add(4.0, even + m[4]), even],
        _ => {
            let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
            [
                m[0] + even + even_b,
                odd_b.mul_add(B, odd * A),
                even_b.mul_add(B * B, even * (A * A)),
                odd_b.mul_add(B * B * B, odd.mul_add(A * A * A, m[5])),
            ]
        }
    }
}
