#![doc = include_str!("../README.md")]

mod backend;
mod detections;
mod detector;
mod error;
mod hardware;
mod ordered;
mod seams;
mod settings;
mod stream;
mod tiling;

pub use backend::{Backend, BackendError};
pub use detections::Detections;
pub use detector::Detector;
pub use error::Error;
pub use gridsight_image::Input;
pub use hardware::{Device, Precision};
pub use settings::Settings;
pub use tiling::Tiling;
