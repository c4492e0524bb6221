//! The working form of a box, and the forms that files use.

use serde::{Deserialize, Serialize};

use crate::{ImageSize, Size};

/// A box as corners in pixels, with x to the right and y down.
///
/// Edges lie between pixels, so a whole 640×480 picture is `[0, 0, 640, 480]`, which is also how
/// it is serialised. A box is empty unless `x1 < x2` and `y1 < y2`; NaN makes it empty.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
pub struct Rect {
    /// Left edge.
    pub x1: f32,
    /// Top edge.
    pub y1: f32,
    /// Right edge.
    pub x2: f32,
    /// Bottom edge.
    pub y2: f32,
}

impl Rect {
    /// The box with these corners.
    pub const fn new(x1: f32, y1: f32, x2: f32, y2: f32) -> Self {
        Self { x1, y1, x2, y2 }
    }

    /// The box of `size` around the point `[x, y]`.
    #[inline]
    pub fn from_center([x, y]: [f32; 2], size: Size) -> Self {
        let (reach_x, reach_y) = (size.width / 2.0, size.height / 2.0);
        Self::new(x - reach_x, y - reach_y, x + reach_x, y + reach_y)
    }

    /// The centre, as `[x, y]`.
    #[inline]
    pub fn center(self) -> [f32; 2] {
        [(self.x1 + self.x2) / 2.0, (self.y1 + self.y2) / 2.0]
    }

    /// The extent along x; negative if the corners are swapped.
    #[inline]
    pub fn width(self) -> f32 {
        self.x2 - self.x1
    }

    /// The extent along y; negative if the corners are swapped.
    #[inline]
    pub fn height(self) -> f32 {
        self.y2 - self.y1
    }

    /// Width and height; negative if the corners are swapped.
    #[inline]
    pub fn size(self) -> Size {
        Size::new(self.width(), self.height())
    }

    /// Whether the box covers nothing.
    #[inline]
    pub fn is_empty(self) -> bool {
        !(self.x1 < self.x2 && self.y1 < self.y2)
    }

    /// Square pixels covered; 0 for an empty box.
    #[inline]
    pub fn area(self) -> f32 {
        if self.is_empty() { 0.0 } else { self.size().area() }
    }

    /// The part that both boxes cover, which may be empty.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        let (x1, y1) = (self.x1.max(other.x1), self.y1.max(other.y1));
        Self::new(x1, y1, self.x2.min(other.x2), self.y2.min(other.y2))
    }

    /// The smallest box that holds both.
    #[inline]
    pub fn enclosing(self, other: Self) -> Self {
        let (x1, y1) = (self.x1.min(other.x1), self.y1.min(other.y1));
        Self::new(x1, y1, self.x2.max(other.x2), self.y2.max(other.y2))
    }

    /// Intersection over union, from 0 to 1; 0 if either box is empty.
    #[inline]
    pub fn iou(self, other: Self) -> f32 {
        if self.is_empty() || other.is_empty() {
            return 0.0;
        }
        let shared = self.intersection(other).area();
        // Areas that overflow or underflow give NaN, which `max` turns into 0.
        (shared / (self.area() + other.area() - shared)).max(0.0)
    }

    /// The box with every edge moved inside a picture of `size`.
    #[inline]
    pub fn clip(self, size: ImageSize) -> Self {
        let Size { width, height } = size.into();
        let x = |x: f32| x.clamp(0.0, width);
        let y = |y: f32| y.clamp(0.0, height);
        Self::new(x(self.x1), y(self.y1), x(self.x2), y(self.y2))
    }
}

impl From<[f32; 4]> for Rect {
    fn from([x1, y1, x2, y2]: [f32; 4]) -> Self {
        Self { x1, y1, x2, y2 }
    }
}

impl From<Rect> for [f32; 4] {
    fn from(rect: Rect) -> Self {
        [rect.x1, rect.y1, rect.x2, rect.y2]
    }
}

/// A box as YOLO label files hold it: centre and size, in fractions of the picture.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RelativeBox {
    /// The centre's x over the picture's width.
    pub x: f32,
    /// The centre's y over the picture's height.
    pub y: f32,
    /// Width over the picture's width.
    pub width: f32,
    /// Height over the picture's height.
    pub height: f32,
}

impl RelativeBox {
    /// `rect` in fractions of a picture of size `image`.
    pub fn from_rect(rect: Rect, image: ImageSize) -> Self {
        let image = Size::from(image);
        let [x, y] = rect.center();
        Self {
            x: x / image.width,
            y: y / image.height,
            width: rect.width() / image.width,
            height: rect.height() / image.height,
        }
    }

    /// The box in pixels of a picture of size `image`.
    pub fn to_rect(self, image: ImageSize) -> Rect {
        let Size { width, height } = image.into();
        let size = Size::new(self.width * width, self.height * height);
        Rect::from_center([self.x * width, self.y * height], size)
    }
}

/// A box as COCO holds it: top-left corner and size in pixels, in the f64 that exact scores need.
/// Serialised as `[x, y, width, height]`.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(from = "[f64; 4]", into = "[f64; 4]")]
pub struct Xywh {
    /// Left edge.
    pub x: f64,
    /// Top edge.
    pub y: f64,
    /// Extent along x.
    pub width: f64,
    /// Extent along y.
    pub height: f64,
}

impl From<[f64; 4]> for Xywh {
    fn from([x, y, width, height]: [f64; 4]) -> Self {
        Self { x, y, width, height }
    }
}

impl From<Xywh> for [f64; 4] {
    fn from(bounds: Xywh) -> Self {
        [bounds.x, bounds.y, bounds.width, bounds.height]
    }
}

impl From<Rect> for Xywh {
    fn from(rect: Rect) -> Self {
        let [x1, y1, x2, y2] = <[f32; 4]>::from(rect).map(f64::from);
        Self { x: x1, y: y1, width: x2 - x1, height: y2 - y1 }
    }
}

impl From<Xywh> for Rect {
    fn from(Xywh { x, y, width, height }: Xywh) -> Self {
        [x, y, x + width, y + height].map(|edge| edge as f32).into()
    }
}
