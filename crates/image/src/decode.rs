//! From a file's bytes to upright RGB pixels, within limits.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use gridsight_geometry::ImageSize;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use crate::indexed_tiff::Indexed;
use crate::resize::Window;
use crate::{Error, Fault, Header, MAX_BYTES, Picture, jpeg};

const FORMATS: [ImageFormat; 5] =
    [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP, ImageFormat::Bmp, ImageFormat::Tiff];

/// Whether `path` ends as the names of pictures do, in any letter case. The file is not read.
pub fn is_picture_name(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| FORMATS.contains(&format))
}

/// The upright size of the picture at `path`, from its header alone.
pub fn probe(path: &Path) -> Result<ImageSize, Error> {
    read_header(path).map(Header::upright_size)
}

/// The stored size and the orientation of the picture at `path`. No pixels are decoded.
pub fn read_header(path: &Path) -> Result<Header, Error> {
    let unreadable = |cause| gridsight_files::Error::Read { path: path.into(), cause };
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    let format = format_of(reader.fill_buf().map_err(unreadable)?);
    let header = format.and_then(|format| match format {
        ImageFormat::Jpeg => jpeg::header(reader),
        ImageFormat::Tiff if let Some(indexed) = Indexed::start(&mut reader) => Ok(indexed?.header),
        other => start(reader, other).map(|(header, _)| header),
    });
    header.map_err(|fault| Error::BadFile { path: path.into(), fault })
}

/// An upright picture, perhaps at a fraction of its size.
pub(crate) struct Decoded {
    pub(crate) picture: Picture,
    /// The part of `picture` that the whole original maps to. A reduced size is rounded up, so
    /// its outermost pixels may reach past the original's edge.
    pub(crate) window: Window,
    /// The original's upright size.
    pub(crate) full: ImageSize,
}

impl Decoded {
    /// Decodes the file at `path`, no smaller than what `needed` gives for its full size.
    pub(crate) fn open(
        path: &Path,
        needed: &dyn Fn(ImageSize) -> ImageSize,
    ) -> Result<Self, Error> {
        let bytes = gridsight_files::read(path, MAX_BYTES)?;
        decode(&bytes, needed).map_err(|fault| Error::BadFile { path: path.into(), fault })
    }

    /// As [`Self::open`], for a file's bytes.
    pub(crate) fn new(
        bytes: &[u8],
        needed: &dyn Fn(ImageSize) -> ImageSize,
    ) -> Result<Self, Error> {
        decode(bytes, needed).map_err(|fault| Error::BadBytes { fault })
    }
}

fn decode(bytes: &[u8], needed: &dyn Fn(ImageSize) -> ImageSize) -> Result<Decoded, Fault> {
    let (header, mut image) = match format_of(bytes)? {
        ImageFormat::Jpeg => return jpeg::decode(bytes, needed),
        ImageFormat::Tiff if let Some(indexed) = Indexed::start(Cursor::new(bytes)) => {
            let indexed = indexed?;
            (indexed.header, indexed.decode(bytes)?.into())
        }
        other => {
            let (header, decoder) = start(Cursor::new(bytes), other)?;
            (header, DynamicImage::from_decoder(decoder)?)
        }
    };
    image.apply_orientation(header.orientation);
    let full = header.upright_size();
    Ok(Decoded { picture: image.into(), window: Window::whole(full), full })
}

fn format_of(start: &[u8]) -> Result<ImageFormat, Fault> {
    let format = image::guess_format(start).ok();
    format.filter(|format| FORMATS.contains(format)).ok_or(Fault::UnknownFormat)
}

/// Reads the header of any format but JPEG.
fn start<'a>(
    mut reader: impl BufRead + Seek + 'a,
    format: ImageFormat,
) -> Result<(Header, impl ImageDecoder + 'a), Fault> {
    reader.rewind()?;
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_BYTES);
    let mut reader = ImageReader::with_format(reader, format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let orientation = decoder.orientation().ok();
    let header = Header::new(ImageSize::new(width, height), orientation)?;
    if decoder.total_bytes() > MAX_BYTES {
        return Err(Fault::TooManyBytes);
    }
    Ok((header, decoder))
}
