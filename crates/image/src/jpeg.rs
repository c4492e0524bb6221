//! JPEG decoding, which skips the detail that a smaller size does not need.

use std::io::{BufRead, Cursor, Seek};

use gridsight_geometry::ImageSize;
use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale, SampleRatios};

use crate::decode::Decoded;
use crate::resize::Window;
use crate::{Fault, Header, Picture};

/// The scales that can be quicker than a full decode, smallest first.
const SCALES: [JpegScale; 3] = [JpegScale::Eighth, JpegScale::Quarter, JpegScale::Half];
/// From this many pixels on, a full decode outgrows the cache.
const LARGE: usize = 4_000_000;

pub(crate) fn header(reader: impl BufRead + Seek) -> Result<Header, Fault> {
    start(reader).map(|(header, _)| header)
}

pub(crate) fn decode(
    bytes: &[u8],
    needed: &dyn Fn(ImageSize) -> ImageSize,
) -> Result<Decoded, Fault> {
    let (header, mut decoder) = start(Cursor::new(bytes))?;
    let full = header.upright_size();
    let needed = needed(full);
    // Only the full-size transform uses vector instructions. At half scale that outweighs the
    // saving, unless colour is stored at half size and so still goes through it.
    let full_color = decoder.info().is_some_and(|info| info.sample_ratio == SampleRatios::None);
    let half_is_slower = full_color && full.pixels() < LARGE;
    let scale = SCALES.into_iter().find(|&scale| {
        let [width, height] = extent(full, Some(scale));
        let enough = width >= needed.width.into() && height >= needed.height.into();
        let slower = scale == JpegScale::Half && half_is_slower;
        enough && !slower && decoder.scaled_dimensions(scale).is_some()
    });
    decoder.set_options(decoder.options().jpeg_set_scale(scale));
    let pixels = decoder.decode()?;
    let stored = decoder
        .output_dimensions()
        .and_then(|(width, height)| RgbImage::from_raw(width as u32, height as u32, pixels))
        .ok_or_else(|| Fault::Undecodable("its colours cannot be turned into RGB".to_owned()))?;
    let mut image = DynamicImage::from(stored);
    image.apply_orientation(header.orientation);
    let picture = Picture::from(image);
    let window = window(picture.size(), extent(full, scale), header.orientation);
    Ok(Decoded { picture, window, full })
}

fn start<R: BufRead + Seek>(reader: R) -> Result<(Header, JpegDecoder<R>), Fault> {
    // Strict mode would refuse the stray bytes that cameras leave between segments. The size is
    // checked by `Header`.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(reader, options);
    // Makes an early end an error, where the decoder would otherwise fill in grey.
    decoder.set_incremental_mode(true);
    decoder.decode_headers()?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
    let size = ImageSize::new(width as u32, height as u32);
    Ok((Header::new(size, orientation)?, decoder))
}

/// The width and height of `full` at `scale`, not rounded.
fn extent(full: ImageSize, scale: Option<JpegScale>) -> [f64; 2] {
    let factor = scale.map_or(1.0, |scale| scale.numerator() as f64 / scale.denominator() as f64);
    [full.width, full.height].map(|side| f64::from(side) * factor)
}

/// Where the original lies in an upright picture of size `rounded`. The surplus was at the right
/// and the bottom as stored, and has moved with the rotation.
fn window(rounded: ImageSize, [width, height]: [f64; 2], orientation: Orientation) -> Window {
    let (surplus_left, surplus_above) = match orientation {
        Orientation::NoTransforms | Orientation::Rotate90FlipH => (false, false),
        Orientation::FlipHorizontal | Orientation::Rotate90 => (true, false),
        Orientation::FlipVertical | Orientation::Rotate270 => (false, true),
        Orientation::Rotate180 | Orientation::Rotate270FlipH => (true, true),
    };
    let left = if surplus_left { f64::from(rounded.width) - width } else { 0.0 };
    let top = if surplus_above { f64::from(rounded.height) - height } else { 0.0 };
    Window { left, top, width, height }
}
