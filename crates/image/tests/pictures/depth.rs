//! Grey, deep and transparent pictures.

use gridsight_image::{Input, Picture};
use image::ImageFormat::{Jpeg, Png, Pnm, Tiff, WebP};
use image::{DynamicImage, ImageBuffer, ImageFormat, Luma, LumaA, Pixel, Rgb, Rgba};

use crate::encoded;

fn row<P: Pixel>(samples: &[P::Subpixel]) -> ImageBuffer<P, Vec<P::Subpixel>> {
    let width = samples.len() as u32 / u32::from(P::CHANNEL_COUNT);
    ImageBuffer::from_raw(width, 1, samples.to_vec()).unwrap()
}

/// Checks the pixels that `image` gives from memory, and from a file in each of `formats`.
#[track_caller]
fn assert_shows(image: impl Into<DynamicImage>, formats: &[ImageFormat], expected: &[[u8; 3]]) {
    let image = image.into();
    let from_memory = Input::from(&image).with_frame(|frame| Picture::from(frame)).unwrap();
    assert_eq!(from_memory.bytes(), expected.as_flattened());
    for &format in formats {
        let picture = Picture::decode(&encoded(image.clone(), format)).unwrap();
        assert_eq!(picture.bytes(), expected.as_flattened(), "{format:?}");
    }
}

#[test]
fn grey_bytes_are_kept_as_they_are() {
    assert_shows(row::<Luma<u8>>(&[90, 90]), &[Png, Jpeg, Tiff, Pnm], &[[90; 3]; 2]);
    assert_shows(row::<Luma<u8>>(&[90, 92]), &[Png, Tiff], &[[90; 3], [92; 3]]);
}

#[test]
fn a_deep_picture_that_covers_a_sliver_of_its_range_is_stretched() {
    let greys = [[0; 3], [64; 3], [128; 3], [255; 3]];
    assert_shows(row::<Luma<u16>>(&[7200, 7328, 7456, 7710]), &[Png, Tiff], &greys);
    assert_shows(row::<Luma<u16>>(&[0, 1024, 2048, 4095]), &[Png, Tiff], &greys);
    // The channels share one range, which keeps the hues.
    let twelve_bits = row::<Rgb<u16>>(&[0, 1024, 2048, 4095, 2048, 1024]);
    assert_shows(twelve_bits, &[Png, Tiff], &[[0, 64, 128], [255, 128, 64]]);
    let with_alpha = row::<LumaA<u16>>(&[7200, 65535, 7456, 65535, 7710, 65535, 7200, 0]);
    assert_shows(with_alpha, &[Png], &[[0; 3], [128; 3], [255; 3], [255; 3]]);
    let unbounded = row::<Rgb<f32>>(&[-10.0, 10.0, 30.0, f32::NAN, f32::INFINITY, 0.0]);
    assert_shows(unbounded, &[Tiff], &[[0, 128, 255], [0, 255, 64]]);
}

#[test]
fn a_deep_photograph_or_a_flat_picture_is_shown_as_a_viewer_shows_it() {
    assert_shows(row::<Rgb<u16>>(&[0x21ff, 0x8000, 0xe0ff]), &[Png, Tiff], &[[0x21, 0x80, 0xe0]]);
    assert_shows(row::<Rgb<f32>>(&[0.125, 0.5, 0.75]), &[Tiff], &[[32, 128, 192]]);
    assert_shows(row::<Luma<u16>>(&[0x8000; 2]), &[Png, Tiff], &[[128; 3]; 2]);
}

#[test]
fn what_is_transparent_is_shown_over_white() {
    let ink = row::<Rgba<u8>>(&[0, 0, 0, 0, 0, 0, 0, 255, 255, 0, 55, 51]);
    let shown = [[255; 3], [0; 3], [255, 204, 215]];
    assert_shows(ink.clone(), &[Png, WebP, Tiff, ImageFormat::Bmp], &shown);
    assert_shows(DynamicImage::from(ink.clone()).to_rgba16(), &[Png, Tiff], &shown);
    assert_shows(row::<LumaA<u8>>(&[0, 0, 0, 204]), &[Png], &[[255; 3], [51; 3]]);

    let array = ndarray::Array3::from_shape_vec((1, 3, 4), ink.into_raw()).unwrap();
    let from_array = Input::from(&array).with_frame(|frame| Picture::from(frame)).unwrap();
    assert_eq!(from_array.bytes(), shown.as_flattened());
}

#[test]
fn dead_and_stuck_pixels_do_not_flatten_a_deep_picture() {
    let mut frame = image::ImageBuffer::from_fn(256, 32, |x, _| image::Luma([7200 + 2 * x as u16]));
    frame[(0, 0)].0 = [0];
    frame[(1, 0)].0 = [u16::MAX];
    let picture = Picture::from(image::DynamicImage::ImageLuma16(frame));
    let grey = |x, y| picture.view()[[y, x, 0]];
    assert_eq!([grey(0, 0), grey(1, 0)], [0, 255]);
    // The rest take two thirds of the levels.
    assert_eq!([grey(0, 1), grey(255, 1)], [42, 213]);
}
