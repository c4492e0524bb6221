//! The list of what can be downloaded. data/catalog.toml explains its fields.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Catalog(BTreeMap<String, Entry>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub(super) about: String,
    source: String,
    pub(super) licence: String,
    digests: String,
    tried: bool,
    pub(super) files: Vec<Download>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Download {
    pub(super) url: String,
    pub(super) sha256: Option<String>,
    pub(super) unpack: Option<Unpack>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Unpack {
    /// The folder in the archive that becomes the entry's own.
    pub(super) folder: PathBuf,
    /// The paths within that folder to keep; all, if there are none.
    pub(super) keep: Vec<PathBuf>,
    /// The digest of what is kept.
    pub(super) sha256: Option<String>,
}

impl Catalog {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let text = gridsight_files::read_text(path, 1 << 20)?;
        let catalog: Self = toml::from_str(&text).with_context(|| path.display().to_string())?;
        for file in catalog.0.values().flat_map(|entry| &entry.files) {
            let digest =
                file.sha256.as_ref().or(file.unpack.as_ref().and_then(|it| it.sha256.as_ref()));
            let is_hex = |digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f');
            ensure!(
                digest.is_some_and(|digest| digest.len() == 64 && digest.bytes().all(is_hex)),
                "{}: {} needs a sha256 of 64 lower-case hexadecimal digits",
                path.display(),
                file.url
            );
        }
        Ok(catalog)
    }

    pub(super) fn entry(&self, name: &str) -> Result<&Entry> {
        self.0.get(name).with_context(|| {
            let names: Vec<_> = self.0.keys().map(String::as_str).collect();
            format!("the catalog has no `{name}`; it has {}", names.join(", "))
        })
    }
}

impl fmt::Display for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, entry) in &self.0 {
            writeln!(f, "{name:14}{}{}", entry.about, if entry.tried { "" } else { " *" })?;
        }
        if self.0.values().any(|entry| !entry.tried) {
            writeln!(f, "\n* Not yet tried against its real host.")?;
        }
        Ok(())
    }
}

impl Entry {
    /// The note that is left beside the files.
    pub(super) fn credits(&self) -> String {
        let Self { about, source, licence, digests, .. } = self;
        format!("{about}\nSource: {source}\nLicence: {licence}\nChecked against: {digests}\n")
    }
}

impl Download {
    /// The last part of the address.
    pub(super) fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }
}
