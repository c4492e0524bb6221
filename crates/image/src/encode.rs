//! From a picture to a JPEG or PNG file.

use std::path::Path;

use gridsight_geometry::ImageSize;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder, ImageFormat};

use crate::error::Error;
use crate::picture::Picture;

const JPEG_QUALITY: u8 = 90;

impl Picture {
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
        let ImageSize { width, height } = self.size();
        encoder
            .write_image(self.bytes(), width, height, ExtendedColorType::Rgb8)
            .map_err(|error| Error::Encode { reason: error.to_string() })
    }
}
