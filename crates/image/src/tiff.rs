//! TIFF decoding. The `image` crate's adapter refuses kinds that aerial and thermal pictures use.

use std::io::{Cursor, Read, Seek};

use ::tiff::decoder::{Decoder, DecodingResult, Limits};
use ::tiff::tags::{PhotometricInterpretation, Tag};
use ::tiff::{ColorType, TiffError};
use gridsight_geometry::ImageSize;
use image::metadata::Orientation;

use crate::error::Fault;
use crate::header::Header;
use crate::limits::MAX_BYTES;
use crate::picture::Picture;
use crate::samples::{Channels, Sample, to_picture, zeroed};

/// How the samples of a TIFF that can be read become colours.
#[derive(Clone, Copy)]
enum Kind {
    Plain(Channels),
    /// Grey, with 1, 2 or 4 bits a pixel.
    PackedGrey(u8),
    Cmyk,
    YCbCr,
}

pub(crate) fn header(reader: impl Read + Seek) -> Result<Header, Fault> {
    start(reader).map(|(header, ..)| header)
}

/// The first page as stored, not yet upright.
pub(crate) fn decode(bytes: &[u8]) -> Result<(Header, Picture), Fault> {
    let (header, kind, mut decoder) = start(Cursor::new(bytes))?;
    let size = header.stored_size();
    let layout = decoder.image_buffer_layout()?;
    if layout.complete_len as u64 > MAX_BYTES {
        return Err(Fault::TooManyBytes);
    }
    // The decoder would end the process if it could not get this much.
    drop(zeroed::<u8>(layout.complete_len)?);
    let mut samples = DecodingResult::U8(Vec::new());
    let planes = decoder.read_image_to_buffer(&mut samples)?.planes;
    let picture = match (kind, samples) {
        (Kind::PackedGrey(bits), DecodingResult::U8(rows)) => unpack(size, &rows, bits),
        (Kind::Plain(Channels::Rgb), DecodingResult::U8(rgb)) if planes == 1 => {
            Picture::from_raw(size, rgb).map_err(|_| Fault::CutOff)
        }
        (_, DecodingResult::U8(samples)) => colors(size, kind, samples, planes),
        (_, DecodingResult::U16(samples)) => colors(size, kind, samples, planes),
        (_, DecodingResult::I16(samples)) => colors(size, kind, samples, planes),
        (_, DecodingResult::U32(samples)) => colors(size, kind, samples, planes),
        (_, DecodingResult::I32(samples)) => colors(size, kind, samples, planes),
        (_, DecodingResult::F32(samples)) => colors(size, kind, samples, planes),
        (_, DecodingResult::F64(samples)) => colors(size, kind, samples, planes),
        _ => Err(unsupported("64-bit integers, 16-bit floats or signed bytes")),
    };
    Ok((header, picture?))
}

fn start<R: Read + Seek>(reader: R) -> Result<(Header, Kind, Decoder<R>), Fault> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = MAX_BYTES as usize;
    limits.intermediate_buffer_size = MAX_BYTES as usize;
    let mut decoder = Decoder::new(reader)?.with_limits(limits);
    let (width, height) = decoder.dimensions()?;
    let orientation = decoder.get_tag_unsigned(Tag::Orientation).ok();
    let orientation = orientation.and_then(Orientation::from_exif);
    let header = Header::new(ImageSize::new(width, height), orientation)?;
    Ok((header, kind_of(&mut decoder)?, decoder))
}

fn kind_of(decoder: &mut Decoder<impl Read + Seek>) -> Result<Kind, Fault> {
    let interpretation = decoder.find_tag_unsigned(Tag::PhotometricInterpretation)?;
    if interpretation == Some(PhotometricInterpretation::RGBPalette.to_u16()) {
        return Err(unsupported("a palette"));
    }
    let color = decoder.colortype()?;
    Ok(match (color, color.bit_depth()) {
        (ColorType::Gray(_), bits @ (1 | 2 | 4)) => Kind::PackedGrey(bits),
        (_, bits) if !matches!(bits, 8 | 16 | 32 | 64) => {
            return Err(unsupported(format!("{bits} bits a sample")));
        }
        (ColorType::Gray(_), _) => Kind::Plain(Channels::Grey),
        (ColorType::Multiband { num_samples: 2, .. }, _) if has_alpha(decoder)? => {
            Kind::Plain(Channels::GreyAlpha)
        }
        (ColorType::RGB(_), _) => Kind::Plain(Channels::Rgb),
        (ColorType::RGBA(_), _) => Kind::Plain(Channels::Rgba),
        (ColorType::CMYK(_), _) => Kind::Cmyk,
        (ColorType::YCbCr(_), 8) => Kind::YCbCr,
        (ColorType::Multiband { num_samples, .. }, _) => {
            return Err(unsupported(format!("{num_samples} bands that are not marked as colours")));
        }
        (other, _) => return Err(unsupported(format!("{other:?} colours"))),
    })
}

