//! What can be wrong with a network, its weights or its file.

use std::path::{Path, PathBuf};

use gridsight_geometry::ImageSize;

use crate::{Role, limits};

/// Why a network could not be built, loaded or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error("layer {name}: {problem}")]
    Layer { name: String, problem: String },
    #[error("the network {0}")]
    Network(String),
    #[error("{what} would be {found}, over the limit of {limit}")]
    TooLarge { what: &'static str, found: u64, limit: u64 },
    #[error("an input of {0} is outside the limit of 1 to {max} pixels a side", max = limits::INPUT_SIDE)]
    InputSize(ImageSize),
    #[error("an input of {input} is not a multiple of the network's stride, {stride}; try {near}")]
    InputStride { input: ImageSize, stride: u32, near: ImageSize },
    #[error("this model runs only at {0}, the size that its head was made for")]
    FixedInput(ImageSize),
    #[error("the network has {expected} classes, but {found} are named")]
    ClassCount { expected: usize, found: usize },
    #[error("the network takes {expected} anchors, but {found} were given")]
    AnchorCount { expected: usize, found: usize },
    #[error("layer {name} has no {role}")]
    MissingTensor { name: String, role: Role },
    #[error("layer {name} needs a {role} of shape {expected:?}, not {found:?}")]
    TensorShape { name: String, role: Role, expected: Vec<usize>, found: Vec<usize> },
    #[error("layer {name} has impossible values in its {role}: the weights are corrupt")]
    CorruptTensor { name: String, role: Role },
    #[error("the file is damaged: its contents do not match its checksum")]
    Checksum,
    #[error("{} holds weights but no network; give the .cfg that they belong to", .0.display())]
    WeightsAlone(PathBuf),
    #[error("{} is a PyTorch file, which only Python can open; export it to ONNX first", .0.display())]
    PyTorch(PathBuf),
    #[error("{} is not a model; give a .safetensors, .onnx or Darknet .cfg file first", .0.display())]
    NotAModel(PathBuf),
    #[error("not a whole safetensors file: {0}")]
    Safetensors(String),
    #[error("not a gridsight model: {0}")]
    Metadata(String),
    #[error("the file has format version {0}, which needs a newer gridsight")]
    Version(u64),
    #[error("{0}")]
    Architecture(String),
    #[error("{0:?} is neither a file nor a built-in architecture; those are {names}", names = crate::Architecture::names().join(", "))]
    UnknownArchitecture(String),
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<Error> },
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}

impl Error {
    pub(crate) fn layer(name: &str, problem: impl ToString) -> Self {
        Self::Layer { name: name.into(), problem: problem.to_string() }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::InFile { path: path.into(), cause: Box::new(self) }
    }
}

/// Refuses `found` if it is over `limit`.
pub(crate) fn within(what: &'static str, found: usize, limit: usize) -> Result<(), Error> {
    let (found, limit) = (found as u64, limit as u64);
    if found > limit { Err(Error::TooLarge { what, found, limit }) } else { Ok(()) }
}
