//! `cargo xtask test`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{Workspace, path_from_env};
use crate::{dependencies, folders, libtorch, process, program, python};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,
}

pub(crate) fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    dependencies::check(workspace)?;
    let reference = path_from_env("GRIDSIGHT_REFERENCE");
    if let Some(folder) = &reference {
        ensure!(folder.is_dir(), "GRIDSIGHT_REFERENCE is {}, which is no folder", folder.display());
        python::peers(workspace)?;
    }
    let libtorch = libtorch::provide(workspace)?.folder;
    let cargo_test = |choice: &[&str]| {
        let mut cargo = workspace.cargo();
        // Naming all packages gives the dependencies the same features, so both runs share them.
        cargo.env("LIBTORCH", &libtorch).args(["test", "--workspace", "--no-fail-fast"]);
        cargo.args(choice).arg("--").args(&args.filter);
        cargo
    };
    let built = workspace.target_folder()?.join("debug/gridsight");
    let installed = workspace.target_folder()?.join("handover");
    folders::remove(&installed)?;

    process::announce("Testing everything, with libtorch");
    let mut with_torch = cargo_test(&["--features=torch"]);
    if let Some(folder) = reference {
        // Tests run in their crates' folders, so they get the absolute path.
        with_torch.env("GRIDSIGHT_REFERENCE", folder).arg("--include-ignored");
    }
    process::run(&mut with_torch)?;
    program::replace(&built, &installed.join(program::COMPANION))?;

    process::announce("Testing the program without libtorch");
    process::run(&mut cargo_test(&["--test=cli"]))?;
    program::replace(&built, &installed.join("gridsight"))?;

    if args.filter.is_none() {
        process::announce("Testing the two together, as they are installed");
        check_handover(&installed).context("the program did not hand training over")?;
    }
    folders::remove(&installed)
}

/// Trains through the pure-Rust program in `folder`, and runs the model with its companion gone.
fn check_handover(folder: &Path) -> Result<()> {
    let gridsight = |line: &str| {
        let mut command = Command::new(folder.join("gridsight"));
        // The programs must start without the library path that cargo sets.
        command.current_dir(folder).env_remove("LD_LIBRARY_PATH");
        process::output(command.args(line.split(' ')))
    };
    gridsight("generate shapes --train 8 --val 4 --test 0 --size 64x64")?;
    gridsight("train shapes --model nano --size 64 --epochs 1 --out run")?;
    fs::remove_file(folder.join(program::COMPANION))?;
    let found = gridsight("detect run/last.safetensors shapes/images/val --format jsonl")?;
    ensure!(found.lines().count() == 4, "four pictures gave these lines: {found}");
    Ok(())
}
