//! `cargo xtask data`: downloads what data/catalog.toml lists.

mod archive;
mod catalog;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gridsight_fetch::{Download, Error};
use indicatif::{ProgressBar, ProgressStyle};

use self::catalog::{Catalog, Entry, File};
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
    for name in &args.names {
        catalog.entry(name)?;
    }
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
        // Downloads wait here, whole or in part, so that the run after a failure goes on from them.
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

    fn fetch(&self, file: &File, path: &Path) -> Result<()> {
        let download = Download::new(&file.url, file.sha256.as_deref())
            .or_from(&file.other_urls)
            .through_mirror(self.mirror.as_deref());
        let layout = "{msg:30!} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(layout)?);
        bar.set_message(file.name().to_owned());
        let outcome = download.save(path, |progress| match progress.retry_in {
            Some(wait) => bar.suspend(|| eprintln!("Trying again in {:.1} s", wait.as_secs_f32())),
            None => {
                bar.set_length(progress.total.unwrap_or(progress.received));
                bar.set_position(progress.received);
            }
        });
        bar.finish_and_clear();
        match outcome {
            Ok(()) => eprintln!("Got {}", file.name()),
            Err(error @ (Error::Unreachable { .. } | Error::Everywhere(_)))
                if self.mirror.is_none() =>
            {
                anyhow::bail!("{error}\nIf that host is out of reach, --mirror URL names another")
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
