//! Resizing a picture into a network's input.

use std::cell::RefCell;
use std::marker::PhantomData;

use fast_image_resize::images::TypedImage;
use fast_image_resize::pixels::{U8, U8x3, U8x4};
use fast_image_resize::{FilterType, ImageView, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use gridsight_geometry::{DEFAULT_PADDING, ImageSize, Placement, ResizeMode};

use crate::frame::{Frame, PixelFormat};

/// Resizing is plain bilinear interpolation, which Darknet's models learnt from, unless a side
/// shrinks by more than this factor. That would skip pixels, so from there on the filter widens.
pub const MOST_BILINEAR_SHRINK: u32 = 2;

/// The part of a frame that is resized, in fractions of its pixels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Window {
    pub(crate) left: f64,
    pub(crate) top: f64,
    pub(crate) width: f64,
    pub(crate) height: f64,
}

impl Window {
    pub(crate) fn whole(size: ImageSize) -> Self {
        Self { left: 0.0, top: 0.0, width: size.width.into(), height: size.height.into() }
    }
}

/// Resizes `frame` into `pixels`, the RGB bytes of an `input`, and says where it landed.
/// A frame of the input's own size is copied unchanged.
///
/// # Panics
///
/// If `pixels` is not three bytes for each pixel of `input`.
pub fn fit<'a>(
    frame: impl Into<Frame<'a>>,
    input: ImageSize,
    mode: ResizeMode,
    pixels: &mut [u8],
) -> Placement {
    let frame = frame.into();
    let placement = Placement::new(frame.size(), input, mode);
    place(frame, Window::whole(frame.size()), placement, input, mode.padding(), pixels);
    placement
}

/// Resizes a `window` of `frame` to where `placement` says, and pads the rest of the input.
pub(crate) fn place(
    frame: Frame<'_>,
    window: Window,
    placement: Placement,
    input: ImageSize,
    padding: u8,
    pixels: &mut [u8],
) {
    assert_eq!(pixels.len(), input.pixels() * 3, "the buffer does not fit an input of {input}");
    let Placement { resized, left, top, .. } = placement;
    let stride = input.width as usize * 3;
    let row = resized.width as usize * 3;
    let margin = left as usize * 3;
    let (above, rest) = pixels.split_at_mut(top as usize * stride);
    let (band, below) = rest.split_at_mut(resized.height as usize * stride);
    above.fill(padding);
    below.fill(padding);
    resample(frame, window, resized, &mut band[..resized.pixels() * 3]);
    if row < stride {
        // Bottom first, so that no row lands on one that has yet to move.
        for index in (0..resized.height as usize).rev() {
            let start = index * stride;
            band.copy_within(index * row..(index + 1) * row, start + margin);
            band[start..start + margin].fill(padding);
            band[start + margin + row..start + stride].fill(padding);
        }
    }
}

/// Stretches a `window` of `frame` over `rgb`, a packed picture of `size`.
pub(crate) fn resample(frame: Frame<'_>, window: Window, size: ImageSize, rgb: &mut [u8]) {
    if frame.size().pixels() == 0 {
        return rgb.fill(DEFAULT_PADDING);
    }
    // Channels are put in order after resizing, when there are usually far fewer pixels.
    match frame.format() {
        PixelFormat::Rgb => filter::<U8x3>(frame, window, size, rgb),
        PixelFormat::Bgr => {
            filter::<U8x3>(frame, window, size, rgb);
            for pixel in rgb.as_chunks_mut::<3>().0 {
                pixel.swap(0, 2);
            }
        }
        PixelFormat::Rgba => filter_and_pick::<U8x4>(frame, window, size, rgb, [0, 1, 2]),
        PixelFormat::Bgra => filter_and_pick::<U8x4>(frame, window, size, rgb, [2, 1, 0]),
        PixelFormat::Grey => filter_and_pick::<U8>(frame, window, size, rgb, [0, 0, 0]),
    }
}

fn filter_and_pick<P: PixelTrait + bytemuck::Pod>(
    frame: Frame<'_>,
    window: Window,
    size: ImageSize,
    rgb: &mut [u8],
    channels: [usize; 3],
) {
    let mut resized = vec![0; size.pixels() * size_of::<P>()];
    filter::<P>(frame, window, size, &mut resized);
    for (to, from) in rgb.as_chunks_mut().0.iter_mut().zip(resized.chunks_exact(size_of::<P>())) {
        *to = channels.map(|channel| from[channel]);
    }
}

fn filter<P: PixelTrait + bytemuck::Pod>(
    frame: Frame<'_>,
    window: Window,
    size: ImageSize,
    resized: &mut [u8],
) {
    thread_local! {
        static RESIZER: RefCell<Resizer> = RefCell::new(Resizer::new());
    }
    let options = ResizeOptions::new()
        .resize_alg(algorithm(window, size))
        .crop(window.left, window.top, window.width, window.height)
        .use_alpha(false);
    let pixels: &mut [P] = bytemuck::cast_slice_mut(resized);
    let mut target = TypedImage::from_pixels_slice(size.width, size.height, pixels)
        .expect("callers size the buffer");
    RESIZER
        .with_borrow_mut(|resizer| {
            resizer.resize_typed(&Rows(frame, PhantomData), &mut target, &options)
        })
        .expect("the window lies inside the frame");
}

