//! `cargo xtask features`: each crate's features must build alone, and so must none.

use anyhow::Result;

use crate::workspace::Workspace;
use crate::{dependencies, process};

pub(crate) fn run(workspace: &Workspace) -> Result<()> {
    for package in dependencies::packages(workspace)? {
        // `torch` turns on all the default features, so the tests' own build covers it.
        let features =
            package.features.keys().filter(|name| !["default", "torch"].contains(&name.as_str()));
        let features: Vec<_> = features.map(String::as_str).collect();
        if features.is_empty() {
            continue;
        }
        for feature in std::iter::once("").chain(features) {
            process::announce(format!("{} with [{feature}]", package.name));
            let mut cargo = workspace.cargo();
            cargo.args(["clippy", "--quiet", "--package", &package.name, "--no-default-features"]);
            process::run(cargo.args(["--features", feature, "--", "--deny=warnings"]))?;
        }
    }
    Ok(())
}
