//! What a file says of its picture before the pixels.

use gridsight_geometry::{ImageSize, Xywh};
use image::metadata::Orientation;

use crate::error::Fault;
use crate::limits::{MAX_PIXELS, MAX_SIDE};

/// A picture's size as stored, and how its EXIF tag turns it. See
/// [`read_header`](crate::read_header).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    stored: ImageSize,
    pub(crate) orientation: Orientation,
}

impl Header {
    /// Refuses a size that is empty or over the limits.
    pub(crate) fn new(stored: ImageSize, orientation: Option<Orientation>) -> Result<Self, Fault> {
        if stored.width.max(stored.height) > MAX_SIDE || stored.pixels() > MAX_PIXELS {
            return Err(Fault::TooManyPixels(stored));
        }
        if stored.pixels() == 0 {
            return Err(Fault::Undecodable("it has no pixels".to_owned()));
        }
        Ok(Self { stored, orientation: orientation.unwrap_or(Orientation::NoTransforms) })
    }

    /// The size as stored, which a program that ignores EXIF sees.
    pub fn stored_size(self) -> ImageSize {
        self.stored
    }

    /// The size once upright, which decoding gives.
    pub fn upright_size(self) -> ImageSize {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        match self.orientation {
            Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => {
                ImageSize::new(self.stored.height, self.stored.width)
            }
            _ => self.stored,
        }
    }

    /// The EXIF orientation, from 1 to 8. It is 1, upright, if the tag is absent or invalid.
    pub fn exif_orientation(self) -> u8 {
        self.orientation.to_exif()
    }

    /// Maps a box from the stored picture's pixels to the upright picture's.
    pub fn to_upright(self, bounds: Xywh) -> Xywh {
        let Xywh { x: left, y: top, width, height } = bounds;
        // The gaps between the box and the other two edges of the stored picture.
        let right = f64::from(self.stored.width) - left - width;
        let bottom = f64::from(self.stored.height) - top - height;
        Xywh::from(match self.orientation {
            Orientation::NoTransforms => [left, top, width, height],
            Orientation::FlipHorizontal => [right, top, width, height],
            Orientation::FlipVertical => [left, bottom, width, height],
            Orientation::Rotate180 => [right, bottom, width, height],
            Orientation::Rotate90FlipH => [top, left, height, width],
            Orientation::Rotate90 => [bottom, left, height, width],
            Orientation::Rotate270 => [top, right, height, width],
            Orientation::Rotate270FlipH => [bottom, right, height, width],
        })
    }
}