fn algorithm(window: Window, size: ImageSize) -> ResizeAlg {
    let shrink =
        f64::max(window.width / f64::from(size.width), window.height / f64::from(size.height));
    if shrink <= MOST_BILINEAR_SHRINK.into() {
        ResizeAlg::Interpolation(FilterType::Bilinear)
    } else {
        ResizeAlg::Convolution(FilterType::Hamming)
    }
}

/// A frame as the resizer reads it. Its own views cannot have gaps between rows.
struct Rows<'a, P>(Frame<'a>, PhantomData<P>);

// SAFETY: every row must hold at least `width` pixels. `Frame::rows` gives exactly that many of
// the frame's format, and `resample` picks a `P` of that format's size.
#[allow(unsafe_code)]
unsafe impl<P: PixelTrait + bytemuck::Pod> ImageView for Rows<'_, P> {
    type Pixel = P;

    fn width(&self) -> u32 {
        self.0.size().width
    }

    fn height(&self) -> u32 {
        self.0.size().height
    }

    fn iter_rows(&self, first: u32) -> impl Iterator<Item = &[P]> {
        self.0.rows(first).map(bytemuck::cast_slice)
    }
}

#[cfg(test)]
mod tests {
    use gridsight_geometry::Alignment;

    use super::*;
    use crate::Picture;

    fn noise(size: ImageSize) -> Picture {
        let bytes = (0..size.pixels() * 3).map(|index| (index * index / 7) as u8).collect();
        Picture::from_raw(size, bytes).unwrap()
    }

    fn fitted(frame: Frame<'_>, input: ImageSize, mode: ResizeMode) -> Vec<u8> {
        let mut pixels = vec![1; input.pixels() * 3];
        fit(frame, input, mode, &mut pixels);
        pixels
    }

    #[test]
    fn a_picture_of_the_inputs_size_is_untouched() {
        let picture = noise(ImageSize::new(33, 17));
        for mode in [ResizeMode::Stretch, ResizeMode::Letterbox] {
            assert_eq!(fitted(picture.frame(), picture.size(), mode), picture.bytes());
        }
    }

    #[test]
    fn a_letterbox_holds_the_resized_picture_between_bars() {
        let input = ImageSize::new(32, 24);
        for size in [(90, 31), (31, 90), (1, 500), (5, 4)] {
            let picture = noise(ImageSize::new(size.0, size.1));
            let at = Placement::new(picture.size(), input, ResizeMode::Letterbox);
            let resized = picture.resized(at.resized);
            let pixels = fitted(picture.frame(), input, ResizeMode::Letterbox);
            for ((y, x, channel), &byte) in
                Picture::from_raw(input, pixels).unwrap().view().indexed_iter()
            {
                let inside =
                    (y.wrapping_sub(at.top as usize), x.wrapping_sub(at.left as usize), channel);
                assert_eq!(byte, resized.view().get(inside).copied().unwrap_or(128));
            }
        }
    }

    #[test]
    fn a_top_left_picture_is_padded_with_the_byte_asked_for() {
        let mode = ResizeMode::Padded { value: 114, alignment: Alignment::TopLeft };
        let wide = (ImageSize::new(2, 1), [9, 9, 114, 114]);
        let tall = (ImageSize::new(1, 2), [9, 114, 9, 114]);
        for (size, expected) in [wide, tall] {
            let pixels = fitted(Picture::filled(size, [9; 3]).frame(), ImageSize::square(2), mode);
            assert_eq!(pixels, expected.map(|grey| [grey; 3]).as_flattened());
        }
    }

    #[test]
    fn every_format_and_stride_gives_the_same_input() {
        let picture = noise(ImageSize::new(41, 23));
        let input = ImageSize::square(16);
        let expected = fitted(picture.frame(), input, ResizeMode::Letterbox);
        for (format, order) in [
            (PixelFormat::Rgb, &[0, 1, 2][..]),
            (PixelFormat::Bgr, &[2, 1, 0]),
            (PixelFormat::Rgba, &[0, 1, 2, 0]),
            (PixelFormat::Bgra, &[2, 1, 0, 0]),
        ] {
            let mut bytes = Vec::new();
            for row in picture.frame().rows(0) {
                bytes.extend(row.chunks(3).flat_map(|pixel| order.iter().map(|&at| pixel[at])));
                bytes.extend([255; 5]);
            }
            let frame = Frame::new(&bytes, picture.size(), 41 * order.len() + 5, format).unwrap();
            assert_eq!(fitted(frame, input, ResizeMode::Letterbox), expected, "{format:?}");
        }
        let grey = Frame::packed(&[9, 200], ImageSize::new(2, 1), PixelFormat::Grey).unwrap();
        assert_eq!(Picture::from(grey).bytes(), [9, 9, 9, 200, 200, 200]);
    }

    #[test]
    fn fine_stripes_shrink_to_their_mean() {
        let stripes: Vec<u8> = (0..900).map(|x| if x % 3 == 1 { 255 } else { 0 }).collect();
        let frame = Frame::packed(&stripes, ImageSize::new(900, 1), PixelFormat::Grey).unwrap();
        let shrunk = fitted(frame, ImageSize::new(100, 1), ResizeMode::Stretch);
        assert!(shrunk.iter().all(|byte| byte.abs_diff(85) < 8), "{shrunk:?}");
    }
}
