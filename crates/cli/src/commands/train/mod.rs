//! `gridsight train`: its arguments, which every build knows.

#[cfg(feature = "torch")]
mod data;
#[cfg(feature = "torch")]
mod folder;
#[cfg(feature = "torch")]
mod printing;
#[cfg(feature = "torch")]
mod recipe;
#[cfg(feature = "torch")]
mod run;

use std::path::PathBuf;
use std::time::Duration;

use gridsight::ImageSize;

#[cfg(feature = "torch")]
pub(crate) use self::run::run;
use crate::data_args::DataArgs;
use crate::model_args::HardwareArgs;

/// Train a detector on labelled pictures
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// More datasets to train on together, with their classes joined by name
    #[arg(value_name = "MORE_DATA")]
    more_data: Vec<PathBuf>,
    /// The split to train on, such as trainval [default: train]
    #[arg(long, value_name = "NAME")]
    train_split: Option<String>,
    /// The split to validate on [default: val, else a fifth of the training pictures]
    #[arg(long, value_name = "NAME")]
    val_split: Option<String>,
    /// The folder for the results [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Carry on the run in --out, or else the latest under runs/, with the settings that it had
    #[arg(long)]
    resume: bool,

    /// A pretrained model (`gridsight models` lists them), an architecture (`gridsight info --help`
    /// does), or a .safetensors, .onnx, .cfg or .toml file [default: yolox-nano, or if that cannot
    /// be downloaded, mobilenetv4-small-anchor-free]
    #[arg(long, value_name = "NAME|FILE", help_heading = "Recipe")]
    model: Option<String>,
    /// First weights: a timm backbone's .safetensors, a model to fine-tune, or a cfg's weights
    #[arg(long, value_name = "FILE", help_heading = "Recipe")]
    weights: Option<PathBuf>,
    /// Start from random weights, and download nothing
    #[arg(long, conflicts_with = "weights", help_heading = "Recipe")]
    from_scratch: bool,
    /// Passes over the training pictures [default: by their number]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    epochs: Option<usize>,
    /// Fit the whole run into this long, such as 90s, 5m or 2h
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Recipe")]
    time: Option<Duration>,
    /// The network's input size [default: by the pictures and their boxes]
    #[arg(long, value_name = "N|WxH", help_heading = "Recipe")]
    size: Option<ImageSize>,
    /// Pictures in a batch, over all ranks [default: by their number]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    batch: Option<usize>,
    /// Decides every random choice [default: 0]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    seed: Option<u32>,
    /// A TOML recipe, or a preset: v1, v1-hizhangp, v2, v3 or v4. Flags take precedence
    #[arg(long, value_name = "FILE|NAME", help_heading = "Recipe")]
    recipe: Option<PathBuf>,
    /// Set one key of the recipe, such as schedule.learning_rate=0.001. May be repeated
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Recipe")]
    set: Vec<String>,

    #[command(flatten)]
    hardware: HardwareArgs,
    /// The most memory for decoded pictures
    #[arg(long, default_value_t = 2048, value_name = "MEGABYTES", help_heading = "Runtime")]
    cache: u32,
    /// Threads that build batches [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Runtime")]
    loader_threads: Option<u8>,
    /// With several ranks, how long to wait for one before giving up
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration, help_heading = "Runtime")]
    timeout: Duration,
}

/// Reads a duration with units, or a bare number of seconds.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    (seconds.or_else(|| humantime::parse_duration(text).ok()))
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a duration such as 90s, 5m or 1h30m")
}

#[cfg(not(feature = "torch"))]
pub(crate) fn run(_: Args) -> anyhow::Result<()> {
    Err(gridsight::Error::NoTorch("training").into())
}
