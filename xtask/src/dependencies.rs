//! Checks which crates depend on which, so that each can be used without the rest.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::process;
use crate::workspace::Workspace;

/// The only packages that may need libtorch with their default features.
const ON_LIBTORCH: [&str; 2] = ["gridsight-torch", "gridsight-train"];

/// A package, and those that it must not depend on, directly or not. Names lack `gridsight-`.
const FORBIDDEN: &[(&str, &[&str])] = &[
    ("backend", &["detect", "image"]),
    ("cpu", &["detect", "image"]),
    ("darknet", &["fetch", "image"]),
    ("data", &["encoding"]),
    ("detect", &["cpu", "data", "fetch", "video"]),
    ("evaluate", &["cpu", "fetch", "recipe"]),
    ("loader", &["encoding"]),
    ("metrics", &["image"]),
    ("model", &["image"]),
    ("onnx", &["fetch", "image"]),
    ("recipe", &["detect", "fetch"]),
    ("video", &["detect", "model"]),
];

/// The most crates that a package may bring without its default features, itself included.
const BUDGETS: [(&str, usize); 2] = [("gridsight-cpu", 60), ("gridsight", 90)];

#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    dependencies: Vec<Dependency>,
    #[serde(default)]
    pub(crate) features: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// `dev`, `build`, or none for an ordinary one.
    kind: Option<String>,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    features: Vec<String>,
}

/// The workspace's own packages.
pub(crate) fn packages(workspace: &Workspace) -> Result<Vec<Package>> {
    Ok(Vec::deserialize(&workspace.metadata()?["packages"])?)
}

/// Fails with every broken rule.
pub(crate) fn check(workspace: &Workspace) -> Result<()> {
    let mut broken = forbidden_dependencies(&packages(workspace)?);
    for (package, most) in BUDGETS {
        let count = count_crates(workspace, package)?;
        process::announce(format!("{package} brings {count} crates, of at most {most}"));
        if count > most {
            broken.push(format!("{package} brings over {most} crates"));
        }
    }
    ensure!(broken.is_empty(), "the crates' dependencies are wrong: {}", broken.join("; "));
    Ok(())
}

fn forbidden_dependencies(packages: &[Package]) -> Vec<String> {
    let mut broken = Vec::new();
    for package in packages {
        let name = package.name.as_str();
        if needs_libtorch(packages, package) && !ON_LIBTORCH.contains(&name) {
            broken.push(format!("{name} needs libtorch to build or test"));
        }
        let rule = FORBIDDEN.iter().find(|(from, _)| name.strip_prefix("gridsight-") == Some(from));
        let Some((_, forbidden)) = rule else { continue };
        for used in reach(packages, package, false) {
            if used.strip_prefix("gridsight-").is_some_and(|used| forbidden.contains(&used)) {
                broken.push(format!("{name} depends on {used}"));
            }
        }
    }
    broken
}

/// Whether `package` or its tests link libtorch without being asked to.
fn needs_libtorch(packages: &[Package], package: &Package) -> bool {
    let required = package.dependencies.iter().filter(|used| !used.optional);
    let own_defaults = package.features.get("default").into_iter().flatten();
    let mut features = required.flat_map(|used| &used.features).chain(own_defaults);
    let used = reach(packages, package, true);
    features.any(|feature| feature == "torch") || used.contains("tch") || used.contains("torch-sys")
}

/// How many crates are compiled for `package` without its default features.
fn count_crates(workspace: &Workspace, package: &str) -> Result<usize> {
    let mut cargo = workspace.cargo();
    cargo.args(["tree", "--edges=normal,build", "--prefix=none", "--no-default-features"]);
    let tree = process::output(cargo.args(["--package", package]))?;
    let crates = tree.lines().map(|line| line.trim_end_matches(" (*)"));
    Ok(crates.collect::<BTreeSet<_>>().len())
}

/// Every package that `start` cannot do without.
fn reach<'a>(packages: &'a [Package], start: &'a Package, with_tests: bool) -> BTreeSet<&'a str> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![(start, with_tests)];
    while let Some((package, with_tests)) = pending.pop() {
        for used in &package.dependencies {
            let counts = !used.optional && (with_tests || used.kind.as_deref() != Some("dev"));
            if counts
                && seen.insert(used.name.as_str())
                && let Some(ours) = packages.iter().find(|package| package.name == used.name)
            {
                pending.push((ours, false));
            }
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn libtorch_is_allowed_only_behind_a_feature() {
        let verdict = |dependency: Value| {
            let packages = json!([
                { "name": "gridsight-torch", "dependencies": [{ "name": "tch" }] },
                { "name": "gridsight-loader", "dependencies": [dependency] },
            ]);
            forbidden_dependencies(&Vec::deserialize(packages).unwrap())
        };
        assert!(verdict(json!({ "name": "gridsight-torch", "optional": true })).is_empty());
        for dependency in [
            json!({ "name": "gridsight-torch" }),
            json!({ "name": "gridsight-torch", "kind": "dev" }),
            json!({ "name": "gridsight", "features": ["torch"] }),
        ] {
            assert_eq!(verdict(dependency), ["gridsight-loader needs libtorch to build or test"]);
        }
        let anchors = verdict(json!({ "name": "gridsight-encoding" }));
        assert_eq!(anchors, ["gridsight-loader depends on gridsight-encoding"]);
    }

    #[test]
    fn this_workspace_keeps_the_rules() {
        assert_eq!(forbidden_dependencies(&packages(&Workspace::new(None)).unwrap()), [""; 0]);
    }
}
