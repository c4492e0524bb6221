//! JPEG files that are untidy but whole, and ones that are damaged.

use gridsight_geometry::{ImageSize, ResizeMode};
use gridsight_image::{Fault, Input, Picture};
use image::ImageFormat;

use crate::{encoded, fault, mean_difference, textured};

/// The fault of `jpeg` at every scale that it can be decoded at.
fn faults(jpeg: &[u8]) -> [Fault; 4] {
    [96, 32, 16, 8].map(|side| {
        let input = ImageSize::square(side);
        fault(Input::from(jpeg).fit(input, ResizeMode::Stretch, &mut vec![0; input.pixels() * 3]))
    })
}

#[test]
fn stray_bytes_and_a_missing_end_marker_change_nothing() {
    let jpeg = encoded(textured(), ImageFormat::Jpeg);
    let clean = Picture::decode(&jpeg).unwrap();
    let end = jpeg.len() - 2;
    let second_view = Picture::filled(clean.size(), [0; 3]).to_jpeg().unwrap();
    for untidy in [
        [&jpeg[..20], b"\0\0\0\0\0", &jpeg[20..]].concat(),
        [&jpeg[..end], b"\0\0\0", &jpeg[end..]].concat(),
        [&jpeg[..], b"a motion photo's video"].concat(),
        [&jpeg[..], &[0; 99]].concat(),
        [&jpeg[..], &second_view].concat(),
        jpeg[..end].to_vec(),
        jpeg[..end + 1].to_vec(),
    ] {
        assert_eq!(Picture::decode(&untidy).unwrap(), clean);
    }
}

#[test]
fn missing_pixel_data_is_damage_though_the_end_marker_is_there() {
    let jpeg = encoded(textured(), ImageFormat::Jpeg);
    let third = jpeg.len() / 3;
    let end_missing = [&jpeg[..2 * third], b"\xff\xd9"].concat();
    let middle_missing = [&jpeg[..third], &jpeg[2 * third..]].concat();
    for damaged in [end_missing, middle_missing] {
        for fault in faults(&damaged) {
            assert!(matches!(fault, Fault::Damaged(_)), "{fault}");
        }
    }
}

#[test]
fn a_progressive_file_needs_all_of_its_last_scan_but_no_end_marker() {
    // Made by Pillow from `textured()`, since the `image` crate writes only baseline files.
    let jpeg = include_bytes!("progressive.jpg");
    let end = jpeg.len() - 2;
    let whole = Picture::decode(jpeg).unwrap();
    assert!(mean_difference(whole.bytes(), &textured()) < 25.0);
    assert_eq!(Picture::decode(&jpeg[..end]).unwrap(), whole);
    for length in [end - 9, end * 3 / 4, end / 2] {
        assert_eq!(faults(&jpeg[..length]), [const { Fault::CutOff }; 4]);
        let marked = [&jpeg[..length], &jpeg[end..]].concat();
        assert!(faults(&marked).iter().all(|fault| matches!(fault, Fault::Damaged(_))), "{length}");
    }
}

#[test]
fn a_download_that_stopped_is_cut_off_even_if_zeros_fill_its_place() {
    let jpeg = encoded(textured(), ImageFormat::Jpeg);
    let preallocated = [&jpeg[..jpeg.len() / 2], &vec![0; jpeg.len() * 4]].concat();
    for part in [&jpeg[..jpeg.len() - 9], &preallocated] {
        assert_eq!(faults(part), [const { Fault::CutOff }; 4]);
    }
}
