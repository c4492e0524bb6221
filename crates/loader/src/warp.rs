//! Scaling, flipping and recolouring a picture into a sample, in one pass.
//!
//! Tiles are never rotated, so bilinear sampling splits into a blend of two rows and a blend of
//! two columns. Each step is a plain integer loop over one row, which the compiler vectorises for
//! the instruction set that is chosen at run time.

use fearless_simd::{Level, Simd, dispatch};
use gridsight_image::Picture;

use crate::color::Recolor;
use crate::tile::{Span, Tile};

/// Draws `picture`, which must not be empty, as `tile` on `canvas`: RGB rows of `width` pixels.
pub(crate) fn paint(
    picture: &Picture,
    tile: &Tile,
    recolor: Recolor,
    canvas: &mut [u8],
    width: usize,
) {
    dispatch!(Level::new(), simd => paint_rows(simd, picture, tile, recolor, canvas, width));
}

#[inline(always)]
fn paint_rows<S: Simd>(
    _: S,
    picture: &Picture,
    tile: &Tile,
    recolor: Recolor,
    canvas: &mut [u8],
    width: usize,
) {
    let (size, cols) = (picture.size(), tile.x.pixels());
    let (mut offsets, weights): (Vec<u32>, Vec<u32>) =
        cols.clone().map(|col| tap(&tile.x, col, size.width)).unzip();
    let (Some(&first), Some(&last)) = (offsets.iter().min(), offsets.iter().max()) else {
        return;
    };
    offsets.iter_mut().for_each(|offset| *offset = (*offset - first) * 3);
    let needed = first as usize * 3..(last + 2).min(size.width) as usize * 3;
    let source_row = |row: u32| {
        let start = row.min(size.height - 1) as usize * size.width as usize * 3;
        &picture.bytes()[start..][needed.clone()]
    };

    // The slack lets every pixel and its right neighbour be read as one word.
    let mut line = vec![0_u8; needed.len() + size_of::<u64>()];
    let mut pairs = vec![0_u64; cols.len()];
    let mut pixels = vec![0_u32; cols.len()];
    for row in tile.y.pixels() {
        let (upper, weight) = tap(&tile.y, row, size.height);
        blend_rows(source_row(upper), source_row(upper + 1), weight as u16, &mut line);
        gather(&line, &offsets, &mut pairs);
        blend_pairs(&pairs, &weights, recolor, &mut pixels);
        pack(&pixels, &mut canvas[(row * width + cols.start) * 3..][..cols.len() * 3]);
    }
}

/// Which of a picture's `count` pixels lies just before what `pixel` shows, and the weight of the
/// next one, in 256ths.
#[inline(always)]
fn tap(span: &Span, pixel: usize, count: u32) -> (u32, u32) {
    let at = (span.fraction(pixel) * count as f32 - 0.5).clamp(0.0, (count - 1) as f32);
    let fixed = (at * 256.0 + 0.5) as u32;
    (fixed >> 8, fixed & 255)
}

#[inline(always)]
fn blend_rows(upper: &[u8], lower: &[u8], weight: u16, line: &mut [u8]) {
    for ((byte, &upper), &lower) in line.iter_mut().zip(upper).zip(lower) {
        *byte = ((u16::from(upper) * (256 - weight) + u16::from(lower) * weight + 128) >> 8) as u8;
    }
}

#[inline(always)]
fn gather(line: &[u8], offsets: &[u32], pairs: &mut [u64]) {
    for (pair, &offset) in pairs.iter_mut().zip(offsets) {
        let mut bytes = [0; 8];
        bytes.copy_from_slice(&line[offset as usize..offset as usize + 8]);
        *pair = u64::from_le_bytes(bytes);
    }
}

#[inline(always)]
fn blend_pairs(pairs: &[u64], weights: &[u32], recolor: Recolor, pixels: &mut [u32]) {
    for ((pixel, &pair), &weight) in pixels.iter_mut().zip(pairs).zip(weights) {
        let (left, right) = (pair as u32, (pair >> 24) as u32);
        let blend = |mask: u32| (left & mask) * (256 - weight) + (right & mask) * weight;
        // Red and blue are far enough apart to share one multiplication.
        let (red_blue, green) = (blend(0xFF_00FF) + 0x80_0080, blend(0xFF00) + 0x8000);
        *pixel = recolor.apply([
            (red_blue >> 8 & 255) as i32,
            (green >> 16 & 255) as i32,
            (red_blue >> 24) as i32,
        ]);
    }
}

#[inline(always)]
fn pack(pixels: &[u32], row: &mut [u8]) {
    for (bytes, pixel) in row.as_chunks_mut::<3>().0.iter_mut().zip(pixels) {
        (bytes[0], bytes[1], bytes[2]) = (*pixel as u8, (pixel >> 8) as u8, (pixel >> 16) as u8);
    }
}

#[cfg(test)]
mod tests {
    use gridsight_geometry::ImageSize;
    use proptest::prelude::*;

    use super::*;

    const SIDE: u32 = 40;

    /// Plain bilinear sampling at a point given in the picture's pixels.
    fn sample(picture: &Picture, x: f32, y: f32, channel: usize) -> f32 {
        let (view, size) = (picture.view(), picture.size());
        let at = |x: f32, y: f32| {
            let (col, row) = ((x as u32).min(size.width - 1), (y as u32).min(size.height - 1));
            f32::from(view[[row as usize, col as usize, channel]])
        };
        let (x, y) = ((x - 0.5).max(0.0), (y - 0.5).max(0.0));
        let along = |y: f32| at(x, y) * (1.0 - x.fract()) + at(x + 1.0, y) * x.fract();
        along(y) * (1.0 - y.fract()) + along(y + 1.0) * y.fract()
    }

    fn span() -> impl Strategy<Value = Span> {
        (-30.0_f32..40.0, 0.2_f32..90.0, any::<bool>(), 0..=SIDE / 2, SIDE / 2..=SIDE)
            .prop_map(|(start, length, flip, from, to)| Span::new(start, length, flip, [from, to]))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn equals_plain_bilinear_sampling(width in 1_u32..50, height in 1_u32..50, x in span(), y in span()) {
            let noise = (0..width * height * 3).map(|at| (at.wrapping_mul(2_654_435_761) >> 24) as u8);
            let picture = Picture::from_raw(ImageSize::new(width, height), noise.collect()).unwrap();
            let mut canvas = vec![7; (SIDE * SIDE * 3) as usize];
            paint(&picture, &Tile { x, y }, Recolor::new(0.0, 1.0, 1.0), &mut canvas, SIDE as usize);

            for (at, &byte) in canvas.iter().enumerate() {
                let (row, col) = (at / 3 / SIDE as usize, at / 3 % SIDE as usize);
                if x.pixels().contains(&col) && y.pixels().contains(&row) {
                    let (x, y) = (x.fraction(col) * width as f32, y.fraction(row) * height as f32);
                    prop_assert!((f32::from(byte) - sample(&picture, x, y, at % 3)).abs() <= 2.0);
                } else {
                    prop_assert_eq!(byte, 7);
                }
            }
        }
    }
}
