//! The two 8-bit kinds of TIFF that the `image` crate refuses: palette, and grey with alpha.

use std::io::{BufRead, Cursor, Seek};

use gridsight_geometry::ImageSize;
use image::RgbImage;
use image::metadata::Orientation;
use tiff::ColorType;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

use crate::Fault;
use crate::Header;

/// The directory entry that says "palette", little-endian and big-endian, and the place in each
/// of the byte that makes it "grey".
const PALETTE_ENTRIES: [([u8; 10], usize); 2] =
    [([6, 1, 3, 0, 1, 0, 0, 0, 3, 0], 8), ([1, 6, 0, 3, 0, 0, 0, 1, 0, 3], 9)];

/// A TIFF whose first sample in each pixel picks one of 256 colours.
pub(crate) struct Indexed {
    pub(crate) header: Header,
    /// All reds, then greens, then blues; `None` for grey.
    palette: Option<Vec<u16>>,
    directory: usize,
}

impl Indexed {
    /// `None` for any other kind of TIFF, and for a broken one.
    pub(crate) fn start(reader: impl BufRead + Seek) -> Option<Result<Self, Fault>> {
        let mut decoder = Decoder::new(reader).ok()?;
        let palette = match decoder.colortype() {
            Ok(ColorType::Multiband { bit_depth: 8, num_samples: 2 }) => None,
            Ok(_) => return None,
            Err(_) => {
                Some(decoder.get_tag_u16_vec(Tag::ColorMap).ok().filter(|map| map.len() == 768)?)
            }
        };
        let (width, height) = decoder.dimensions().ok()?;
        let orientation =
            decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
        let directory = decoder.ifd_pointer()?.0.try_into().ok()?;
        let header = Header::new(ImageSize::new(width, height), orientation);
        Some(header.map(|header| Self { header, palette, directory }))
    }

    /// The picture as stored in `bytes`, not yet upright.
    pub(crate) fn decode(&self, bytes: &[u8]) -> Result<RgbImage, Fault> {
        // The `tiff` crate reads a palette's indices only if they are called grey levels.
        let mut bytes = bytes.to_vec();
        let directory = bytes.get_mut(self.directory..).unwrap_or_default();
        let is_entry = |(at, entry): (usize, &[u8])| {
            PALETTE_ENTRIES.iter().find(|(known, _)| known == entry).map(|(_, value)| at + value)
        };
        if let Some(at) =
            self.palette.as_ref().and_then(|_| directory.windows(10).enumerate().find_map(is_entry))
        {
            directory[at] = 1;
        }

        let failed = |error: tiff::TiffError| Fault::Undecodable(error.to_string());
        let mut limits = Limits::default();
        limits.decoding_buffer_size = 2 * crate::MAX_PIXELS;
        let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(failed)?.with_limits(limits);
        let (width, height) = decoder.dimensions().map_err(failed)?;
        let mut samples = decoder.read_image().map_err(failed)?;
        let samples = samples.as_buffer(0);
        let color = |&index: &u8| match &self.palette {
            Some(palette) => {
                [0, 256, 512].map(|start| (palette[start + usize::from(index)] >> 8) as u8)
            }
            None => [index; 3],
        };
        let step = samples.byte_len() / ImageSize::new(width, height).pixels();
        let pixels = samples.as_bytes().iter().step_by(step.max(1)).flat_map(color).collect();
        RgbImage::from_raw(width, height, pixels).ok_or(Fault::CutOff)
    }
}
