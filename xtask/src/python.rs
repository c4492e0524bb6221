//! Python, which the tasks need for pip and for the peers, and gridsight never does.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::workspace::Workspace;
use crate::{folders, process};

/// The user's Python: `PYTHON`, or `python3` on the path.
pub(crate) fn program() -> PathBuf {
    env::var_os("PYTHON").filter(|name| !name.is_empty()).map_or("python3".into(), PathBuf::from)
}

pub(crate) fn python() -> Command {
    Command::new(program())
}

/// The folder of the `torch` package in the user's Python, found without importing it.
pub(crate) fn torch_folder() -> Option<PathBuf> {
    let script = "import importlib.util as u; print(u.find_spec('torch').origin)";
    let module = process::probe(python().args(["-c", script]))?;
    Path::new(&module).parent().map(PathBuf::from)
}

/// Sets up the environment that holds the peers and linters, and returns its `python`.
pub(crate) fn peers(workspace: &Workspace) -> Result<PathBuf> {
    let folder = workspace.root.join("target/peers");
    let program = folder.join("bin/python");
    let stamp = folder.join("installed.txt");
    let requirements = workspace.root.join("benches/peers/requirements.txt");
    let wanted = gridsight_files::read_text(&requirements, 1 << 20)?;
    // A link is an environment that the user keeps themselves.
    let ready = folder.is_symlink() || fs::read_to_string(&stamp).is_ok_and(|had| had == wanted);
    if ready && program.exists() {
        return Ok(program);
    }
    process::announce(format!("Installing the peers (6 GB) into {}", folder.display()));
    if !(program.exists() && folder.join("bin/pip").exists()) {
        folders::remove(&folder)?;
        process::run(python().args(["-m", "venv"]).arg(&folder))
            .context("the peers need Python with its venv module (Debian: python3-venv)")?;
    }
    let install = ["-m", "pip", "install", "--no-compile", "--requirement"];
    process::run(Command::new(&program).args(install).arg(&requirements))?;
    gridsight_files::write(&stamp, wanted)?;
    Ok(program)
}
