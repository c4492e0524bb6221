//! The arguments that name a model, and those that say what runs it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gridsight::fetch::{Pretrained, Progress};
use gridsight::model::Model;
use gridsight::{Detector, Device, Engine, ImageSize, ModelOptions, Precision, Runtime};

use crate::progress::{self, note};

#[derive(clap::Args)]
pub(crate) struct ModelArgs {
    /// A .safetensors or .onnx file, a Darknet .cfg, or a name from `gridsight models`
    #[arg(value_name = "MODEL")]
    pub(crate) model: PathBuf,
    /// A cfg's weights [default: the .weights file of the same name]
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    weights: Option<PathBuf>,
    /// A cfg's class names [default: the .names file beside it]
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    names: Option<PathBuf>,
    /// The network's input size [default: the model's own]
    #[arg(long, value_name = "N|WxH", help_heading = "Model")]
    size: Option<ImageSize>,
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

    pub(crate) fn options(&self) -> ModelOptions {
        ModelOptions { weights: self.weights.clone(), names: self.names.clone(), size: self.size }
    }

    pub(crate) fn load(&self) -> anyhow::Result<Model> {
        Ok(gridsight::load_model(self.path()?, &self.options())?)
    }

    pub(crate) fn detector(&self, runtime: &RuntimeArgs) -> anyhow::Result<Detector> {
        Ok(runtime.runtime().detector(&self.load()?)?)
    }
}

/// The file that a MODEL argument means. A pretrained model's name is downloaded if need be,
/// unless a file has that name. Anything else is returned as it is.
pub(crate) fn resolve_model(model: &Path) -> anyhow::Result<PathBuf> {
    let named = model.to_str().and_then(|name| Pretrained::named(name).ok());
    let Some(pretrained) = named.filter(|_| !model.is_file()) else { return Ok(model.into()) };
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
