//! A picture that owns its pixels.

use std::fmt;
use std::path::Path;

use gridsight_geometry::ImageSize;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ExtendedColorType, ImageEncoder, ImageFormat, RgbImage};
use ndarray::ArrayView3;

use crate::decode::Decoded;
use crate::resize::{Window, resample};
use crate::{Error, Frame};

const JPEG_QUALITY: u8 = 90;

/// RGB bytes, row by row with no gaps.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    size: ImageSize,
    bytes: Vec<u8>,
}

impl Picture {
    /// Wraps `bytes`, which must be three for each pixel of `size`.
    pub fn from_raw(size: ImageSize, bytes: Vec<u8>) -> Result<Self, Error> {
        if size.pixels().checked_mul(3) != Some(bytes.len()) {
            let stride = size.width as usize * 3;
            return Err(Error::Layout { length: bytes.len(), size, channels: 3, stride });
        }
        Ok(Self { size, bytes })
    }

    /// A picture of one colour.
    pub fn filled(size: ImageSize, color: [u8; 3]) -> Self {
        Self { size, bytes: color.repeat(size.pixels()) }
    }

    /// Decodes a file, upright. The crate's front page lists the formats and limits.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Decoded::open(path.as_ref(), &|full| full)?.picture)
    }

    /// Decodes a file's bytes, upright.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Decoded::new(bytes, &|full| full)?.picture)
    }

    /// Decodes a file at some size from `at_least` up, which for a large JPEG is much quicker,
    /// and returns it with the file's full upright size. Nothing is enlarged.
    ///
    /// The result covers exactly the whole original, but each axis may have its own scale.
    pub fn open_reduced(
        path: impl AsRef<Path>,
        at_least: ImageSize,
    ) -> Result<(Self, ImageSize), Error> {
        let Decoded { picture, window, full } = Decoded::open(path.as_ref(), &|_| at_least)?;
        let exact = window == Window::whole(picture.size);
        Ok((if exact { picture } else { Self::resampled(picture.frame(), window, at_least) }, full))
    }

    /// Width and height.
    pub fn size(&self) -> ImageSize {
        self.size
    }

    /// The pixels.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The pixels, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Gives up the pixels.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The pixels as `[rows, cols, 3]`.
    pub fn view(&self) -> ArrayView3<'_, u8> {
        let shape = (self.size.height as usize, self.size.width as usize, 3);
        ArrayView3::from_shape(shape, &self.bytes).expect("the length was checked when made")
    }

    /// The pixels, borrowed.
    pub fn frame(&self) -> Frame<'_> {
        Frame::packed_rgb(&self.bytes, self.size)
    }

    /// The picture stretched to `size`, with the filter that [`fit`](crate::fit) uses.
    pub fn resized(&self, size: ImageSize) -> Self {
        Self::resampled(self.frame(), Window::whole(self.size), size)
    }

    pub(crate) fn resampled(frame: Frame<'_>, window: Window, size: ImageSize) -> Self {
        let mut bytes = vec![0; size.pixels() * 3];
        resample(frame, window, size, &mut bytes);
        Self { size, bytes }
    }

    /// Writes a JPEG or a PNG, as the name's ending says, in one step.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let encoded = match ImageFormat::from_path(path) {
            Ok(ImageFormat::Jpeg) => self.to_jpeg()?,
            Ok(ImageFormat::Png) => self.to_png()?,
            _ => return Err(Error::Extension { path: path.into() }),
        };
        Ok(gridsight_files::write(path, encoded)?)
    }

    /// The bytes of a JPEG file of quality 90.
    pub fn to_jpeg(&self) -> Result<Vec<u8>, Error> {
        let mut encoded = Vec::new();
        self.encode(JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY))?;
        Ok(encoded)
    }

    /// The bytes of a PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>, Error> {
        let mut encoded = Vec::new();
        self.encode(PngEncoder::new(&mut encoded))?;
        Ok(encoded)
    }

    fn encode(&self, encoder: impl ImageEncoder) -> Result<(), Error> {
        encoder
            .write_image(&self.bytes, self.size.width, self.size.height, ExtendedColorType::Rgb8)
            .map_err(|error| Error::Encode { reason: error.to_string() })
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Picture({})", self.size)
    }
}

impl From<RgbImage> for Picture {
    fn from(image: RgbImage) -> Self {
        let size = ImageSize::new(image.width(), image.height());
        let mut bytes = image.into_raw();
        bytes.truncate(size.pixels() * 3);
        Self { size, bytes }
    }
}

impl From<DynamicImage> for Picture {
    /// Drops alpha, and keeps the high byte of 16-bit samples.
    fn from(image: DynamicImage) -> Self {
        let color = image.color();
        if color.bytes_per_pixel() != 2 * color.channel_count() {
            return image.into_rgb8().into();
        }
        let size = ImageSize::new(image.width(), image.height());
        let wide = image.into_rgb16();
        let bytes = wide.iter().take(size.pixels() * 3).map(|sample| (sample >> 8) as u8).collect();
        Self { size, bytes }
    }
}

impl From<Frame<'_>> for Picture {
    fn from(frame: Frame<'_>) -> Self {
        Self::resampled(frame, Window::whole(frame.size()), frame.size())
    }
}
