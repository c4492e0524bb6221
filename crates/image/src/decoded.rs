//! What decoding gives.

use gridsight_geometry::ImageSize;
use image::{DynamicImage, RgbImage};

use crate::header::Header;
use crate::picture::Picture;
use crate::resize::Window;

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
    /// Turns a `stored` picture upright, as its `header` says. The window is the whole picture.
    pub(crate) fn upright(header: Header, stored: Picture) -> Self {
        let mut image = DynamicImage::from(RgbImage::from(stored));
        image.apply_orientation(header.orientation);
        let picture = Picture::from(image.into_rgb8());
        Self { window: Window::whole(picture.size()), picture, full: header.upright_size() }
    }
}
