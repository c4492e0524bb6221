//! Where a picture lands in a network's input, and the way back.

use serde::{Deserialize, Serialize};

use crate::{ImageSize, Rect};

/// The value of each byte in a letterbox's bars: the nearest to Darknet's 0.5.
pub const DEFAULT_PADDING: u8 = 128;

/// How a picture is fitted to an input of another shape.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResizeMode {
    /// Each axis is scaled to fill the input.
    Stretch,
    /// The picture keeps its shape, and is centred between grey bars.
    Letterbox,
    /// A letterbox with its own padding. Ultralytics' is 114 and centred, and YOLOX's is 114 with
    /// the picture at the top left.
    Padded {
        /// The value of each byte of padding.
        value: u8,
        /// Where the picture lies.
        alignment: Alignment,
    },
}

impl ResizeMode {
    /// The mode that pads with `value`: [`Self::Letterbox`] where that says the same.
    pub fn padded(value: u8, alignment: Alignment) -> Self {
        match (value, alignment) {
            (DEFAULT_PADDING, Alignment::Center) => Self::Letterbox,
            _ => Self::Padded { value, alignment },
        }
    }

    /// The value of each byte of an input that no picture covers.
    pub fn padding(self) -> u8 {
        match self {
            Self::Stretch | Self::Letterbox => DEFAULT_PADDING,
            Self::Padded { value, .. } => value,
        }
    }

    /// Where a picture lies in an input that it does not fill.
    pub fn alignment(self) -> Alignment {
        match self {
            Self::Stretch | Self::Letterbox => Alignment::Center,
            Self::Padded { alignment, .. } => alignment,
        }
    }
}

/// Where a picture lies in an input that it does not fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alignment {
    /// Between two bars. An odd pixel of padding goes below it or to its right.
    Center,
    /// With all the padding below it or to its right.
    TopLeft,
}

/// The whole pixels of an input that a resized picture covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    /// The picture's own size.
    pub source: ImageSize,
    /// Its size once resized.
    pub resized: ImageSize,
    /// Columns of padding to its left.
    pub left: u32,
    /// Rows of padding above it.
    pub top: u32,
}

impl Placement {
    /// Fits `source` into `input`. A letterbox truncates the shorter side as Darknet does, but
    /// never below one pixel.
    pub fn new(source: ImageSize, input: ImageSize, mode: ResizeMode) -> Self {
        let fit = |side: u32, to: u32, from: u32, limit: u32| {
            let scaled = u64::from(side) * u64::from(to) / u64::from(from.max(1));
            scaled.max(1).min(limit.into()) as u32
        };
        let resized = match mode {
            ResizeMode::Stretch => input,
            ResizeMode::Letterbox | ResizeMode::Padded { .. } => ImageSize::new(
                fit(source.width, input.height, source.height, input.width),
                fit(source.height, input.width, source.width, input.height),
            ),
        };
        let margin = |spare: u32| match mode.alignment() {
            Alignment::Center => spare / 2,
            Alignment::TopLeft => 0,
        };
        let left = margin(input.width - resized.width);
        let top = margin(input.height - resized.height);
        Self { source, resized, left, top }
    }

    /// Maps a box from the picture's pixels to the input's.
    pub fn to_input(&self, rect: Rect) -> Rect {
        let [scale_x, scale_y] = self.scale();
        let x = |x: f32| x * scale_x + self.left as f32;
        let y = |y: f32| y * scale_y + self.top as f32;
        Rect::new(x(rect.x1), y(rect.y1), x(rect.x2), y(rect.y2))
    }

    /// Maps a box from the input's pixels back to the picture's, without clipping it.
    pub fn to_source(&self, rect: Rect) -> Rect {
        let [scale_x, scale_y] = self.scale();
        let x = |x: f32| (x - self.left as f32) / scale_x;
        let y = |y: f32| (y - self.top as f32) / scale_y;
        Rect::new(x(rect.x1), y(rect.y1), x(rect.x2), y(rect.y2))
    }

    fn scale(&self) -> [f32; 2] {
        [
            self.resized.width as f32 / self.source.width as f32,
            self.resized.height as f32 / self.source.height as f32,
        ]
    }
}
