//! `cargo xtask bench`: builds the program and the suite in benches/, and runs one on the other.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::workspace::Workspace;
use crate::{libtorch, process, program, python};

const SUITE: &str = "gridsight-benches";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the rows whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Also time the peers on the same inputs, having checked their answers
    #[arg(long)]
    peers: bool,
    /// Instead, time inference and training on the GPU beside PyTorch
    #[arg(long)]
    gpu: bool,
    /// Compare with the JSON file of an earlier run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Where the JSON file goes [default: a new file in runs/]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The Python that has the peers [default: one set up in target/peers]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    /// List the rows' names and stop
    #[arg(long)]
    list: bool,
}

pub(crate) fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let program = program::build(workspace, &program::Args::default())?;
    let mut build = program::cargo_build(workspace, SUITE);
    build.arg("--features=torch").env("LIBTORCH", libtorch::provide(workspace)?.folder);
    process::run(&mut build)?;
    let mut suite = Command::new(program.with_file_name(SUITE));
    suite.arg("--root").arg(&workspace.root);
    suite.args(args.gpu.then_some("--gpu")).args(args.list.then_some("--list"));
    for (flag, path) in [("--baseline", &args.baseline), ("--out", &args.out)] {
        if let Some(path) = path {
            suite.arg(flag).arg(path);
        }
    }
    if (args.peers || args.gpu) && !args.list {
        // The GPU's one peer is PyTorch, which the user's Python may well have.
        let own = (args.gpu && python::torch_folder().is_some()).then(python::program);
        let named = args.python.clone().or(own);
        suite.arg("--python").arg(named.map_or_else(|| python::peers(workspace), Ok)?);
    }
    process::run(suite.args(&args.filters))
}
