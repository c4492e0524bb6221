//! JPEG decoding, which skips the detail that a smaller size does not need.

use std::io::{BufRead, Cursor, Seek};

use gridsight_geometry::ImageSize;
use image::metadata::Orientation;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale, SampleRatios};

use crate::decoded::Decoded;
use crate::error::Fault;
use crate::header::Header;
use crate::jpeg_header::ordinary_header;
use crate::picture::Picture;
use crate::resize::Window;
use crate::samples::zeroed;

const END_MARKER: &[u8] = b"\xff\xd9";
/// A run of one bits, which is no Huffman code. A decoder that still needs data fails on it, and
/// one that is done skips it.
const STOP: &[u8] = b"\xff\0\xff\0\xff\0\xff\0\xff\0\xff\0";
/// The scales that can be quicker than a full decode, smallest first.
const SCALES: [JpegScale; 3] = [JpegScale::Eighth, JpegScale::Quarter, JpegScale::Half];
/// From this many pixels on, a full decode outgrows the cache.
const LARGE: usize = 4_000_000;

pub(crate) fn header(mut reader: impl BufRead + Seek) -> Result<Header, Fault> {
    match ordinary_header(reader.fill_buf()?) {
        Some(header) => Ok(header),
        None => read_segments(&mut new_decoder(reader)),
    }
}

pub(crate) fn decode(
    bytes: &[u8],
    needed: &dyn Fn(ImageSize) -> ImageSize,
) -> Result<Decoded, Fault> {
    let mut decoder = new_decoder(Cursor::new(bytes));
    let header = read_segments(&mut decoder)?;
    // Some cameras leave out the end marker, which strict mode insists on. And in a progressive
    // file, it does not notice a marker that comes too early. Zeros at the end would decode as
    // pixels, so a download that was preallocated and never filled is left as it is.
    let is_progressive = decoder.decoded_scans().is_some();
    let has_marker = bytes.ends_with(END_MARKER);
    let copy;
    if (is_progressive || !has_marker) && !bytes.ends_with(&[0; 4]) {
        copy = sealed(bytes);
        decoder = new_decoder(Cursor::new(&copy[..]));
        read_segments(&mut decoder)?;
    }
    let full = header.upright_size();
    let scale = quickest_scale(&decoder, full, needed(full));
    // Strict mode reports damaged pixel data, which the decoder would otherwise replace with grey.
    decoder.set_options(decoder.options().set_strict_mode(true).jpeg_set_scale(scale));
    let (width, height) = decoder.output_dimensions().unwrap_or_default();
    let mut pixels = zeroed(decoder.output_buffer_size().unwrap_or_default())?;
    decoder.decode_into(&mut pixels).map_err(|error| match error.into() {
        Fault::Undecodable(reason) if has_marker => Fault::Damaged(reason),
        _ if has_marker => Fault::Damaged("its data ends early".to_owned()),
        _ => Fault::CutOff,
    })?;
    let stored = Picture::from_raw(ImageSize::new(width as u32, height as u32), pixels)
        .map_err(|_| Fault::Undecodable("its colours cannot be turned into RGB".to_owned()))?;
    let mut decoded = Decoded::upright(header, stored);
    decoded.window = window(decoded.picture.size(), extent(full, scale), header.orientation);
    Ok(decoded)
}

/// `bytes` with [`STOP`] and the end marker after their pixel data.
fn sealed(bytes: &[u8]) -> Vec<u8> {
    [bytes.strip_suffix(END_MARKER).unwrap_or(bytes), STOP, END_MARKER].concat()
}

fn new_decoder<R: BufRead + Seek>(reader: R) -> JpegDecoder<R> {
    // Strict mode would refuse the stray bytes that cameras leave between these segments. The size
    // is checked by `Header`.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    JpegDecoder::new_with_options(reader, options)
}

/// Reads the segments before the pixel data.
fn read_segments<R: BufRead + Seek>(decoder: &mut JpegDecoder<R>) -> Result<Header, Fault> {
    decoder.decode_headers()?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
    let size = ImageSize::new(width as u32, height as u32);
    Header::new(size, orientation)
}

/// The scale that gives at least `needed` of a picture of `full` soonest; `None` is full size.
fn quickest_scale<R: BufRead + Seek>(
    decoder: &JpegDecoder<R>,
    full: ImageSize,
    needed: ImageSize,
) -> Option<JpegScale> {
    // Only the full-size transform uses vector instructions. At half scale that outweighs the
    // saving, unless colour is stored at half size and so still goes through it.
    let full_color = decoder.info().is_some_and(|info| info.sample_ratio == SampleRatios::None);
    let half_is_slower = full_color && full.pixels() < LARGE;
    SCALES.into_iter().find(|&scale| {
        let [width, height] = extent(full, Some(scale));
        let enough = width >= needed.width.into() && height >= needed.height.into();
        let slower = scale == JpegScale::Half && half_is_slower;
        enough && !slower && decoder.scaled_dimensions(scale).is_some()
    })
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
