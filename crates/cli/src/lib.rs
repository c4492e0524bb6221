//! The `gridsight` command.

use std::process::ExitCode;

use clap::Parser;

mod commands;

/// YOLO object detection: train, score and run detectors.
#[derive(Parser)]
#[command(name = "gridsight", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