fn has_alpha(decoder: &mut Decoder<impl Read + Seek>) -> Result<bool, Fault> {
    // 0 stands for data of no stated meaning, such as an infrared band.
    let extra: Option<Vec<u16>> = decoder.find_tag_unsigned_vec(Tag::ExtraSamples)?;
    Ok(extra.is_some_and(|kinds| kinds.first().is_some_and(|&kind| kind != 0)))
}

fn colors<S: Sample>(
    size: ImageSize,
    kind: Kind,
    mut samples: Vec<S>,
    planes: usize,
) -> Result<Picture, Fault> {
    if planes > 1 {
        samples = interleave(&samples, planes)?;
    }
    match kind {
        Kind::Plain(channels) => to_picture(size, &samples, channels),
        Kind::PackedGrey(_) => Err(unsupported("signed samples of under 8 bits")),
        Kind::Cmyk => convert(size, &samples, cmyk_to_rgb),
        Kind::YCbCr => convert(size, &samples, ycbcr_to_rgb),
    }
}

/// From one channel after another to one pixel after another.
fn interleave<S: Sample>(samples: &[S], planes: usize) -> Result<Vec<S>, Fault> {
    let mut pixels = zeroed(samples.len())?;
    for (channel, plane) in samples.chunks((samples.len() / planes).max(1)).enumerate() {
        for (to, from) in pixels.iter_mut().skip(channel).step_by(planes).zip(plane) {
            *to = *from;
        }
    }
    Ok(pixels)
}

fn convert<S: Sample, const N: usize>(
    size: ImageSize,
    samples: &[S],
    to_rgb: impl Fn([S; N]) -> [u8; 3],
) -> Result<Picture, Fault> {
    let pixels = samples.as_chunks().0.get(..size.pixels()).ok_or(Fault::CutOff)?;
    let mut rgb = zeroed(size.pixels() * 3)?;
    for (to, from) in rgb.as_chunks_mut().0.iter_mut().zip(pixels) {
        *to = to_rgb(*from);
    }
    Ok(Picture::new(size, rgb))
}

fn cmyk_to_rgb<S: Sample>([cyan, magenta, yellow, black]: [S; 4]) -> [u8; 3] {
    let light = |ink: S| 1.0 - ink.value() / S::FULL_RANGE.end;
    [cyan, magenta, yellow].map(|ink| (255.0 * light(ink) * light(black)) as u8)
}

/// By the coefficients of JPEG, which are TIFF's defaults too.
fn ycbcr_to_rgb<S: Sample>([luma, blue, red]: [S; 3]) -> [u8; 3] {
    // The half makes the cast round.
    let luma = luma.value() + 0.5;
    let blue = blue.value() - 128.0;
    let red = red.value() - 128.0;
    let green = luma - 0.344_136 * blue - 0.714_136 * red;
    [(luma + 1.402 * red) as u8, green as u8, (luma + 1.772 * blue) as u8]
}

/// Grey `rows` of `bits` a pixel, with the first pixel in a byte's high bits.
fn unpack(size: ImageSize, rows: &[u8], bits: u8) -> Result<Picture, Fault> {
    let width = size.width as usize;
    let white = (1 << bits) - 1;
    let bits = usize::from(bits);
    let mut rgb = zeroed(size.pixels() * 3)?;
    let to_rows = rgb.as_chunks_mut().0.chunks_mut(width);
    for (to, from) in to_rows.zip(rows.chunks_exact((width * bits).div_ceil(8))) {
        for (x, pixel) in to.iter_mut().enumerate() {
            let grey = (from[x * bits / 8] >> (8 - bits - x * bits % 8)) & white;
            *pixel = [grey * (255 / white); 3];
        }
    }
    Ok(Picture::new(size, rgb))
}

fn unsupported(feature: impl std::fmt::Display) -> Fault {
    Fault::Unsupported(format!("a TIFF with {feature}"))
}

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            TiffError::LimitsExceeded => Self::TooManyBytes,
            TiffError::UnsupportedError(kind) => {
                Self::Unsupported(format!("a TIFF of a kind ({kind})"))
            }
            other => Self::Undecodable(other.to_string()),
        }
    }
}
