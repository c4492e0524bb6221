#![doc = include_str!("../README.md")]

mod error;
mod open;
mod runtime;

pub use error::Error;
pub use open::{ModelOptions, load_model, load_spec, open, open_with};
pub use runtime::{Engine, Runtime};

#[doc(no_inline)]
pub use gridsight_detect::{Detections, Detector, Device, Precision, Settings, Tiling};
#[doc(no_inline)]
pub use gridsight_evaluate::{Evaluation, evaluate};
#[doc(no_inline)]
pub use gridsight_geometry::{Detection, ImageSize, Rect};

pub use gridsight_backend as backend;
pub use gridsight_cpu as cpu;
pub use gridsight_darknet as darknet;
pub use gridsight_data as data;
pub use gridsight_detect as detect;
pub use gridsight_encoding as encoding;
pub use gridsight_evaluate as evaluation;
pub use gridsight_files as files;
pub use gridsight_geometry as geometry;
pub use gridsight_image as image;
pub use gridsight_loader as loader;
pub use gridsight_metrics as metrics;
pub use gridsight_model as model;
pub use gridsight_onnx as onnx;
pub use gridsight_recipe as recipe;
pub use gridsight_report as report;
#[cfg(feature = "torch")]
pub use gridsight_torch as torch;
#[cfg(feature = "torch")]
pub use gridsight_train as train;
pub use gridsight_video as video;

/// Compiles the guide's programs, one of which trains.
#[cfg(all(doctest, feature = "torch"))]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;
