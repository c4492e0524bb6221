//! `cargo xtask fixtures`: has other programs compute again the answers that tests keep.

use std::process::Command;

use anyhow::Result;

use crate::workspace::Workspace;
use crate::{process, python};

/// Each rewrites its crate's `tests/fixtures`.
const SCRIPTS: [&str; 2] =
    ["crates/metrics/tests/fixtures/remake.py", "crates/onnx/tests/references/fixtures.py"];

pub(crate) fn run(workspace: &Workspace) -> Result<()> {
    let python = python::peers(workspace)?;
    for script in SCRIPTS {
        process::announce(format!("Running {script}"));
        process::run(Command::new(&python).arg(script).current_dir(&workspace.root))?;
    }
    Ok(())
}
