#![doc = include_str!("../README.md")]

mod decode;
pub mod draw;
mod error;
mod frame;
mod indexed_tiff;
mod input;
mod jpeg;
mod picture;
mod resize;

pub use decode::{MAX_BYTES, MAX_PIXELS, MAX_SIDE, is_picture_name, probe};
pub use error::{Error, Fault};
pub use frame::{Frame, PixelFormat};
pub use input::Input;
pub use picture::Picture;
pub use resize::{MOST_BILINEAR_SHRINK, PADDING, fit};
