//! From a model's file to a detector.

use std::path::{Path, PathBuf};

use gridsight_darknet as darknet;
use gridsight_detect::Detector;
use gridsight_geometry::{Alignment, ImageSize, ResizeMode};
use gridsight_model::{Model, ModelKind, Spec};
use gridsight_onnx::{self as onnx, ColorOrder, Conventions, PixelScale};

use crate::{Error, Runtime};

/// What goes with a model's file, and what to use in place of what it says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModelOptions {
    /// A cfg's weights; by default the `.weights` file of the same name.
    pub weights: Option<PathBuf>,
    /// Class names for a cfg or an ONNX file, one to a line. By default a cfg's are in the
    /// `.names` file beside it, and an ONNX file's in its metadata.
    pub names: Option<PathBuf>,
    /// The input size.
    pub size: Option<ImageSize>,
    /// How pictures are fitted to the input.
    pub fit: Option<Fit>,
    /// The byte that pads a picture which keeps its shape.
    pub padding: Option<u8>,
    /// The order of the colours that an ONNX file takes.
    pub colors: Option<ColorOrder>,
    /// The numbers that an ONNX file takes.
    pub scale: Option<PixelScale>,
}

/// Where a picture lies in a network's input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// It fills the input.
    Stretch,
    /// It keeps its shape, and padding fills the rest.
    Letterbox(Alignment),
}

/// A model, and what reading its file showed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The model.
    pub model: Model,
    /// For an ONNX file, how it takes its pictures.
    pub conventions: Option<Conventions>,
    /// What was assumed that a user should hear of, such as where the class names came from.
    pub notes: Vec<String>,
}

/// Opens a `.safetensors`, `.onnx` or Darknet `.cfg` file, on the fastest backend that this build
/// has. It downloads nothing.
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

/// Reads a model of any kind, without preparing to run it.
pub fn load_model(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Model, Error> {
    Ok(load(path, options)?.model)
}

/// As [`load_model`], with what was assumed.
pub fn load(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Loaded, Error> {
    let path = path.as_ref();
    let names = options.names.clone();
    let mut loaded = match options.kind_of(path)? {
        ModelKind::Architecture => return Err(Error::NoWeights(path.into())),
        ModelKind::Safetensors => {
            Loaded { model: Model::open(path)?, conventions: None, notes: Vec::new() }
        }
        ModelKind::Darknet => {
            let weights = options.weights.clone();
            let model = darknet::open(path, &darknet::Options { weights, names, partial: false })?;
            let mut notes = Vec::new();
            if options.names.is_none() {
                notes.extend(darknet::note_on_names(path, model.classes().len()));
            }
            Loaded { model, conventions: None, notes }
        }
        ModelKind::Onnx => {
            let ModelOptions { colors, scale, .. } = *options;
            let import = onnx::open(path, &onnx::Options { names, colors, scale })?;
            Loaded {
                model: import.model,
                conventions: Some(import.conventions),
                notes: import.notes,
            }
        }
    };
    let resize = options.resize(loaded.model.spec().resize);
    loaded.model = loaded.model.with_resize(resize);
    if let Some(size) = options.size {
        loaded.model = loaded.model.with_input(size)?;
    }
    Ok(loaded)
}

/// As [`load_model`], but a cfg needs no weights, and a model file's are not read.
pub fn load_spec(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Spec, Error> {
    let path = path.as_ref();
    let mut spec = match options.kind_of(path)? {
        ModelKind::Safetensors => Spec::open(path)?,
        ModelKind::Darknet => darknet::open_spec(path, options.names.as_deref())?,
        ModelKind::Architecture | ModelKind::Onnx => {
            return Ok(load_model(path, options)?.into_parts().0);
        }
    };
    spec.resize = options.resize(spec.resize);
    Ok(spec.with_input(options.size.unwrap_or(spec.input))?)
}

impl ModelOptions {
    /// The kind of `path`, if all of these options apply to that kind.
    pub fn kind_of(&self, path: &Path) -> Result<ModelKind, Error> {
        let kind = ModelKind::of(path)?;
        let refuse =
            |option, kinds| Err(Error::InapplicableOption { option, path: path.into(), kinds });
        if self.weights.is_some() && kind != ModelKind::Darknet {
            return refuse("weights", "a Darknet .cfg");
        }
        if self.names.is_some() && !matches!(kind, ModelKind::Darknet | ModelKind::Onnx) {
            return refuse("names", "a Darknet .cfg or an .onnx file");
        }
        if self.colors.is_some() && kind != ModelKind::Onnx {
            return refuse("colors", "an .onnx file");
        }
        if self.scale.is_some() && kind != ModelKind::Onnx {
            return refuse("scale", "an .onnx file");
        }
        Ok(kind)
    }

    /// How pictures are fitted for a model whose own way is `own`.
    pub fn resize(&self, own: ResizeMode) -> ResizeMode {
        let alignment = match (self.fit, own) {
            (Some(Fit::Stretch), _) | (None, ResizeMode::Stretch) => return ResizeMode::Stretch,
            (Some(Fit::Letterbox(alignment)), _) => alignment,
            (None, _) => own.alignment(),
        };
        ResizeMode::padded(self.padding.unwrap_or(own.padding()), alignment)
    }
}
