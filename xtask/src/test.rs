//! `cargo xtask test`.

use anyhow::{Result, ensure};

use crate::workspace::{Workspace, path_from_env};
use crate::{arrows, libtorch, process, python};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,
}

pub(crate) fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    arrows::check(&workspace.metadata()?)?;
    let reference = path_from_env("GRIDSIGHT_REFERENCE");
    if let Some(folder) = &reference {
        ensure!(folder.is_dir(), "GRIDSIGHT_REFERENCE is {}, which is no folder", folder.display());
        python::peers(workspace)?;
    }
    let mut cargo = workspace.cargo();
    cargo.env("LIBTORCH", libtorch::provide(workspace)?.folder);
    cargo.args(["test", "--workspace", "--features=torch", "--no-fail-fast", "--"]);
    cargo.args(&args.filter);
    if let Some(folder) = reference {
        // Tests run in their crates' folders, so they get the absolute path.
        cargo.env("GRIDSIGHT_REFERENCE", folder).arg("--include-ignored");
    }
    process::run(&mut cargo)
}
