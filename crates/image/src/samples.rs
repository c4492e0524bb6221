//! From a decoder's samples, of any depth and with or without alpha, to RGB bytes.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use gridsight_geometry::ImageSize;
use image::{ColorType, DynamicImage};

use crate::error::Fault;
use crate::picture::Picture;

/// How many of a deep picture's pixels show where the bulk of its samples lie.
const SURVEYED_PIXELS: usize = 20_000;
/// One sample in this many, at either end of the range, may be an outlier.
const OUTLIERS_ONE_IN: usize = 1000;

/// What the samples of one pixel mean, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channels {
    Grey,
    GreyAlpha,
    Rgb,
    Rgba,
}

impl Channels {
    pub(crate) fn of(color: ColorType) -> Self {
        match (color.has_color(), color.has_alpha()) {
            (false, false) => Self::Grey,
            (false, true) => Self::GreyAlpha,
            (true, false) => Self::Rgb,
            (true, true) => Self::Rgba,
        }
    }

    fn count(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::GreyAlpha => 2,
            Self::Rgb => 3,
            Self::Rgba => 4,
        }
    }
}

/// A number that holds one channel of one pixel.
pub(crate) trait Sample: Pod {
    /// From black to white, and for alpha from transparent to opaque.
    const FULL_RANGE: Range<f64>;

    fn value(self) -> f64;

    /// Writes the pixels of `samples` to `rgb`.
    fn write_rgb(samples: &[Self], channels: Channels, rgb: &mut [[u8; 3]]) {
        let range = shown_range(samples, channels);
        let color = |sample: Self| level(sample.value(), &range);
        let alpha = |sample: Self| level(sample.value(), &Self::FULL_RANGE);
        write_pixels(samples, channels, rgb, color, alpha);
    }
}

impl Sample for u8 {
    const FULL_RANGE: Range<f64> = 0.0..256.0;

    fn value(self) -> f64 {
        self.into()
    }

    fn write_rgb(samples: &[u8], channels: Channels, rgb: &mut [[u8; 3]]) {
        write_pixels(samples, channels, rgb, |color| color, |alpha| alpha);
    }
}

macro_rules! deep_samples {
    ($($type:ty: $white:expr),*) => {$(
        impl Sample for $type {
            const FULL_RANGE: Range<f64> = 0.0..$white;

            fn value(self) -> f64 {
                self.into()
            }
        }
    )*};
}

deep_samples!(u16: 65_536.0, i16: 32_768.0, u32: 4_294_967_296.0, i32: 2_147_483_648.0);
deep_samples!(f32: 1.0, f64: 1.0);

/// The picture that `samples` show, row by row with no gaps.
pub(crate) fn to_picture<S: Sample>(
    size: ImageSize,
    samples: &[S],
    channels: Channels,
) -> Result<Picture, Fault> {
    let samples = samples.get(..size.pixels() * channels.count()).ok_or(Fault::CutOff)?;
    let mut rgb = zeroed(size.pixels() * 3)?;
    S::write_rgb(samples, channels, rgb.as_chunks_mut().0);
    Ok(Picture::new(size, rgb))
}

/// As `vec![0; length]`, which would end the process if there were too little memory.
pub(crate) fn zeroed<S: Zeroable>(length: usize) -> Result<Vec<S>, Fault> {
    bytemuck::try_zeroed_vec(length).map_err(|()| Fault::OutOfMemory)
}

impl From<&DynamicImage> for Picture {
    /// Treats deep samples and alpha as decoding a file does.
    fn from(image: &DynamicImage) -> Self {
        let size = ImageSize::new(image.width(), image.height());
        let channels = Channels::of(image.color());
        let bytes = image.as_bytes();
        match usize::from(image.color().bytes_per_pixel()) / channels.count() {
            1 => Self::from_samples(size, bytes, channels),
            2 => Self::from_samples::<u16>(size, bytemuck::cast_slice(bytes), channels),
            _ => Self::from_samples::<f32>(size, bytemuck::cast_slice(bytes), channels),
        }
    }
}

impl From<DynamicImage> for Picture {
    /// Treats deep samples and alpha as decoding a file does.
    fn from(image: DynamicImage) -> Self {
        match image {
            DynamicImage::ImageRgb8(image) => image.into(),
            other => Self::from(&other),
        }
    }
}

