#![doc = include_str!("../README.md")]

mod decode;
mod decoded;
#[cfg(feature = "draw")]
pub mod draw;
mod encode;
mod error;
mod format;
mod frame;
mod header;
mod input;
mod jpeg;
mod jpeg_header;
mod limits;
mod picture;
mod resize;
mod samples;
#[cfg(feature = "tiff")]
mod tiff;

pub use decode::{probe, read_header};
pub use error::{Error, Fault};
pub use format::{is_picture_name, is_unsupported_picture_name};
pub use frame::{Frame, PixelFormat};
pub use header::Header;
pub use input::Input;
pub use limits::{MAX_BYTES, MAX_PIXELS, MAX_SIDE};
pub use picture::Picture;
pub use resize::{MOST_BILINEAR_SHRINK, fit};
