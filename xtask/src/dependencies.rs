//! Checks which crates depend on which, so that each can be used without the rest.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The only packages that may need libtorch with their default features.
const ON_LIBTORCH: [&str; 2] = ["gridsight-torch", "gridsight-train"];

/// A package, and one that it must not depend on, directly or not.
const APART: [(&str, &str); 6] = [
    ("gridsight-data", "gridsight-encoding"),
    ("gridsight-loader", "gridsight-encoding"),
    ("gridsight-metrics", "gridsight-image"),
    ("gridsight-model", "gridsight-image"),
    ("gridsight-detect", "gridsight-fetch"),
    ("gridsight-darknet", "gridsight-fetch"),
];

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
    #[serde(default)]
    features: BTreeMap<String, Vec<String>>,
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

/// Fails with every broken rule in the output of `cargo metadata --no-deps`.
pub(crate) fn check(metadata: &Value) -> Result<()> {
    let packages = Vec::<Package>::deserialize(&metadata["packages"])?;
    let mut broken = Vec::new();
    for package in &packages {
        let name = package.name.as_str();
        let with_tests = reach(&packages, package, true);
        let asks_for_torch = (package.dependencies.iter().filter(|used| !used.optional))
            .flat_map(|used| &used.features)
            .chain(package.features.get("default").into_iter().flatten())
            .any(|feature| feature == "torch");
        let links_torch = with_tests.contains("tch") || with_tests.contains("torch-sys");
        if (asks_for_torch || links_torch) && !ON_LIBTORCH.contains(&name) {
            broken.push(format!("{name} needs libtorch to build or test"));
        }
        let used = reach(&packages, package, false);
        let crossed = APART.iter().filter(|(from, to)| *from == name && used.contains(to));
        broken.extend(crossed.map(|(from, to)| format!("{from} depends on {to}")));
    }
    ensure!(broken.is_empty(), "the crates' arrows are wrong: {}", broken.join("; "));
    Ok(())
}

/// Every package that `start` cannot do without.
fn reach<'a>(packages: &'a [Package], start: &'a Package, with_tests: bool) -> BTreeSet<&'a str> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![(start, with_tests)]);
    while let Some((package, with_tests)) = pending.pop() {
        for used in &package.dependencies {
            let counts = !used.optional && (with_tests || used.kind.as_deref() != Some("dev"));
            if counts && seen.insert(used.name.as_str()) {
                pending
                    .extend(packages.iter().find(|it| it.name == used.name).map(|it| (it, false)));
            }
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn libtorch_is_allowed_only_behind_a_feature() {
        let verdict = |dependency: Value| {
            check(&json!({ "packages": [
                { "name": "gridsight-torch", "dependencies": [{ "name": "tch" }] },
                { "name": "gridsight-loader", "dependencies": [dependency] },
            ]}))
            .map_err(|error| error.to_string())
        };
        assert!(verdict(json!({ "name": "gridsight-torch", "optional": true })).is_ok());
        for dependency in [
            json!({ "name": "gridsight-torch" }),
            json!({ "name": "gridsight-torch", "kind": "dev" }),
            json!({ "name": "gridsight", "features": ["torch"] }),
        ] {
            assert!(verdict(dependency).unwrap_err().contains("gridsight-loader needs libtorch"));
        }
        let anchors = verdict(json!({ "name": "gridsight-encoding" }));
        assert!(anchors.unwrap_err().contains("depends on gridsight-encoding"));
    }

    #[test]
    fn this_workspace_keeps_the_rules() {
        check(&crate::Workspace::new(None).metadata().unwrap()).unwrap();
    }
}
