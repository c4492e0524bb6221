//! The `gridsight` command.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

mod commands;
mod data_args;
#[cfg(unix)]
mod handover;
#[cfg(unix)]
mod interrupt;
mod model_args;
mod output;
mod progress;
mod usage;

pub(crate) use usage::Usage;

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
    progress::note(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

fn run() -> anyhow::Result<()> {
    let arguments = Cli::command().try_get_matches().map_err(exit_unless_unprintable)?;
    #[cfg(unix)]
    handover::prepare_for_torch(&arguments)?;
    let command = Cli::from_arg_matches(&arguments)?.command;
    // Training answers signals itself, by saving.
    #[cfg(unix)]
    if !matches!(command, commands::Command::Train(_)) {
        interrupt::discard_drafts_on_signal()?;
    }
    command.run(Cli::command)
}

/// Lets clap print its help or complaint and exit. But a complaint quotes the arguments, so if one
/// holds a control character, it is returned to be printed like any other error.
fn exit_unless_unprintable(error: clap::Error) -> Usage {
    let mut arguments = std::env::args_os();
    if !error.use_stderr() || !arguments.any(|it| it.to_string_lossy().contains(char::is_control)) {
        error.exit();
    }
    Usage(error.to_string().trim_start_matches("error: ").into())
}
