#![doc = include_str!("../README.md")]

mod detections;
mod detector;
mod error;
mod ordered;
mod seams;
mod settings;
mod stream;
mod tiling;

pub use detections::Detections;
pub use detector::Detector;
pub use error::Error;
pub use gridsight_backend::{Backend, BackendError, Device, Precision};
pub use gridsight_image::Input;
pub use settings::Settings;
pub use tiling::Tiling;
