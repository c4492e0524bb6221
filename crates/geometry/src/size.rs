//! The sizes of boxes and of pictures.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A box's shape without its position, in pixels. Serialised as `[width, height]`.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(from = "[f32; 2]", into = "[f32; 2]")]
pub struct Size {
    /// Extent along x.
    pub width: f32,
    /// Extent along y.
    pub height: f32,
}

impl Size {
    /// A shape of `width` by `height` pixels.
    pub const fn new(width: f32, height: f32) -> Self {
        Self { width, height }
    }

    /// Width times height.
    #[inline]
    pub fn area(self) -> f32 {
        self.width * self.height
    }

    /// The IoU of the two shapes when they share a centre; 0 if both are empty.
    #[inline]
    pub fn iou(self, other: Self) -> f32 {
        let shared = self.width.min(other.width) * self.height.min(other.height);
        if shared > 0.0 { shared / (self.area() + other.area() - shared) } else { 0.0 }
    }
}

impl From<[f32; 2]> for Size {
    fn from([width, height]: [f32; 2]) -> Self {
        Self { width, height }
    }
}

impl From<Size> for [f32; 2] {
    fn from(size: Size) -> Self {
        [size.width, size.height]
    }
}

impl From<ImageSize> for Size {
    #[inline]
    fn from(size: ImageSize) -> Self {
        Self::new(size.width as f32, size.height as f32)
    }
}

/// The size of a picture or of a network's input, in whole pixels. Displayed as `640x480`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageSize {
    /// Columns of pixels.
    pub width: u32,
    /// Rows of pixels.
    pub height: u32,
}

impl ImageSize {
    /// `width` columns by `height` rows.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// `side` columns by `side` rows.
    pub const fn square(side: u32) -> Self {
        Self::new(side, side)
    }

    /// The number of pixels.
    pub fn pixels(self) -> usize {
        self.width as usize * self.height as usize
    }
}

impl fmt::Display for ImageSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl std::str::FromStr for ImageSize {
    type Err = ParseSizeError;

    /// Reads `416` as a square, or `640x480` as width and height.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        match (width.trim().parse(), height.trim().parse()) {
            (Ok(width @ 1..), Ok(height @ 1..)) => Ok(Self { width, height }),
            _ => Err(ParseSizeError),
        }
    }
}

/// Text that is neither `N` nor `WxH`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ParseSizeError;

impl fmt::Display for ParseSizeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected a size in pixels, such as 416 or 640x480")
    }
}

impl std::error::Error for ParseSizeError {}