impl Picture {
    /// As [`to_picture`], for samples that a caller already holds in memory, whole.
    pub(crate) fn from_samples<S: Sample>(size: ImageSize, all: &[S], channels: Channels) -> Self {
        let mut rgb = vec![0; size.pixels() * 3];
        S::write_rgb(&all[..size.pixels() * channels.count()], channels, rgb.as_chunks_mut().0);
        Self::new(size, rgb)
    }
}

/// The values that become black and white.
///
/// A photograph covers most of its type's range, and is shown as a viewer shows it. Thermal, X-ray
/// and 12-bit data cover a sliver, which would leave a few grey levels, so theirs is stretched.
fn shown_range<S: Sample>(samples: &[S], channels: Channels) -> Range<f64> {
    let pixels = samples.chunks_exact(channels.count());
    let step = pixels.len().div_ceil(SURVEYED_PIXELS).max(1);
    let all = extremes(finite_colors(pixels.clone(), channels));
    let used = without_outliers(all, finite_colors(pixels.step_by(step), channels).collect());
    let full = S::FULL_RANGE;
    let is_inside = full.start <= used.start && used.end <= full.end;
    let covers_most = is_inside && used.end - used.start > (full.end - full.start) / 2.0;
    if covers_most || used.is_empty() { full } else { used }
}

/// The samples of `pixels` that are not alpha, NaN or infinite.
fn finite_colors<'a, S: Sample>(
    pixels: impl Iterator<Item = &'a [S]>,
    channels: Channels,
) -> impl Iterator<Item = f64> {
    let colors = if matches!(channels, Channels::Grey | Channels::GreyAlpha) { 1 } else { 3 };
    let samples = pixels.flat_map(move |pixel| &pixel[..colors]);
    samples.map(|sample| sample.value()).filter(|value| value.is_finite())
}

/// From the least of `values` to the greatest.
fn extremes(values: impl Iterator<Item = f64>) -> Range<f64> {
    let nothing = f64::INFINITY..f64::NEG_INFINITY;
    values.fold(nothing, |used, value| used.start.min(value)..used.end.max(value))
}

/// Narrows the range of `all` samples if a few, such as a sensor's dead pixels, would leave the
/// rest under 16 grey levels. `survey` is an even spread of the samples.
fn without_outliers(all: Range<f64>, mut survey: Vec<f64>) -> Range<f64> {
    let Some(last) = survey.len().checked_sub(1) else { return all };
    let outliers = survey.len() / OUTLIERS_ONE_IN;
    let mut ranked = |rank| *survey.select_nth_unstable_by(rank, f64::total_cmp).1;
    let low = ranked(outliers);
    let high = ranked(last - outliers);
    let width = high - low;
    if width == 0.0 || width * 16.0 >= all.end - all.start {
        return all;
    }
    // The margin keeps a small hot object apart from everything else.
    all.start.max(low - width / 4.0)..all.end.min(high + width / 4.0)
}

/// Which of 256 equal parts of `range` holds `value`. The cast clamps, and makes NaN black.
fn level(value: f64, range: &Range<f64>) -> u8 {
    ((value - range.start) * (256.0 / (range.end - range.start))) as u8
}

fn write_pixels<S: Copy>(
    samples: &[S],
    channels: Channels,
    rgb: &mut [[u8; 3]],
    color: impl Fn(S) -> u8,
    alpha: impl Fn(S) -> u8,
) {
    fn fill<S: Copy, const N: usize>(
        rgb: &mut [[u8; 3]],
        all: &[S],
        f: impl Fn([S; N]) -> [u8; 3],
    ) {
        for (to, from) in rgb.iter_mut().zip(all.as_chunks().0) {
            *to = f(*from);
        }
    }
    match channels {
        Channels::Grey => fill(rgb, samples, |[grey]| [color(grey); 3]),
        Channels::GreyAlpha => {
            fill(rgb, samples, |[grey, a]| over_white([color(grey); 3], alpha(a)))
        }
        Channels::Rgb => fill(rgb, samples, |[r, g, b]| [color(r), color(g), color(b)]),
        Channels::Rgba => {
            fill(rgb, samples, |[r, g, b, a]| over_white([color(r), color(g), color(b)], alpha(a)))
        }
    }
}

#[inline]
fn over_white(color: [u8; 3], alpha: u8) -> [u8; 3] {
    if alpha == u8::MAX {
        return color;
    }
    color.map(|value| 255 - ((u16::from(255 - value) * u16::from(alpha) + 127) / 255) as u8)
}
