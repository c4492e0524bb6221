//! The checkout: its folders, and cargo run inside it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::libtorch::Flavour;
use crate::process;

pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    /// The libtorch that was asked for, if any.
    pub(crate) flavour: Option<Flavour>,
}

/// The path in the environment variable `name`, unless it is unset or empty.
pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

impl Workspace {
    pub(crate) fn new(flavour: Option<Flavour>) -> Self {
        // cargo says where the package is now; the compiled-in path is stale after a move.
        let package = path_from_env("CARGO_MANIFEST_DIR");
        let package = package.as_deref().unwrap_or(Path::new(env!("CARGO_MANIFEST_DIR")));
        Self { root: package.parent().unwrap_or(package).into(), flavour }
    }

    /// cargo, as if it were typed at the root.
    pub(crate) fn cargo(&self) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        // Build scripts watch the variables that `cargo run` set for xtask, and would run again.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                cargo.env_remove(&name);
            }
        }
        cargo.current_dir(&self.root);
        cargo
    }

    /// What `cargo metadata` says of the workspace's own packages.
    pub(crate) fn metadata(&self) -> Result<Value> {
        let json =
            process::output(self.cargo().args(["metadata", "--format-version=1", "--no-deps"]))?;
        Ok(serde_json::from_str(&json)?)
    }

    /// Where cargo builds.
    pub(crate) fn target_folder(&self) -> Result<PathBuf> {
        let metadata = self.metadata()?;
        let target = metadata["target_directory"].as_str().context("cargo has no target folder")?;
        Ok(target.into())
    }
}
