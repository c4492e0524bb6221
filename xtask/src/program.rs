//! Building the program, and putting copies of it in place.
//!
//! Loading libtorch takes longer than most commands do. So for a CPU, `gridsight` is built without
//! it, and hands training over to a `gridsight-torch` beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::libtorch::{self, Flavour, Libtorch};
use crate::workspace::Workspace;
use crate::{folders, process};

/// The build with libtorch, which the pure-Rust one hands over to.
pub(crate) const COMPANION: &str = "gridsight-torch";

#[derive(Default, clap::Args)]
pub(crate) struct Args {
    /// Make one program that always loads libtorch, as is done anyway with CUDA
    #[arg(long)]
    pub(crate) single: bool,
}

/// Builds the full program and returns its path.
pub(crate) fn build(workspace: &Workspace, args: &Args) -> Result<PathBuf> {
    build_on(workspace, args, &libtorch::provide(workspace)?, None)
}

/// Builds the full program, which looks for `libtorch` in `rpath` if that is given.
pub(crate) fn build_on(
    workspace: &Workspace,
    args: &Args,
    libtorch: &Libtorch,
    rpath: Option<&Path>,
) -> Result<PathBuf> {
    process::announce("Building; the first time takes several minutes");
    let mut cargo = cargo_build(workspace, "gridsight");
    cargo.env("LIBTORCH", &libtorch.folder).envs(rpath.map(|folder| ("GRIDSIGHT_RPATH", folder)));
    process::run(cargo.arg("--features=torch"))?;
    let program = workspace.target_folder()?.join("release/gridsight");
    // With a GPU nearly every command needs libtorch, so a second program would gain nothing.
    if args.single || libtorch.flavour == Flavour::Cuda {
        remove_companion(&program)?;
        return Ok(program);
    }
    replace(&program, &program.with_file_name(COMPANION))?;
    build_without_torch(workspace)
}

/// Builds the pure-Rust program and returns its path.
pub(crate) fn build_without_torch(workspace: &Workspace) -> Result<PathBuf> {
    process::run(&mut cargo_build(workspace, "gridsight"))?;
    Ok(workspace.target_folder()?.join("release/gridsight"))
}

/// The command that builds the program `binary` for release.
pub(crate) fn cargo_build(workspace: &Workspace, binary: &str) -> Command {
    let mut cargo = workspace.cargo();
    cargo.args(["build", "--release", "--bin", binary]);
    // Naming the same packages each time gives the dependencies the same features, so that they
    // are compiled once for both programs and the benchmarks.
    let packages = ["gridsight-cli", "gridsight-train", "gridsight-benches"];
    cargo.args(packages.map(|name| format!("--package={name}")));
    cargo
}

/// Copies the program `from` to `to`, and its companion too if there is one and it is `wanted`.
pub(crate) fn copy(from: &Path, to: &Path, companion_wanted: bool) -> Result<()> {
    let companion = from.with_file_name(COMPANION);
    if companion_wanted && companion.exists() {
        replace(&companion, &to.with_file_name(COMPANION))?;
    } else {
        remove_companion(to)?;
    }
    replace(from, to)
}

fn remove_companion(program: &Path) -> Result<()> {
    let stale = program.with_file_name(COMPANION);
    if stale.exists() {
        fs::remove_file(&stale).with_context(|| format!("cannot remove {}", stale.display()))?;
    }
    Ok(())
}

/// Copies an executable in one step, which works even while the old one runs.
pub(crate) fn replace(from: &Path, to: &Path) -> Result<()> {
    let draft = folders::beside(to, "partial");
    fs::create_dir_all(to.parent().unwrap_or(to))
        .and_then(|()| fs::copy(from, &draft))
        .and_then(|_| fs::rename(&draft, to))
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_without_its_companion_leaves_no_stale_one() {
        let folder = tempfile::tempdir().unwrap();
        let from = folder.path().join("gridsight");
        let bin = folder.path().join("bin");
        fs::write(&from, "light").unwrap();
        fs::write(from.with_file_name(COMPANION), "full").unwrap();
        let to = bin.join("gridsight");
        copy(&from, &to, true).unwrap();
        assert_eq!(fs::read(bin.join(COMPANION)).unwrap(), b"full");
        copy(&from, &to, false).unwrap();
        assert_eq!(fs::read(&to).unwrap(), b"light");
        assert_eq!(folders::entries(&bin), [to]);
    }
}
