//! `cargo xtask fixtures`: has other programs compute again the answers that tests keep.

use std::process::Command;

use anyhow::Result;

use crate::workspace::Workspace;
use crate::{process, python};

/// Each holds a `remake.py` that rewrites the files beside it.
const FOLDERS: [&str; 2] = ["crates/metrics/tests/fixtures", "crates/onnx/tests/fixtures"];

pub(crate) fn run(workspace: &Workspace) -> Result<()> {
    let python = python::peers(workspace)?;
    for folder in FOLDERS {
        process::announce(format!("Remaking {folder}"));
        let script = workspace.root.join(folder).join("remake.py");
        process::run(Command::new(&python).arg(script).current_dir(&workspace.root))?;
    }
    Ok(())
}
