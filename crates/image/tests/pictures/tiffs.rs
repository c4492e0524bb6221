//! The kinds of TIFF that aerial, thermal and scanned pictures come in.

use std::io::Cursor;

use gridsight_geometry::ImageSize;
use gridsight_image::{Picture, probe};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::{fault, marked, mean_difference};

const BLACK_IS_ZERO: u16 = 1;
const RGB: u16 = 2;
const PALETTE: u16 = 3;
const CMYK: u16 = 5;
const YCBCR: u16 = 6;

/// A TIFF with one strip for each of `strips`. Unless `tags` say otherwise, it is one row of two
/// pixels, with 8 bits a sample.
fn tiff(interpretation: u16, samples: u16, tags: &[(Tag, u16)], strips: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = TiffEncoder::new(Cursor::new(&mut bytes)).unwrap();
    let mut directory = encoder.image_directory().unwrap();
    let write = |strip: &&[u8]| directory.write_data(*strip).unwrap() as u32;
    let offsets: Vec<_> = strips.iter().map(write).collect();
    let lengths: Vec<_> = strips.iter().map(|strip| strip.len() as u32).collect();
    directory.write_tag(Tag::StripOffsets, &offsets[..]).unwrap();
    directory.write_tag(Tag::StripByteCounts, &lengths[..]).unwrap();
    let defaults = [
        (Tag::ImageWidth, 2),
        (Tag::ImageLength, 1),
        (Tag::BitsPerSample, 8),
        (Tag::PhotometricInterpretation, interpretation),
        (Tag::SamplesPerPixel, samples),
    ];
    for &(tag, value) in defaults.iter().chain(tags) {
        directory.write_tag(tag, value).unwrap();
    }
    directory.finish().unwrap();
    bytes
}

fn shown(tiff: &[u8]) -> Vec<u8> {
    Picture::decode(tiff).unwrap().into_bytes()
}

#[test]
fn a_bigtiff_is_measured_and_read() {
    let picture = marked(8, 4);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut encoder = TiffEncoder::new_big(file.as_file()).unwrap();
    encoder.write_image::<colortype::RGB8>(8, 4, picture.bytes()).unwrap();
    assert_eq!(probe(file.path()).unwrap(), ImageSize::new(8, 4));
    assert_eq!(Picture::open(file.path()).unwrap(), picture);
}

#[test]
fn a_jpeg_inside_a_tiff_has_the_colours_of_that_jpeg() {
    let jpeg = Picture::filled(ImageSize::new(16, 8), [200, 90, 30]).to_jpeg().unwrap();
    let tags = [(Tag::ImageWidth, 16), (Tag::ImageLength, 8), (Tag::Compression, 7)];
    let pixels = shown(&tiff(YCBCR, 3, &tags, &[&jpeg]));
    assert!(mean_difference(&pixels, Picture::decode(&jpeg).unwrap().bytes()) < 1.0);
}

#[test]
fn float_and_signed_grey_use_their_real_range() {
    let mut floats = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut floats).unwrap();
    encoder.write_image::<colortype::Gray32Float>(3, 1, &[20.0, 25.0, 40.0]).unwrap();
    let mut signed = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut signed).unwrap();
    encoder.write_image::<colortype::GrayI16>(3, 1, &[-1000, -500, 1000]).unwrap();
    for file in [floats, signed] {
        assert_eq!(shown(file.get_ref()), [0, 0, 0, 64, 64, 64, 255, 255, 255]);
    }
}

#[test]
fn planes_packed_bits_ink_and_alpha_become_rgb() {
    let planar = tiff(RGB, 3, &[(Tag::PlanarConfiguration, 2)], &[&[1, 4], &[2, 5], &[3, 6]]);
    assert_eq!(shown(&planar), [1, 2, 3, 4, 5, 6]);
    let packed = |bits, byte| tiff(BLACK_IS_ZERO, 1, &[(Tag::BitsPerSample, bits)], &[&[byte]]);
    assert_eq!(shown(&packed(1, 0b0100_0000)), [0, 0, 0, 255, 255, 255]);
    assert_eq!(shown(&packed(4, 0x3c)), [0x33, 0x33, 0x33, 0xcc, 0xcc, 0xcc]);
    let ink = tiff(CMYK, 4, &[], &[&[255, 0, 0, 0, 0, 0, 0, 255]]);
    assert_eq!(shown(&ink), [0, 255, 255, 0, 0, 0]);
    let alpha = tiff(BLACK_IS_ZERO, 2, &[(Tag::ExtraSamples, 2)], &[&[9, 255, 9, 0]]);
    assert_eq!(shown(&alpha), [9, 9, 9, 255, 255, 255]);
}

#[test]
fn a_kind_that_cannot_be_read_is_named() {
    for (file, name) in [
        (tiff(PALETTE, 1, &[], &[&[0; 2]]), "a TIFF with a palette"),
        (tiff(BLACK_IS_ZERO, 5, &[], &[&[0; 10]]), "a TIFF with 5 bands"),
        (tiff(BLACK_IS_ZERO, 1, &[(Tag::BitsPerSample, 12)], &[&[0; 3]]), "12 bits a sample"),
        (tiff(BLACK_IS_ZERO, 1, &[(Tag::Compression, 50_000)], &[&[0; 2]]), "ZSTD"),
    ] {
        let message = fault(Picture::decode(&file)).to_string();
        assert!(message.contains(name), "{message}");
    }
}
