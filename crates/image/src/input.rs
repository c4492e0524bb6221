//! Every form that a picture may be handed over in.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use gridsight_geometry::{ImageSize, Placement, ResizeMode};
use image::{DynamicImage, GrayImage, RgbImage, RgbaImage};
use ndarray::{Array3, ArrayView3};

use crate::decode::{decode_bytes, decode_file};
use crate::error::Error;
use crate::frame::{Frame, PixelFormat};
use crate::picture::Picture;
use crate::resize::{fit, place};
use crate::samples::Channels;

/// A picture in any form, not yet read or checked. It is made with `into()` from:
///
/// - a path, or text that is one;
/// - the bytes of an encoded file;
/// - a [`Picture`] or a [`Frame`];
/// - the `image` crate's `DynamicImage`, `RgbImage`, `RgbaImage` or `GrayImage`;
/// - an array of bytes as `[rows, cols, channels]` with any strides: grey, RGB or RGBA.
///
/// Whatever is transparent is shown over white, except in a [`Frame`], whose alpha is ignored.
#[derive(Debug, Clone)]
pub struct Input<'a>(Form<'a>);

#[derive(Debug, Clone)]
enum Form<'a> {
    File(Cow<'a, Path>),
    Encoded(Cow<'a, [u8]>),
    Picture(Picture),
    Frame(Frame<'a>),
    Packed(&'a [u8], (u32, u32), PixelFormat),
    Dynamic(&'a DynamicImage),
    Array(ArrayView3<'a, u8>),
}

impl Input<'_> {
    /// The same picture, with nothing copied.
    pub fn borrowed(&self) -> Input<'_> {
        Input(match &self.0 {
            Form::File(path) => Form::File(Cow::Borrowed(path)),
            Form::Encoded(bytes) => Form::Encoded(Cow::Borrowed(bytes)),
            Form::Picture(picture) => Form::Frame(picture.frame()),
            Form::Frame(frame) => Form::Frame(*frame),
            Form::Packed(bytes, size, format) => Form::Packed(bytes, *size, *format),
            Form::Dynamic(image) => Form::Dynamic(image),
            Form::Array(array) => Form::Array(array.view()),
        })
    }

    /// As [`fit`], decoding no more of a JPEG's detail than `input` needs.
    pub fn fit(
        &self,
        input: ImageSize,
        mode: ResizeMode,
        pixels: &mut [u8],
    ) -> Result<Placement, Error> {
        let needed = |full| Placement::new(full, input, mode).resized;
        let decoded = match &self.0 {
            Form::File(path) => decode_file(path, &needed)?,
            Form::Encoded(bytes) => decode_bytes(bytes, &needed)?,
            _ => return self.with_frame(|frame| fit(frame, input, mode, pixels)),
        };
        let placement = Placement::new(decoded.full, input, mode);
        place(decoded.picture.frame(), decoded.window, placement, input, mode.padding(), pixels);
        Ok(placement)
    }

    /// Calls `read` with the upright pixels at full size, decoded or copied only if need be.
    pub fn with_frame<T>(&self, read: impl FnOnce(Frame<'_>) -> T) -> Result<T, Error> {
        Ok(match &self.0 {
            Form::File(path) => read(Picture::open(path)?.frame()),
            Form::Encoded(bytes) => read(Picture::decode(bytes)?.frame()),
            Form::Picture(picture) => read(picture.frame()),
            Form::Frame(frame) => read(*frame),
            Form::Packed(bytes, (width, height), format) => {
                read_packed(bytes, ImageSize::new(*width, *height), *format, read)?
            }
            Form::Dynamic(image) => read(Picture::from(*image).frame()),
            Form::Array(array) => {
                let (size, format) = layout_of(array)?;
                let packed = array.as_standard_layout();
                read_packed(packed.as_slice().unwrap_or_default(), size, format, read)?
            }
        })
    }
}

/// Calls `read` with the pixels, which are copied only to show transparent ones over white.
fn read_packed<T>(
    bytes: &[u8],
    size: ImageSize,
    format: PixelFormat,
    read: impl FnOnce(Frame<'_>) -> T,
) -> Result<T, Error> {
    let frame = Frame::packed(bytes, size, format)?;
    if format == PixelFormat::Rgba && !is_opaque(bytes.as_chunks().0) {
        return Ok(read(Picture::from_samples(size, bytes, Channels::Rgba).frame()));
    }
    Ok(read(frame))
}

fn is_opaque(rgba: &[[u8; 4]]) -> bool {
    // With no early exit, the loop is vectorised.
    let common_bits = rgba.iter().fold(u32::MAX, |bits, &pixel| bits & u32::from_le_bytes(pixel));
    common_bits.to_le_bytes()[3] == u8::MAX
}

fn layout_of(array: &ArrayView3<'_, u8>) -> Result<(ImageSize, PixelFormat), Error> {
    let (rows, cols, channels) = array.dim();
    let format = [PixelFormat::Grey, PixelFormat::Rgb, PixelFormat::Rgba]
        .into_iter()
        .find(|format| format.channels() == channels);
    match (u32::try_from(cols), u32::try_from(rows), format) {
        (Ok(width @ 1..), Ok(height @ 1..), Some(format)) => {
            Ok((ImageSize::new(width, height), format))
        }
        _ => Err(Error::ArrayShape { shape: [rows, cols, channels] }),
    }
}

macro_rules! inputs {
    ($a:lifetime: $($name:ident: $type:ty => $form:expr,)*) => {$(
        impl<$a> From<$type> for Input<$a> {
            fn from($name: $type) -> Self {
                Self($form)
            }
        }
    )*};
}

inputs! { 'a:
    path: &'a Path => Form::File(path.into()),
    path: &'a PathBuf => Form::File(path.into()),
    path: PathBuf => Form::File(path.into()),
    path: &'a str => Form::File(Path::new(path).into()),
    path: &'a String => Form::File(Path::new(path).into()),
    path: String => Form::File(PathBuf::from(path).into()),
    bytes: &'a [u8] => Form::Encoded(bytes.into()),
    bytes: &'a Vec<u8> => Form::Encoded(bytes.into()),
    bytes: Vec<u8> => Form::Encoded(bytes.into()),
    picture: Picture => Form::Picture(picture),
    picture: &'a Picture => Form::Frame(picture.frame()),
    frame: Frame<'a> => Form::Frame(frame),
    frame: &'a Frame<'a> => Form::Frame(*frame),
    image: &'a RgbImage => Form::Packed(image, image.dimensions(), PixelFormat::Rgb),
    image: &'a RgbaImage => Form::Packed(image, image.dimensions(), PixelFormat::Rgba),
    image: &'a GrayImage => Form::Packed(image, image.dimensions(), PixelFormat::Grey),
    image: &'a DynamicImage => match image {
        DynamicImage::ImageRgb8(image) => Input::from(image).0,
        DynamicImage::ImageRgba8(image) => Input::from(image).0,
        DynamicImage::ImageLuma8(image) => Input::from(image).0,
        other => Form::Dynamic(other),
    },
    array: ArrayView3<'a, u8> => Form::Array(array),
    array: &'a Array3<u8> => Form::Array(array.view()),
}
