//! A picture that owns its pixels.

use std::fmt;

use gridsight_geometry::{ImageSize, Rect};
use image::RgbImage;
use ndarray::ArrayView3;

use crate::error::Error;
use crate::frame::Frame;
use crate::resize::{Window, resample};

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

    /// For bytes whose length is already known to be right.
    pub(crate) fn new(size: ImageSize, bytes: Vec<u8>) -> Self {
        Self { size, bytes }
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

    /// A copy of the part that `rect` covers, widened to whole pixels and clipped to the picture.
    /// Fails if nothing is left.
    pub fn crop(&self, rect: Rect) -> Result<Self, Error> {
        let inside = rect.clip(self.size);
        let left = inside.x1 as u32;
        let top = inside.y1 as u32;
        let width = (inside.x2.ceil() as u32).saturating_sub(left);
        let height = (inside.y2.ceil() as u32).saturating_sub(top);
        match self.frame().crop(left, top, ImageSize::new(width, height)) {
            Some(part) if !inside.is_empty() => Ok(part.into()),
            _ => Err(Error::EmptyCrop { rect, size: self.size }),
        }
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

impl From<Picture> for RgbImage {
    fn from(Picture { size, bytes }: Picture) -> Self {
        Self::from_raw(size.width, size.height, bytes).expect("the length was checked when made")
    }
}

impl<'a> From<&'a Picture> for Frame<'a> {
    fn from(picture: &'a Picture) -> Self {
        picture.frame()
    }
}

impl From<Frame<'_>> for Picture {
    fn from(frame: Frame<'_>) -> Self {
        Self::resampled(frame, Window::whole(frame.size()), frame.size())
    }
}
