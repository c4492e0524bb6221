//! Finding or getting libtorch, and linking it at `.libtorch`, where cargo looks.

mod gpu;
mod inspect;
mod wheels;

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink as link_folder;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link_folder;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub(crate) use inspect::{Libtorch, VERSION};

use self::gpu::Gpu;
use crate::workspace::{Workspace, path_from_env};
use crate::{folders, process, python};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Flavour {
    Cpu,
    Cuda,
}

impl Flavour {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        }
    }
}

/// A fit libtorch: the one in `LIBTORCH`, or at `.libtorch`, or from Python's PyTorch, or from pip.
pub(crate) fn provide(workspace: &Workspace) -> Result<Libtorch> {
    let link = workspace.root.join(".libtorch");
    // Without the user's own value, .cargo/config.toml has set the variable to the link.
    let named = path_from_env("LIBTORCH").filter(|folder| *folder != link);
    let gpu = Gpu::of_this_machine();
    let for_this_machine = if gpu == Gpu::Usable { Flavour::Cuda } else { Flavour::Cpu };
    let wanted = workspace.flavour.unwrap_or(for_this_machine);
    if let Some(folder) = named {
        return own(&folder, wanted, workspace, "unset LIBTORCH");
    }
    if link.is_dir() && !link.is_symlink() {
        return own(&link, wanted, workspace, "remove it");
    }
    if let (Gpu::Unusable(advice), None) = (&gpu, workspace.flavour) {
        eprintln!("warning: building for the CPU: {advice}");
    }
    // A CUDA libtorch stays when no GPU is seen, as on the login node of a cluster.
    let any_will_do = gpu == Gpu::Absent && workspace.flavour.is_none();
    let suits = |now: &Libtorch| now.flavour == wanted || any_will_do;
    if let Some(linked) = Libtorch::inspect(&link).ok().filter(suits) {
        return Ok(linked);
    }

    let folder = obtain(wanted)?;
    forget_other_flavour(workspace, wanted)?;
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    link_folder(&folder, &link)
        .with_context(|| format!("cannot make the link {}", link.display()))?;
    process::announce(format!(
        "Using libtorch {VERSION} ({}) in {}",
        wanted.name(),
        folder.display()
    ));
    Libtorch::inspect(&link)
}

/// torch-sys does not notice another libtorch behind the same path, so its builds are removed.
fn forget_other_flavour(workspace: &Workspace, flavour: Flavour) -> Result<()> {
    let stamp = workspace.root.join("target/libtorch-flavour");
    if fs::read_to_string(&stamp).is_ok_and(|before| before != flavour.name()) {
        for profile in ["--profile=dev", "--profile=release"] {
            process::run(workspace.cargo().args(["clean", "--package=torch-sys", profile]))?;
        }
    }
    Ok(gridsight_files::write(&stamp, flavour.name())?)
}

/// A libtorch that the user put there, which is never changed.
fn own(folder: &Path, wanted: Flavour, workspace: &Workspace, remedy: &str) -> Result<Libtorch> {
    let advice = format!("{remedy} to have xtask get one");
    let unfit = || format!("cannot use the libtorch in {} ({advice})", folder.display());
    let found = Libtorch::inspect(folder).with_context(unfit)?;
    let clash = workspace.flavour.is_some_and(|asked| asked != found.flavour);
    ensure!(!clash, "{}: it is for {}, not {}", unfit(), found.flavour.name(), wanted.name());
    if wanted == Flavour::Cuda && found.flavour == Flavour::Cpu {
        eprintln!(
            "warning: this machine has a GPU, but {} has no CUDA; {advice}",
            folder.display()
        );
    }
    Ok(found)
}

/// The folder of a libtorch of `flavour`, made in the user's cache unless Python's fits as it is.
fn obtain(flavour: Flavour) -> Result<PathBuf> {
    let name = format!("libtorch/{VERSION}-{}", flavour.name());
    let cached = gridsight_fetch::cache_folder()?.join(name);
    if !cached.exists() {
        let installed = python::torch_folder().filter(|folder| usable(folder, flavour));
        let fits =
            |folder: &PathBuf| Libtorch::inspect(folder).is_ok_and(|it| it.flavour == flavour);
        if let Some(folder) = installed.clone().filter(fits) {
            return Ok(folder);
        }
        folders::make_once(&cached, |draft| {
            match installed {
                Some(torch) => wheels::cut_for_cpu(&torch, &draft.join("torch"))?,
                None => wheels::download(flavour, draft)?,
            }
            Libtorch::inspect(&draft.join("torch")).map(drop)
        })?;
    }
    let folder = cached.join("torch");
    let damaged = || format!("{} is damaged; remove it to get it again", cached.display());
    Ok(Libtorch::inspect(&folder).with_context(damaged)?.folder)
}

/// Whether a libtorch of `flavour` can be had from Python's `torch` folder. Says why not.
fn usable(torch: &Path, flavour: Flavour) -> bool {
    let verdict = match flavour {
        Flavour::Cpu => inspect::check_build(torch),
        Flavour::Cuda => Libtorch::inspect(torch).and_then(|found| {
            ensure!(found.flavour == Flavour::Cuda, "it has no CUDA");
            Ok(())
        }),
    };
    if let Err(why) = &verdict {
        eprintln!("note: passing over {}: {why:#}", torch.display());
    }
    verdict.is_ok()
}
