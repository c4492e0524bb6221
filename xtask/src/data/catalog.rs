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
    pub(super) files: Vec<File>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) url: String,
    #[serde(default)]
    pub(super) other_urls: Vec<String>,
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

impl File {
    /// The last part of the address.
    pub(super) fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ours() -> Catalog {
        Catalog::open(&crate::Workspace::new(None).root.join("data/catalog.toml")).unwrap()
    }

    #[test]
    fn darknets_old_addresses_are_only_a_last_resort() {
        for file in ours().0.values().flat_map(|entry| &entry.files) {
            assert!(!file.url.contains("pjreddie.com/media"), "{}", file.url);
            assert!(file.other_urls.iter().all(|url| url.ends_with(file.name())), "{}", file.url);
        }
    }

    #[test]
    #[ignore = "needs GRIDSIGHT_REFERENCE"]
    fn yolov3_tinys_cfg_has_the_mask_that_its_weights_were_trained_with() {
        let latest = gridsight_testing::reference("models/cfg/yolov3-tiny.cfg");
        let trained =
            std::fs::read_to_string(latest).unwrap().replace("mask = 0,1,2", "mask = 1,2,3");
        let mut digest = gridsight_fetch::Sha256::default();
        digest.update(trained.as_bytes());
        assert_eq!(ours().0["yolov3-tiny"].files[0].sha256, Some(digest.finish()));
    }
}
