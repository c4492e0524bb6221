//! One error for the steps from a model's file to its boxes.

use std::path::PathBuf;

/// Why a model could not be opened or run, or a picture read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    #[error(transparent)]
    Darknet(#[from] gridsight_darknet::Error),
    #[error(transparent)]
    Onnx(#[from] gridsight_onnx::Error),
    #[error(transparent)]
    Detect(#[from] gridsight_detect::Error),
    #[error(transparent)]
    Image(#[from] gridsight_image::Error),
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
    #[cfg(feature = "video")]
    #[error(transparent)]
    Video(#[from] gridsight_video::Error),
    #[cfg(feature = "pretrained")]
    #[error(transparent)]
    Fetch(#[from] gridsight_fetch::Error),
    #[cfg(feature = "data")]
    #[error(transparent)]
    Data(#[from] gridsight_data::Error),
    #[cfg(feature = "evaluate")]
    #[error(transparent)]
    Evaluate(#[from] gridsight_evaluate::Error),
    #[error(transparent)]
    Cpu(#[from] gridsight_cpu::Error),
    #[cfg(feature = "torch")]
    #[error(transparent)]
    Torch(#[from] gridsight_torch::Error),
    #[error("the {option} option does not apply to {}; it goes with {kinds}", path.display())]
    InapplicableOption { option: &'static str, path: PathBuf, kinds: &'static str },
    #[error("{} is not a model's file; give a .safetensors, .onnx or Darknet .cfg file", .0.display())]
    NoWeights(PathBuf),
    #[error(
        "{0} needs libtorch, and this program was built without it; use the build from \
         `cargo xtask install`, or the `torch` feature"
    )]
    NoTorch(&'static str),
    #[error("the native backend runs on the CPU only; choose the torch backend for a GPU")]
    NativeOnGpu,
    #[error("the backend must be auto, native or torch, not {0}")]
    UnknownEngine(String),
}
