//! `cargo xtask install`: the program, its libtorch and its completions, outside the checkout.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::libtorch::{self, VERSION};
use crate::workspace::{Workspace, path_from_env};
use crate::{process, program};

/// Each shell, and where under a `share` folder it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/gridsight"),
    ("fish", "fish/vendor_completions.d/gridsight.fish"),
    ("zsh", "zsh/site-functions/_gridsight"),
];

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// Install into DIR/bin and DIR/share [default: cargo's bin folder, and ~/.local/share]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Leave out libtorch: the program then cannot train or use a GPU
    #[arg(long, conflicts_with = "single")]
    no_torch: bool,
    #[command(flatten)]
    build: program::Args,
}

pub(crate) fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let (root, share) = match &args.root {
        Some(root) => (std::path::absolute(root)?, std::path::absolute(root.join("share"))?),
        None => users_folders().context("there is no home folder; give --root DIR")?,
    };
    let built = if args.no_torch {
        program::build_without_torch(workspace)?
    } else {
        let libtorch = libtorch::provide(workspace)?;
        let name = format!("gridsight/libtorch-{VERSION}-{}", libtorch.flavour.name());
        let lasting = share.join(name);
        process::announce(format!("Keeping libtorch in {}", lasting.display()));
        let rpath = libtorch.copy_libraries(&lasting)?;
        program::build_on(workspace, &args.build, &libtorch, Some(&rpath))?
    };

    let program = root.join("bin/gridsight");
    program::copy(&built, &program, !args.no_torch)?;
    println!("Installed {}", program.display());
    for (shell, place) in COMPLETIONS {
        let path = share.join(place);
        write_completions(&program, shell, &path)?;
        println!("Completions for {shell} are in {}", path.display());
    }
    println!("zsh finds them once that folder is in its fpath.");
    Ok(())
}

/// The root that cargo installs into, and the user's `share` folder.
fn users_folders() -> Option<(PathBuf, PathBuf)> {
    let at_home = |name| Some(env::home_dir()?.join(name));
    let root = path_from_env("CARGO_INSTALL_ROOT").or_else(|| path_from_env("CARGO_HOME"));
    let share = path_from_env("XDG_DATA_HOME").or_else(|| at_home(".local/share"));
    root.or_else(|| at_home(".cargo")).zip(share)
}

fn write_completions(program: &Path, shell: &str, path: &Path) -> Result<()> {
    // Without cargo's library path, this also shows that the program starts on its own.
    let mut command = Command::new(program);
    command.env_remove("LD_LIBRARY_PATH").args(["completions", shell]);
    Ok(gridsight_files::write(path, process::output(&mut command)?)?)
}
