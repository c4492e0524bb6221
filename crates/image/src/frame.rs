//! Pixels that someone else owns, as cameras and other libraries hand them over.

use std::fmt;

use gridsight_geometry::ImageSize;

use crate::error::Error;

/// The bytes of one pixel, in memory order. Alpha is ignored, since cameras and screen captures
/// often leave it unset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red, as OpenCV has them.
    Bgr,
    /// Red, green, blue, alpha.
    Rgba,
    /// Blue, green, red, alpha.
    Bgra,
    /// Brightness.
    Grey,
}

impl PixelFormat {
    /// Bytes in a pixel.
    pub fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb | Self::Bgr => 3,
            Self::Rgba | Self::Bgra => 4,
        }
    }
}

/// A borrowed picture whose rows may have gaps between them.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    bytes: &'a [u8],
    size: ImageSize,
    stride: usize,
    format: PixelFormat,
}

impl<'a> Frame<'a> {
    /// A frame whose rows start `stride` bytes apart. The last row needs no gap after it.
    /// Fails if `size` is empty or the bytes do not hold it.
    pub fn new(
        bytes: &'a [u8],
        size: ImageSize,
        stride: usize,
        format: PixelFormat,
    ) -> Result<Self, Error> {
        let channels = format.channels();
        let row = (size.width as usize).saturating_mul(channels);
        let before_last = stride.saturating_mul((size.height as usize).saturating_sub(1));
        if size.pixels() == 0 || stride < row || bytes.len() < before_last.saturating_add(row) {
            return Err(Error::Layout { length: bytes.len(), size, channels, stride });
        }
        Ok(Self { bytes, size, stride, format })
    }

    /// A frame with no gaps between its rows.
    pub fn packed(bytes: &'a [u8], size: ImageSize, format: PixelFormat) -> Result<Self, Error> {
        Self::new(bytes, size, (size.width as usize).saturating_mul(format.channels()), format)
    }

    /// For bytes whose length is already known to be right.
    pub(crate) fn packed_rgb(bytes: &'a [u8], size: ImageSize) -> Self {
        Self { bytes, size, stride: size.width as usize * 3, format: PixelFormat::Rgb }
    }

    /// Width and height.
    pub fn size(&self) -> ImageSize {
        self.size
    }

    /// The order of a pixel's bytes.
    pub fn format(&self) -> PixelFormat {
        self.format
    }

    /// The part of `size` whose top left pixel is at `left`, `top`, with nothing copied.
    /// `None` if it is empty or reaches outside.
    pub fn crop(&self, left: u32, top: u32, size: ImageSize) -> Option<Self> {
        let inside = size.width <= self.size.width.checked_sub(left)?
            && size.height <= self.size.height.checked_sub(top)?;
        (inside && size.pixels() > 0).then(|| {
            let start = top as usize * self.stride + left as usize * self.format.channels();
            Self { bytes: &self.bytes[start..], size, ..*self }
        })
    }

    /// The rows from `first` on, each exactly as long as its pixels.
    pub(crate) fn rows(self, first: u32) -> impl Iterator<Item = &'a [u8]> {
        let length = self.size.width as usize * self.format.channels();
        (first..self.size.height)
            .map(move |row| &self.bytes[row as usize * self.stride..][..length])
    }
}

impl fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({}, {:?}, stride {})", self.size, self.format, self.stride)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_must_hold_every_row_but_not_the_last_gap() {
        let frame = |length: usize, stride| {
            Frame::new(&[0; 64][..length], ImageSize::new(2, 3), stride, PixelFormat::Bgr).is_ok()
        };
        assert!(frame(22, 8));
        assert!(!frame(21, 8));
        assert!(!frame(64, 5));
        assert!(!frame(64, usize::MAX));
    }

    #[test]
    fn a_crop_reads_its_own_rows() {
        let bytes: Vec<u8> = (0..12).collect();
        let frame = Frame::packed(&bytes, ImageSize::new(4, 3), PixelFormat::Grey).unwrap();
        let part = frame.crop(2, 1, ImageSize::square(2)).unwrap();
        assert_eq!(part.rows(0).collect::<Vec<_>>(), [[6, 7], [10, 11]]);
        assert!(frame.crop(3, 1, ImageSize::square(2)).is_none());
    }
}
