#![doc = include_str!("../README.md")]

mod decode;
pub mod draw;
mod error;
mod frame;
mod header;
mod indexed_tiff;
mod input;
mod jpeg;
mod limits;
mod picture;
mod resize;

pub use decode::{is_picture_name, probe, read_header};
pub use error::{Error, Fault};
pub use frame::{Frame, PixelFormat};
pub use header::Header;
pub use input::Input;
pub use limits::{MAX_BYTES, MAX_PIXELS, MAX_SIDE};
pub use picture::Picture;
pub use resize::{MOST_BILINEAR_SHRINK, fit};
