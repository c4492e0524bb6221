//! Picture files as people have them.

mod depth;
mod jpeg;
mod tiffs;

use std::io::Cursor;
use std::path::Path;

use gridsight_geometry::{ImageSize, Rect, ResizeMode};
use gridsight_image::{Error, Fault, Input, Picture, draw, fit, is_picture_name, probe};
use gridsight_testing::{output_of, peer};
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};

/// Grey with a white patch that no rotation or flip maps onto itself.
fn marked(width: u32, height: u32) -> Picture {
    let mut picture = Picture::filled(ImageSize::new(width, height), [60; 3]);
    let (width, height) = (width as f32, height as f32);
    draw::fill(&mut picture, Rect::new(0.0, 0.0, width * 0.75, height * 0.25), [250; 3], 1.0);
    picture
}

fn textured() -> RgbImage {
    RgbImage::from_fn(96, 64, |x, y| Rgb([(x * y) as u8, (x * 7) as u8, (y * 13) as u8]))
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn with_orientation(jpeg: &[u8], orientation: u8) -> Vec<u8> {
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
    [&jpeg[..2], exif, &[orientation, 0, 0, 0, 0, 0, 0], &jpeg[2..]].concat()
}

fn mean_difference(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

fn fault(result: Result<impl std::fmt::Debug, Error>) -> Fault {
    match result {
        Err(Error::BadBytes { fault } | Error::BadFile { fault, .. }) => fault,
        other => panic!("expected a decoding error, got {other:?}"),
    }
}

#[test]
fn every_orientation_comes_upright_and_an_invalid_one_means_none() {
    let folder = tempfile::tempdir().unwrap();
    let (path, jpeg) = (folder.path().join("photo.jpg"), marked(64, 32).to_jpeg().unwrap());
    // Where the stored top left corner goes, as (right, bottom), by EXIF's table.
    let corners = [(0, 0), (0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (1, 0), (1, 1), (0, 1), (0, 0)];
    for (orientation, (right, bottom)) in (0..).zip(corners) {
        std::fs::write(&path, with_orientation(&jpeg, orientation)).unwrap();
        let (width, height) = if (5..=8).contains(&orientation) { (32, 64) } else { (64, 32) };
        let picture = Picture::open(&path).unwrap();
        assert_eq!(picture.size(), ImageSize::new(width, height));
        assert_eq!(probe(&path).unwrap(), picture.size());
        let corner = [(bottom * (height - 1)) as usize, (right * (width - 1)) as usize, 0];
        assert!(picture.view()[corner] > 200, "orientation {orientation}");

        let header = gridsight_image::read_header(&path).unwrap();
        assert_eq!(header.stored_size(), ImageSize::new(64, 32));
        let mut patch = Picture::filled(picture.size(), [60; 3]);
        let turned = header.to_upright([0.0, 0.0, 48.0, 8.0].into());
        draw::fill(&mut patch, turned.into(), [250; 3], 1.0);
        assert!(mean_difference(patch.bytes(), picture.bytes()) < 1.0, "orientation {orientation}");
    }
}

#[test]
fn a_reduced_decode_puts_edges_where_a_full_one_does() {
    // An eighth of 265 by 201 is rounded up by seven eighths of a pixel on both axes.
    let (jpeg, input) = (marked(265, 201).to_jpeg().unwrap(), ImageSize::square(24));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("photo.jpg");
    for orientation in 1..=8 {
        std::fs::write(&path, with_orientation(&jpeg, orientation)).unwrap();
        let full = Picture::open(&path).unwrap();
        let (mut quick, mut slow) = (vec![0; 24 * 24 * 3], vec![0; 24 * 24 * 3]);
        let placement = Input::from(&path).fit(input, ResizeMode::Stretch, &mut quick).unwrap();
        assert_eq!(placement, fit(&full, input, ResizeMode::Stretch, &mut slow));
        // Brightness measures the patch's area, which an ignored surplus changes by 6% or more.
        let area = |pixels: &[u8]| pixels.iter().map(|&byte| f64::from(byte) - 60.0).sum::<f64>();
        assert!((area(&quick) / area(&slow) - 1.0).abs() < 0.02, "orientation {orientation}");
        let (reduced, size) = Picture::open_reduced(&path, input).unwrap();
        assert_eq!((reduced.bytes(), size), (&quick[..], full.size()));
    }
}

#[test]
fn formats_are_told_by_content() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("misnamed.png");
    use ImageFormat::{Bmp, Png, Pnm, Tiff, WebP};
    for format in [Png, WebP, Bmp, Tiff, Pnm] {
        std::fs::write(&path, encoded(textured(), format)).unwrap();
        assert_eq!(Picture::open(&path).unwrap(), textured().into(), "{format:?}");
        assert_eq!(probe(&path).unwrap(), ImageSize::new(96, 64));
    }
    std::fs::write(&path, marked(64, 32).to_jpeg().unwrap()).unwrap();
    assert!(mean_difference(Picture::open(&path).unwrap().bytes(), marked(64, 32).bytes()) < 1.0);

    std::fs::write(&path, "<html>Not found</html>").unwrap();
    assert_eq!(fault(probe(&path)), Fault::UnknownFormat);
    assert!(Picture::open(&path).unwrap_err().to_string().contains("misnamed.png"));
    assert!(
        ["a.jpg.jpg", "IMG.JPG", "x.jpeg", "y.tif", "3d.MPO", "z.ppm", "web.jfif"]
            .iter()
            .all(|name| is_picture_name(Path::new(name)))
    );
    assert!(!is_picture_name(Path::new("a.jpg.txt")));
}

#[test]
fn a_crop_widens_to_whole_pixels_inside_the_picture() {
    let picture = Picture::from(textured());
    let part = picture.crop(Rect::new(90.5, 2.9, 300.0, 4.1)).unwrap();
    assert_eq!(part.view(), picture.view().slice(ndarray::s![2..5, 90..96, ..]));
    let outside = Rect::new(96.0, 0.0, 99.0, 9.0);
    for rect in [outside, Rect::new(5.5, 1.0, 5.2, 9.0), Rect::new(f32::NAN, 0.0, 9.0, 9.0)] {
        assert!(matches!(picture.crop(rect), Err(Error::EmptyCrop { .. })), "{rect:?}");
    }
}

#[test]
fn a_cut_off_file_is_an_error_at_every_scale() {
    use ImageFormat::{Bmp, Jpeg, Png, Tiff, WebP};
    for format in [Jpeg, Png, WebP, Bmp, Tiff] {
        let whole = encoded(textured(), format);
        for tenths in 0..10 {
            let part = &whole[..whole.len() * tenths / 10];
            for side in [96, 32, 16, 8] {
                let input = ImageSize::square(side);
                let fitted = Input::from(part).fit(
                    input,
                    ResizeMode::Stretch,
                    &mut vec![0; input.pixels() * 3],
                );
                assert!(fitted.is_err(), "{format:?} at {tenths} tenths into {side}");
            }
        }
    }
    let jpeg = encoded(textured(), Jpeg);
    assert_eq!(fault(Picture::decode(&jpeg[..jpeg.len() / 2])), Fault::CutOff);
}

#[test]
fn an_absurd_size_is_refused_from_the_header() {
    let mut jpeg = encoded(textured(), ImageFormat::Jpeg);
    let frame = jpeg.windows(2).position(|marker| marker == b"\xff\xc0").unwrap();
    jpeg[frame + 5..frame + 9].fill(0xf0);
    assert_eq!(fault(Picture::decode(&jpeg)), Fault::TooManyPixels(ImageSize::square(0xf0f0)));

    let mut bmp = encoded(textured(), ImageFormat::Bmp);
    bmp[18..26].copy_from_slice(&[30_000u32.to_le_bytes(); 2].concat());
    assert_eq!(fault(Picture::decode(&bmp)), Fault::TooManyPixels(ImageSize::square(30_000)));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn pictures_are_what_pillow_shows() {
    let folder = tempfile::tempdir().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pictures/write_with_pillow.py");
    let names = output_of(peer("python").arg(script).arg(folder.path()));
    assert!(names.lines().count() > 30);
    let mut wrong = Vec::new();
    for name in names.lines() {
        let path = folder.path().join(name);
        let expected = Picture::open(folder.path().join(format!("{name}.shown.png"))).unwrap();
        // Decoders may round differently where they compute colours rather than copy them.
        let computed =
            [".jpg", "lossy", "cmyk", "A.", "exact"].iter().any(|part| name.contains(part));
        let tolerance = if computed { 1.5 } else { 0.0 };
        let half = ImageSize::new(expected.size().width / 2, expected.size().height / 2);
        let differences = Picture::open(&path).and_then(|picture| {
            assert_eq!(
                (picture.size(), probe(&path)?),
                (expected.size(), expected.size()),
                "{name}"
            );
            let reduced = Picture::open_reduced(&path, half)?.0.resized(half);
            Ok([(picture, expected.clone()), (reduced, expected.resized(half))]
                .map(|(ours, theirs)| mean_difference(ours.bytes(), theirs.bytes())))
        });
        if !matches!(differences, Ok([full, reduced]) if full <= tolerance && reduced <= 3.0) {
            wrong.push(format!("{name}: {differences:?}"));
        }
        let bytes = std::fs::read(&path).unwrap();
        if Picture::decode(&bytes[..bytes.len() * 3 / 4]).is_ok() {
            wrong.push(format!("{name}: decodes when cut off"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
