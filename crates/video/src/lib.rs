#![doc = include_str!("../README.md")]

mod error;
mod ffmpeg;
mod formats;
mod frame;
mod ivf;
mod log;
mod reader;
mod writer;

pub use error::Error;
pub use formats::{is_video_file, is_video_name};
pub use frame::VideoFrame;
pub use reader::VideoReader;
pub use writer::VideoWriter;
