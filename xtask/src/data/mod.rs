//! `cargo xtask data`: downloads what data/catalog.toml lists.

mod archive;
mod catalog;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use self::catalog::{Catalog, Download, Entry};
use crate::workspace::Workspace;
use crate::{folders, process};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to download; with none, the catalog is listed
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    source: Source,
}

/// Where downloads come from and go to.
#[derive(clap::Args)]
pub(crate) struct Source {
    /// Fetch https://HOST/PATH from URL/HOST/PATH instead
    #[arg(long, value_name = "URL", env = "GRIDSIGHT_MIRROR")]
    #[allow(rustdoc::bare_urls, reason = "it is a line of help")]
    mirror: Option<String>,
    /// The folder for downloads [default: data]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// The list of what can be downloaded [default: data/catalog.toml]
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
}

pub(crate) fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let catalog = args.source.catalog(workspace)?;
    if args.names.is_empty() {
        print!("{catalog}");
    }
    // A mistyped name shows before a long download does.
    args.names.iter().try_for_each(|name| catalog.entry(name).map(drop))?;
    for name in &args.names {
        println!("{}", args.source.get(workspace, name)?.display());
    }
    Ok(())
}

impl Source {
    /// The folder of the entry `name`, which is downloaded unless that folder exists.
    pub(crate) fn get(&self, workspace: &Workspace, name: &str) -> Result<PathBuf> {
        let catalog = self.catalog(workspace)?;
        let entry = catalog.entry(name)?;
        let into = self.into.clone().unwrap_or_else(|| workspace.root.join("data"));
        let folder = std::path::absolute(into)?.join(name);
        if folder.exists() {
            eprintln!("{name} is already there; remove its folder to download it again");
            return Ok(folder);
        }
        // Finished downloads wait here, so that a failure in the last does not cost the first.
        let waiting = folders::beside(&folder, "downloads");
        process::announce(format!(
            "Downloading {name}: {}\nLicence: {}",
            entry.about, entry.licence
        ));
        let made = folders::make_once(&folder, |draft| self.fill(entry, &waiting, draft));
        if made.is_ok() || folders::entries(&waiting).is_empty() {
            folders::remove(&waiting)?;
        }
        made.map(|()| folder)
    }

    fn catalog(&self, workspace: &Workspace) -> Result<Catalog> {
        Catalog::open(&self.catalog.clone().unwrap_or(workspace.root.join("data/catalog.toml")))
    }

    fn fill(&self, entry: &Entry, waiting: &Path, draft: &Path) -> Result<()> {
        for file in &entry.files {
            self.fetch(file, &waiting.join(file.name()))?;
        }
        for file in &entry.files {
            let path = waiting.join(file.name());
            let Some(unpack) = &file.unpack else {
                folders::copy(&path, &draft.join(file.name()), &|_| true)?;
                continue;
            };
            eprintln!("Unpacking {}", file.name());
            let failed = || format!("cannot unpack {}", file.url);
            let names = archive::unpack(&path, unpack, draft).with_context(failed)?;
            if let Some(expected) = &unpack.sha256 {
                let actual = archive::contents_sha256(draft, &names)?;
                ensure!(
                    actual == *expected,
                    "{} is corrupt or has changed: the SHA-256 of its contents is {actual}, not \
                     {expected}",
                    file.url
                );
            }
        }
        Ok(gridsight_files::write(&draft.join("SOURCE.txt"), entry.credits())?)
    }

    fn fetch(&self, file: &Download, path: &Path) -> Result<()> {
        let sha256 = file.sha256.as_deref();
        if sha256.is_some() && gridsight_fetch::file_sha256(path).ok().as_deref() == sha256 {
            return Ok(());
        }
        let mirror = self.mirror.as_deref().filter(|mirror| !mirror.is_empty());
        let url = match mirror.zip(file.url.split_once("://")) {
            Some((mirror, (_, place))) => format!("{}/{place}", mirror.trim_end_matches('/')),
            None => file.url.clone(),
        };
        let layout = "{msg:30!} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(layout)?);
        bar.set_message(file.name().to_owned());
        let outcome = gridsight_fetch::download(&url, path, sha256, |progress| {
            bar.set_length(progress.total.unwrap_or(progress.received));
            bar.set_position(progress.received);
        });
        bar.finish_and_clear();
        match outcome {
            Ok(()) => eprintln!("Downloaded {}", file.name()),
            Err(error @ gridsight_fetch::Error::Unreachable { .. }) if mirror.is_none() => {
                anyhow::bail!("{error}\nIf that host is out of reach, --mirror URL names another")
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
