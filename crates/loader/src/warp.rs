//! Scaling, flipping and recolouring a picture into a sample, in one pass.
//!
//! Tiles are never rotated, so bilinear sampling splits into a blend of two rows and a blend of
//! two columns. Each step is a plain integer loop over one row, which the compiler vectorises for
//! the instruction set that is chosen at run time.

use fearless_simd::{Level, Simd, dispatch};
use gridsight_geometry::ImageSize;
use gridsight_image::{MOST_BILINEAR_SHRINK, Picture};

use crate::color::Recolor;
use crate::tile::{Span, Tile};

/// The bytes from a pixel on, which hold its right neighbour too.
type Pair = [u8; 8];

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

/// [`Picture::resized`] to within rounding, but quicker where that is plain bilinear sampling.
/// Neither `picture` nor `size` may be empty.
pub(crate) fn resized(picture: &Picture, size: ImageSize) -> Picture {
    let most = |side: u32| side.saturating_mul(MOST_BILINEAR_SHRINK);
    if picture.size().width > most(size.width) || picture.size().height > most(size.height) {
        return picture.resized(size);
    }
    let [x, y] =
        [size.width, size.height].map(|side| Span::new(0.0, side as f32, false, [0, side]));
    let mut resized = Picture::filled(size, [0; 3]);
    paint(picture, &Tile { x, y }, Recolor::NONE, resized.bytes_mut(), size.width as usize);
    resized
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
    let size = picture.size();
    let cols = tile.x.pixels();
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
    let mut line = vec![0_u8; needed.len() + size_of::<Pair>()];
    let mut pairs = vec![Pair::default(); cols.len()];
    let mut pixels = vec![0_u32; cols.len()];
    for row in tile.y.pixels() {
        let (upper, weight) = tap(&tile.y, row, size.height);
        blend_rows(source_row(upper), source_row(upper + 1), weight as u16, &mut line);
        gather(&line, &offsets, &mut pairs);
        blend_pairs(&pairs, &weights, &mut pixels);
        if recolor != Recolor::NONE {
            for pixel in &mut pixels {
                *pixel = recolor.apply(*pixel);
            }
        }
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
fn gather(line: &[u8], offsets: &[u32], pairs: &mut [Pair]) {
    for (pair, &offset) in pairs.iter_mut().zip(offsets) {
        pair.copy_from_slice(&line[offset as usize..offset as usize + size_of::<Pair>()]);
    }
}

#[inline(always)]
fn blend_pairs(pairs: &[Pair], weights: &[u32], pixels: &mut [u32]) {
    // Words of 32 bits go twice as many to a vector as whole pairs would.
    let words = pairs.as_flattened().as_chunks::<4>().0.as_chunks::<2>().0;
    for ((pixel, words), &weight) in pixels.iter_mut().zip(words).zip(weights) {
        let left = u32::from_le_bytes(words[0]);
        let right = left >> 24 | u32::from_le_bytes(words[1]) << 8;
        let blend = |mask: u32| (left & mask) * (256 - weight) + (right & mask) * weight;
        // Red and blue are far enough apart to share one multiplication.
        let red_blue = blend(0xFF_00FF) + 0x80_0080;
        let green = blend(0xFF00) + 0x8000;
        *pixel = (red_blue & 0xFF00_FF00 | green & 0xFF_0000) >> 8;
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

    fn noise(width: u32, height: u32) -> Picture {
        let bytes = (0..width * height * 3).map(|at| (at.wrapping_mul(2_654_435_761) >> 24) as u8);
        Picture::from_raw(ImageSize::new(width, height), bytes.collect()).unwrap()
    }

    #[test]
    fn resizing_equals_that_of_detection() {
        let size = ImageSize::new(40, 30);
        for (width, height) in [(41, 30), (61, 47), (80, 60), (81, 60), (50, 200)] {
            let picture = noise(width, height);
            let (ours, theirs) = (resized(&picture, size), picture.resized(size));
            assert!(ours.bytes().iter().zip(theirs.bytes()).all(|(a, b)| a.abs_diff(*b) <= 2));
        }
    }

    fn span() -> impl Strategy<Value = Span> {
        (-30.0_f32..40.0, 0.2_f32..90.0, any::<bool>(), 0..=SIDE / 2, SIDE / 2..=SIDE)
            .prop_map(|(start, length, flip, from, to)| Span::new(start, length, flip, [from, to]))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn equals_plain_bilinear_sampling(width in 1_u32..50, height in 1_u32..50, x in span(), y in span()) {
            let picture = noise(width, height);
            let mut canvas = vec![7; (SIDE * SIDE * 3) as usize];
            paint(&picture, &Tile { x, y }, Recolor::NONE, &mut canvas, SIDE as usize);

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
