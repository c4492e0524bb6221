//! The project's tasks, run as `cargo xtask NAME`. This package builds without libtorch.

mod bench;
mod data;
mod demo;
mod dependencies;
mod features;
mod fixtures;
mod folders;
mod install;
mod libtorch;
mod process;
mod program;
mod python;
mod test;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::libtorch::Flavour;
use crate::workspace::Workspace;

/// Builds, tests and measures gridsight
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    #[command(subcommand)]
    task: Task,
    /// Which libtorch to get [default: cuda if there is a GPU that it supports, else cpu]
    #[arg(long, global = true, env = "GRIDSIGHT_LIBTORCH")]
    libtorch: Option<Flavour>,
}

#[derive(Subcommand)]
enum Task {
    /// Train a model, score it on unseen pictures and draw its detections
    Demo(demo::Args),
    /// Run the tests with and without libtorch, and check which crates depend on which
    Test(test::Args),
    /// Build the full program at target/release/gridsight
    Build(program::Args),
    /// Install the program so that it outlives this checkout
    Install(install::Args),
    /// Download datasets and models into data/, or list them
    Data(data::Args),
    /// Run the benchmarks and print one table
    Bench(bench::Args),
    /// Check that each feature builds alone
    Features,
    /// Remake the answers of pycocotools and ONNX Runtime that tests keep
    Fixtures,
    /// Only get libtorch, so that plain cargo commands work
    Libtorch,
    /// Only set up the Python environment of the peers and linters, in target/peers
    Peers,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match run(cli.task, &Workspace::new(cli.libtorch)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task, workspace: &Workspace) -> anyhow::Result<()> {
    let show = |made: PathBuf| println!("{}", made.display());
    match task {
        Task::Demo(args) => demo::run(workspace, &args),
        Task::Test(args) => test::run(workspace, &args),
        Task::Build(args) => program::build(workspace, &args).map(show),
        Task::Install(args) => install::run(workspace, &args),
        Task::Data(args) => data::run(workspace, &args),
        Task::Bench(args) => bench::run(workspace, &args),
        Task::Features => features::run(workspace),
        Task::Fixtures => fixtures::run(workspace),
        Task::Libtorch => libtorch::provide(workspace).map(|libtorch| show(libtorch.folder)),
        Task::Peers => python::peers(workspace).map(show),
    }
}
