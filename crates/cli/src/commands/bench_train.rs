//! `gridsight bench-train`.

use gridsight::ImageSize;

use crate::model_args::HardwareArgs;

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
    #[command(flatten)]
    hardware: HardwareArgs,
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
    Args { model, size, batch, seconds, hardware, json }: Args,
) -> anyhow::Result<()> {
    use std::io::Write;
    use std::time::Duration;

    use gridsight::torch::{Compute, select_device};
    use gridsight::train::StepTimer;

    let compute = Compute::for_training(select_device(hardware.device, 0)?, hardware.precision)?;
    let timer = StepTimer::new(&model, size, batch, compute)?;
    let rate = timer.images_per_second(Duration::from_secs(seconds.into()))?;
    let input = timer.input();
    let line = if json {
        let report = serde_json::json!({
            "images_per_second": rate, "batch": batch,
            "size": input.to_string(), "device": compute.to_string(),
        });
        report.to_string()
    } else {
        format!("{rate:.1} pictures a second at {input}, in batches of {batch}, on {compute}")
    };
    Ok(writeln!(crate::output::stdout(), "{line}")?)
}
