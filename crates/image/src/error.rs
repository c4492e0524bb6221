//! What can go wrong with a picture.

use std::path::PathBuf;

use gridsight_geometry::{ImageSize, Rect};

use crate::limits::{MAX_PIXELS, MAX_SIDE};

/// A picture that could not be read, made or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[error("cannot decode {}: {fault}", path.display())]
    BadFile { path: PathBuf, fault: Fault },
    #[error("cannot decode the picture: {fault}")]
    BadBytes { fault: Fault },
    #[error("{length} bytes do not make {size} pixels of {channels} bytes in rows {stride} apart")]
    Layout { length: usize, size: ImageSize, channels: usize, stride: usize },
    #[error("a picture's array must be [rows, cols, 1, 3 or 4] and not empty, but is {shape:?}")]
    ArrayShape { shape: [usize; 3] },
    #[error("the box {:?} covers no part of a picture of {size}", <[f32; 4]>::from(*rect))]
    EmptyCrop { rect: Rect, size: ImageSize },
    #[error("cannot write {}: the name must end in .jpg or .png", path.display())]
    Extension { path: PathBuf },
    #[error("cannot encode the picture: {reason}")]
    Encode { reason: String },
}

/// What is wrong with an encoded picture.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
#[non_exhaustive]
pub enum Fault {
    #[error("it is not a JPEG, PNG, WebP, BMP, TIFF or PNM picture")]
    UnknownFormat,
    #[error("it is cut off")]
    CutOff,
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error("it is {0}, which cannot be read; convert it to PNG")]
    Unsupported(String),
    #[error("its format needs the `{0}` feature, which this build lacks")]
    FeatureOff(&'static str),
    #[error("it claims {0} pixels, and the limit is {MAX_PIXELS} in all and {MAX_SIDE} a side")]
    TooManyPixels(ImageSize),
    #[error("its samples would take more than the limit of 1 GiB")]
    TooManyBytes,
    #[error("there is not enough memory for its pixels")]
    OutOfMemory,
    #[error("{0}")]
    Undecodable(String),
}

impl From<image::ImageError> for Fault {
    fn from(error: image::ImageError) -> Self {
        match error {
            image::ImageError::IoError(error) => error.into(),
            image::ImageError::Limits(_) => Self::TooManyBytes,
            other => Self::Undecodable(other.to_string().trim().to_owned()),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::CutOff,
            _ => Self::Undecodable(error.to_string()),
        }
    }
}

impl From<zune_jpeg::errors::DecodeErrors> for Fault {
    fn from(error: zune_jpeg::errors::DecodeErrors) -> Self {
        if error.is_recoverable_eof() {
            Self::CutOff
        } else {
            Self::Undecodable(error.to_string().trim().to_owned())
        }
    }
}
