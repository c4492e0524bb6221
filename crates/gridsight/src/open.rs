//! From a model's file to a detector.

use std::path::{Path, PathBuf};

use gridsight_darknet as darknet;
use gridsight_detect::Detector;
use gridsight_geometry::ImageSize;
use gridsight_model::{Model, Spec};

use crate::{Error, Runtime};

/// What goes with a model's file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModelOptions {
    /// A cfg's weights; by default the `.weights` file of the same name.
    pub weights: Option<PathBuf>,
    /// A cfg's class names; by default the one `.names` file beside it with the right count.
    pub names: Option<PathBuf>,
    /// An input size in place of the model's own.
    pub size: Option<ImageSize>,
}

/// Opens a `.safetensors` model or a Darknet `.cfg`, on the fastest backend that this build has.
pub fn open(path: impl AsRef<Path>) -> Result<Detector, Error> {
    open_with(path, &ModelOptions::default(), Runtime::default())
}

/// As [`open`], with choices.
pub fn open_with(
    path: impl AsRef<Path>,
    options: &ModelOptions,
    runtime: Runtime,
) -> Result<Detector, Error> {
    runtime.detector(&load_model(path, options)?)
}

/// Reads a `.safetensors` model or a Darknet `.cfg` with its weights, without preparing to run it.
pub fn load_model(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Model, Error> {
    let path = path.as_ref();
    let model = if is_cfg(path, options)? {
        let (weights, names) = (options.weights.clone(), options.names.clone());
        darknet::open(path, &darknet::Options { weights, names, partial: false })?
    } else {
        Model::open(path)?
    };
    Ok(match options.size {
        Some(size) => model.with_input(size)?,
        None => model,
    })
}

/// As [`load_model`], but reads no weights.
pub fn load_spec(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Spec, Error> {
    let path = path.as_ref();
    let spec = if is_cfg(path, options)? {
        darknet::open_spec(path, options.names.as_deref())?
    } else {
        Spec::open(path)?
    };
    Ok(match options.size {
        Some(size) => spec.with_input(size)?,
        None => spec,
    })
}

/// Tells a cfg from a model file by its name, and catches the usual mix-ups.
fn is_cfg(path: &Path, options: &ModelOptions) -> Result<bool, Error> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("cfg") => Ok(true),
        Some("weights") => Err(Error::WeightsAlone(path.into())),
        Some("onnx" | "pt" | "pth") => Err(Error::Foreign(path.into())),
        _ if gridsight_image::is_picture_name(path) => Err(Error::Foreign(path.into())),
        _ if options.weights.is_some() || options.names.is_some() => {
            Err(Error::NotDarknet(path.into()))
        }
        _ => Ok(false),
    }
}
