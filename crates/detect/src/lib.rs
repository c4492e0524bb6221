#![doc = include_str!("../README.md")]

mod detections;
mod detector;
mod error;
mod feed;
mod ordered;
mod postprocess;
mod record;
mod seams;
mod settings;
mod stream;
mod tiled;
mod tiling;

pub use detections::Detections;
pub use detector::Detector;
pub use error::Error;
pub use gridsight_backend::{Backend, BackendError, Device, Precision};
pub use gridsight_image::Input;
pub use record::Record;
pub use settings::Settings;
pub use tiling::Tiling;
