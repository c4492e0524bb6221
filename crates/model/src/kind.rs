//! Telling what kind of model a user's file or name is.

use std::path::{Path, PathBuf};

use crate::Error;

/// The form that a network is given in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelKind {
    /// The name of a built-in [`Architecture`](crate::Architecture), or its `.toml` file. It has
    /// no weights.
    Architecture,
    /// gridsight's own model file.
    Safetensors,
    /// A Darknet `.cfg`.
    Darknet,
    /// An `.onnx` file.
    Onnx,
}

impl ModelKind {
    /// The kind of `name_or_file`, by its extension in either case. Without one it is a model file
    /// if it exists, and else a name. Files that people mistake for models are errors that say
    /// what to give instead.
    pub fn of(name_or_file: impl AsRef<Path>) -> Result<Self, Error> {
        let path = name_or_file.as_ref();
        let Some(extension) = path.extension() else {
            return Ok(if path.is_file() { Self::Safetensors } else { Self::Architecture });
        };
        let refuse = |error: fn(PathBuf) -> Error| Err(error(path.into()));
        match extension.to_ascii_lowercase().to_str() {
            Some("toml") => Ok(Self::Architecture),
            Some("cfg") => Ok(Self::Darknet),
            Some("onnx") => Ok(Self::Onnx),
            Some("weights") => refuse(Error::WeightsAlone),
            Some("pt" | "pth") => refuse(Error::PyTorch),
            Some("jpg" | "jpeg" | "png" | "webp" | "bmp" | "tif" | "tiff" | "mp4") => {
                refuse(Error::NotAModel)
            }
            _ => Ok(Self::Safetensors),
        }
    }
}
