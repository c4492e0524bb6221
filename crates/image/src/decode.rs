//! From a file's bytes to upright RGB pixels, within limits.

use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use gridsight_geometry::ImageSize;
use image::{ColorType, ImageDecoder, ImageFormat, ImageReader};

use crate::decoded::Decoded;
use crate::error::{Error, Fault};
use crate::format::format_of;
use crate::header::Header;
use crate::jpeg;
use crate::limits::MAX_BYTES;
use crate::picture::Picture;
use crate::resize::Window;
use crate::samples::{Channels, Sample, to_picture, zeroed};

/// Gives the least size that is needed of a picture, from its full upright size.
type Needed<'a> = &'a dyn Fn(ImageSize) -> ImageSize;

/// The upright size of the picture at `path`, from its header alone.
pub fn probe(path: &Path) -> Result<ImageSize, Error> {
    read_header(path).map(Header::upright_size)
}

/// The stored size and the orientation of the picture at `path`. No pixels are decoded.
pub fn read_header(path: &Path) -> Result<Header, Error> {
    let unreadable = |cause| gridsight_files::Error::Read { path: path.into(), cause };
    let mut reader = BufReader::new(gridsight_files::open(path).map_err(unreadable)?);
    let format = format_of(reader.fill_buf().map_err(unreadable)?);
    let header = format.and_then(|format| match format {
        ImageFormat::Jpeg => jpeg::header(reader),
        #[cfg(feature = "tiff")]
        ImageFormat::Tiff => crate::tiff::header(reader),
        other => start(reader, other).map(|(header, _)| header),
    });
    header.map_err(|fault| Error::BadFile { path: path.into(), fault })
}

impl Picture {
    /// Decodes a file, upright. The crate's front page lists the formats and limits.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(decode_file(path.as_ref(), &|full| full)?.picture)
    }

    /// Decodes a file's bytes, upright.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        Ok(decode_bytes(bytes, &|full| full)?.picture)
    }

    /// Decodes a file at some size from `at_least` up, which for a large JPEG is much quicker,
    /// and returns it with the file's full upright size. Nothing is enlarged.
    ///
    /// The result covers exactly the whole original, but each axis may have its own scale.
    pub fn open_reduced(
        path: impl AsRef<Path>,
        at_least: ImageSize,
    ) -> Result<(Self, ImageSize), Error> {
        let Decoded { picture, window, full } = decode_file(path.as_ref(), &|_| at_least)?;
        if window == Window::whole(picture.size()) {
            return Ok((picture, full));
        }
        Ok((Self::resampled(picture.frame(), window, at_least), full))
    }
}

pub(crate) fn decode_file(path: &Path, needed: Needed) -> Result<Decoded, Error> {
    let bytes = gridsight_files::read(path, MAX_BYTES)?;
    decode(&bytes, needed).map_err(|fault| Error::BadFile { path: path.into(), fault })
}

pub(crate) fn decode_bytes(bytes: &[u8], needed: Needed) -> Result<Decoded, Error> {
    decode(bytes, needed).map_err(|fault| Error::BadBytes { fault })
}

fn decode(bytes: &[u8], needed: Needed) -> Result<Decoded, Fault> {
    let (header, stored) = match format_of(bytes)? {
        ImageFormat::Jpeg => return jpeg::decode(bytes, needed),
        #[cfg(feature = "tiff")]
        ImageFormat::Tiff => crate::tiff::decode(bytes)?,
        other => {
            let (header, decoder) = start(Cursor::new(bytes), other)?;
            (header, read_pixels(decoder, header.stored_size())?)
        }
    };
    Ok(Decoded::upright(header, stored))
}

/// Reads the header of a format that the `image` crate decodes.
fn start<'a>(
    reader: impl BufRead + Seek + 'a,
    format: ImageFormat,
) -> Result<(Header, impl ImageDecoder + 'a), Fault> {
    if format == ImageFormat::Tiff || !format.reading_enabled() {
        return Err(Fault::FeatureOff(if format == ImageFormat::Tiff { "tiff" } else { "webp" }));
    }
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_BYTES);
    let mut reader = ImageReader::with_format(reader, format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let header = Header::new(ImageSize::new(width, height), decoder.orientation().ok())?;
    if decoder.total_bytes() > MAX_BYTES {
        return Err(Fault::TooManyBytes);
    }
    Ok((header, decoder))
}

fn read_pixels(decoder: impl ImageDecoder, size: ImageSize) -> Result<Picture, Fault> {
    let color = decoder.color_type();
    let channels = Channels::of(color);
    if color == ColorType::Rgb8 {
        return Ok(Picture::new(size, read_samples(decoder)?));
    }
    match color.bytes_per_pixel() / color.channel_count() {
        1 => to_picture::<u8>(size, &read_samples(decoder)?, channels),
        2 => to_picture::<u16>(size, &read_samples(decoder)?, channels),
        _ => to_picture::<f32>(size, &read_samples(decoder)?, channels),
    }
}

fn read_samples<S: Sample>(decoder: impl ImageDecoder) -> Result<Vec<S>, Fault> {
    let mut samples = zeroed(decoder.total_bytes() as usize / size_of::<S>())?;
    decoder.read_image(bytemuck::cast_slice_mut(&mut samples))?;
    Ok(samples)
}
