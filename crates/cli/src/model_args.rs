//! The arguments that name a model, and those that say what runs it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gridsight::fetch::{Pretrained, Progress};
use gridsight::geometry::Alignment;
use gridsight::model::{Model, ModelKind};
use gridsight::onnx::{ColorOrder, PixelScale};
use gridsight::{
    Detector, Device, Engine, Fit, ImageSize, Loaded, ModelOptions, Precision, Runtime,
};

use crate::progress::{self, note};

type Choices<T> = &'static [(&'static str, T)];

pub(crate) const FITS: Choices<Fit> = &[
    ("stretch", Fit::Stretch),
    ("letterbox", Fit::Letterbox(Alignment::Center)),
    ("top-left", Fit::Letterbox(Alignment::TopLeft)),
];
pub(crate) const COLORS: Choices<ColorOrder> =
    &[("rgb", ColorOrder::Rgb), ("bgr", ColorOrder::Bgr)];
pub(crate) const SCALES: Choices<PixelScale> =
    &[("0-1", PixelScale::Unit), ("0-255", PixelScale::Byte), ("imagenet", PixelScale::ImageNet)];

#[derive(clap::Args)]
pub(crate) struct ModelArgs {
    /// A .safetensors or .onnx file, a Darknet .cfg, or a name from `gridsight models`
    #[arg(value_name = "MODEL")]
    pub(crate) model: PathBuf,
    /// A cfg's weights [default: the .weights file of the same name]
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    weights: Option<PathBuf>,
    /// Class names, one to a line [default: the .names file beside a cfg, or an ONNX file's own]
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    names: Option<PathBuf>,
    /// The network's input size [default: the model's own]
    #[arg(long, value_name = "N|WxH", help_heading = "Model")]
    size: Option<ImageSize>,
    /// How pictures are fitted to the input [default: the model's own way]
    #[arg(long, value_parser = choice(FITS), help_heading = "Model")]
    fit: Option<Fit>,
    /// The byte that pads a picture which keeps its shape [default: the model's own]
    #[arg(long, value_name = "0-255", help_heading = "Model")]
    padding: Option<u8>,
    /// The order of the colours that an ONNX file takes [default: its family's]
    #[arg(long, value_parser = choice(COLORS), help_heading = "Model")]
    colors: Option<ColorOrder>,
    /// The numbers that an ONNX file takes [default: its family's]
    #[arg(long, value_parser = choice(SCALES), help_heading = "Model")]
    scale: Option<PixelScale>,
    #[arg(skip)]
    resolved: OnceLock<PathBuf>,
}

impl ModelArgs {
    /// The model's file, which is downloaded first if MODEL is a pretrained model's name.
    pub(crate) fn path(&self) -> anyhow::Result<&Path> {
        if let Some(path) = self.resolved.get() {
            return Ok(path);
        }
        let path = resolve_model(&self.model)?;
        Ok(self.resolved.get_or_init(|| path))
    }

    /// Every file that the model may be read from, which no output may replace.
    pub(crate) fn files(&self) -> anyhow::Result<Vec<PathBuf>> {
        let path = self.path()?;
        let mut files = vec![path.to_owned()];
        files.extend(self.names.clone());
        if ModelKind::of(path)? == ModelKind::Darknet {
            files.push(self.weights.clone().unwrap_or_else(|| path.with_extension("weights")));
            files.push(path.with_extension("names"));
        }
        Ok(files)
    }

    pub(crate) fn options(&self) -> ModelOptions {
        let Self { size, fit, padding, colors, scale, .. } = *self;
        ModelOptions {
            weights: self.weights.clone(),
            names: self.names.clone(),
            size,
            fit,
            padding,
            colors,
            scale,
        }
    }

    pub(crate) fn load(&self) -> anyhow::Result<Model> {
        Ok(self.loaded()?.model)
    }

    /// Reads the model, and tells the user what was assumed.
    pub(crate) fn loaded(&self) -> anyhow::Result<Loaded> {
        let loaded = gridsight::load(self.path()?, &self.options())?;
        for text in &loaded.notes {
            note(format_args!("note: {text}"));
        }
        Ok(loaded)
    }

    pub(crate) fn detector(&self, runtime: &RuntimeArgs) -> anyhow::Result<Detector> {
        Ok(runtime.runtime().detector(&self.load()?)?)
    }
}

/// The file that a MODEL argument means. A pretrained model's name is downloaded if need be,
/// unless a file has that name. Anything else is returned as it is.
pub(crate) fn resolve_model(model: &Path) -> anyhow::Result<PathBuf> {
    let named = model.to_str().and_then(|name| Pretrained::named(name).ok());
    let pretrained = match named {
        Some(pretrained) if !model.is_file() => pretrained,
        _ => return Ok(model.into()),
    };
    let mut bar = None;
    let path = pretrained.fetch(|Progress { received, retry_in, .. }| {
        let bar = bar.get_or_insert_with(|| {
            let Pretrained { name, licence, url, bytes, .. } = pretrained;
            note(format_args!("downloading {name} ({licence}) from {url}"));
            progress::download_bar(name, bytes)
        });
        bar.set_position(received);
        if let Some(wait) = retry_in {
            bar.suspend(|| note(format_args!("note: trying again in {:.1} s", wait.as_secs_f32())));
        }
    })?;
    Ok(path)
}

#[derive(clap::Args)]
pub(crate) struct RuntimeArgs {
    /// What runs the network; auto is torch on a GPU and native on the CPU
    #[arg(long, default_value = "auto", help_heading = "Runtime")]
    #[arg(value_parser = PossibleValuesParser::new(["auto", "native", "torch"]).try_map(|name| name.parse::<Engine>()))]
    backend: Engine,
    #[command(flatten)]
    hardware: HardwareArgs,
}

#[derive(clap::Args)]
pub(crate) struct HardwareArgs {
    /// Where it runs
    #[arg(
        long,
        default_value = "auto",
        value_name = "auto|cpu|cuda[:N]",
        help_heading = "Runtime"
    )]
    pub(crate) device: Device,
    /// The number format; auto is the fastest that keeps the scores
    #[arg(long, default_value = "auto", value_parser = precision(), help_heading = "Runtime")]
    pub(crate) precision: Precision,
}

impl RuntimeArgs {
    pub(crate) fn runtime(&self) -> Runtime {
        let HardwareArgs { device, precision } = self.hardware;
        Runtime { backend: self.backend, device, precision }
    }
}

/// Parses one of `choices`, and lists them in help and completions.
fn choice<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    let named = move |word: String| choices.iter().find(|(name, _)| *name == word).map(|it| it.1);
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name))
        .try_map(move |word| named(word).ok_or("no such choice"))
}

/// What a flag calls `value`.
pub(crate) fn word_for<T: PartialEq>(choices: Choices<T>, value: T) -> &'static str {
    choices.iter().find(|(_, choice)| *choice == value).map_or("", |(name, _)| name)
}

/// Parses `--precision`, and lists its values in help and completions.
fn precision() -> impl TypedValueParser<Value = Precision> {
    PossibleValuesParser::new(["auto", "f32", "bf16", "f16"]).try_map(|name| name.parse())
}

/// Parses a threshold.
pub(crate) fn fraction(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("expected a number from 0 to 1")
}
