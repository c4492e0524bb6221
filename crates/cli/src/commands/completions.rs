//! `gridsight completions`.

use std::io::Write;

use clap_complete::Shell;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub(crate) fn run(args: Args, mut grammar: clap::Command) -> anyhow::Result<()> {
    // Through a buffer, as the generator panics when a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut grammar, "gridsight", &mut script);
    Ok(crate::output::stdout().write_all(&script)?)
}
