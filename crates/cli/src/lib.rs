//! The `gridsight` command.

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

mod commands;
mod data_args;
#[cfg(all(unix, not(feature = "torch")))]
mod handover;
mod model_args;
mod progress;

/// YOLO object detection: train, score and run detectors
#[derive(Parser)]
#[command(name = "gridsight", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command that the process's arguments name. The status is 0 when done, 1 when
/// something failed, and 2 for wrong usage.
pub fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    progress::note(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

fn run() -> anyhow::Result<()> {
    let arguments = Cli::command().get_matches();
    #[cfg(all(unix, not(feature = "torch")))]
    handover::to_torch_build(&arguments)?;
    Cli::from_arg_matches(&arguments)?.command.run()
}

/// Arguments that parse but do not make sense together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// Whether the reader of the results has left, as `head` does. An error that was given a context
/// is about some other pipe.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next();
    let kind = (outermost.and_then(|error| error.downcast_ref().map(io::Error::kind)))
        .or_else(|| outermost?.downcast_ref::<serde_json::Error>()?.io_error_kind());
    kind == Some(io::ErrorKind::BrokenPipe)
}
