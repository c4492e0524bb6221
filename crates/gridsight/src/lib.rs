#![doc = include_str!("../README.md")]

mod error;
mod open;
#[cfg(feature = "pretrained")]
mod pretrained;
mod runtime;

pub use error::Error;
pub use open::{Fit, Loaded, ModelOptions, load, load_model, load_spec, open, open_with};
#[cfg(feature = "pretrained")]
pub use pretrained::open_pretrained;
pub use runtime::{Engine, Runtime};

#[doc(no_inline)]
pub use gridsight_detect::{Detections, Detector, Device, Precision, Settings, Tiling};
#[doc(no_inline)]
#[cfg(feature = "evaluate")]
pub use gridsight_evaluate::{Evaluation, evaluate};
#[doc(no_inline)]
#[cfg(feature = "pretrained")]
pub use gridsight_fetch::Pretrained;
#[doc(no_inline)]
pub use gridsight_geometry::{Detection, ImageSize, Rect};

pub use gridsight_backend as backend;
pub use gridsight_cpu as cpu;
pub use gridsight_darknet as darknet;
#[cfg(feature = "data")]
pub use gridsight_data as data;
pub use gridsight_detect as detect;
pub use gridsight_encoding as encoding;
#[cfg(feature = "evaluate")]
pub use gridsight_evaluate as evaluation;
#[cfg(feature = "pretrained")]
pub use gridsight_fetch as fetch;
pub use gridsight_files as files;
pub use gridsight_geometry as geometry;
pub use gridsight_image as image;
#[cfg(feature = "recipe")]
pub use gridsight_loader as loader;
#[cfg(feature = "evaluate")]
pub use gridsight_metrics as metrics;
pub use gridsight_model as model;
pub use gridsight_onnx as onnx;
#[cfg(feature = "recipe")]
pub use gridsight_recipe as recipe;
#[cfg(feature = "evaluate")]
pub use gridsight_report as report;
#[cfg(feature = "torch")]
pub use gridsight_torch as torch;
#[cfg(feature = "torch")]
pub use gridsight_train as train;
#[cfg(feature = "video")]
pub use gridsight_video as video;

/// Compiles the guide's programs, one of which trains.
#[cfg(all(doctest, feature = "pretrained", feature = "torch"))]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;
