//! `gridsight bench-train`.

use gridsight::{Device, ImageSize, Precision};

use crate::model_args::precision;

/// Time a model's training step, on a batch that is already in memory
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An architecture's name, or a .toml, .cfg or .safetensors file
    model: String,
    /// The network's input size [default: the model's own]
    #[arg(long, value_name = "N|WxH")]
    size: Option<ImageSize>,
    /// Pictures in each step
    #[arg(long, default_value_t = 8, value_name = "N")]
    batch: usize,
    /// How long to time it for, at least two steps
    #[arg(long, default_value_t = 3, value_name = "N")]
    seconds: u16,
    /// Where it runs
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda[:N]")]
    device: Device,
    /// The number format of activations
    #[arg(long, default_value = "auto", value_parser = precision())]
    precision: Precision,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[cfg(not(feature = "torch"))]
pub(crate) fn run(_: Args) -> anyhow::Result<()> {
    Err(gridsight::Error::NoTorch("training").into())
}

#[cfg(feature = "torch")]
pub(crate) fn run(
    Args { model, size, batch, seconds, device, precision, json }: Args,
) -> anyhow::Result<()> {
    use std::io::{self, Write};
    use std::time::Duration;

    use gridsight::torch::{Compute, select_device};
    use gridsight::train::{images_per_second, untrained};

    let compute = Compute::for_training(select_device(device, 0)?, precision)?;
    let model = untrained(&model, size)?;
    let rate = images_per_second(&model, compute, batch, Duration::from_secs(seconds.into()))?;
    let input = model.input();
    let line = if json {
        let (device, size) = (compute.to_string(), input.to_string());
        serde_json::json!({ "images_per_second": rate, "batch": batch, "size": size, "device": device }).to_string()
    } else {
        format!("{rate:.1} pictures a second at {input}, in batches of {batch}, on {compute}")
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}
