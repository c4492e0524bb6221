//! The arguments that name a model, and those that say what runs it.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gridsight::model::Model;
use gridsight::{Detector, Device, Engine, ImageSize, ModelOptions, Precision, Runtime};

#[derive(clap::Args)]
pub(crate) struct ModelArgs {
    /// A .safetensors model, or a Darknet .cfg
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
}

impl ModelArgs {
    pub(crate) fn options(&self) -> ModelOptions {
        ModelOptions { weights: self.weights.clone(), names: self.names.clone(), size: self.size }
    }

    pub(crate) fn load(&self) -> anyhow::Result<Model> {
        Ok(gridsight::load_model(&self.model, &self.options())?)
    }

    pub(crate) fn detector(&self, runtime: &RuntimeArgs) -> anyhow::Result<Detector> {
        Ok(runtime.runtime().detector(&self.load()?)?)
    }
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
