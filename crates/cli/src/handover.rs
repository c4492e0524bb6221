//! Handing the work that needs libtorch to a second program.
//!
//! Merely loading libtorch takes ten times as long as a whole detection. So the pure-Rust build
//! can be installed as `gridsight`, with the build that links libtorch beside it.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use clap::ArgMatches;
use gridsight::{Device, Engine};

const COMPANION: &str = "gridsight-torch";
/// One of these exists wherever an NVIDIA GPU can be used: on Linux itself, and under WSL.
const GPU_DRIVERS: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];

/// Replaces this process with the companion, if the command calls for it and it is there.
pub(crate) fn to_torch_build(arguments: &ArgMatches) -> anyhow::Result<()> {
    let Ok(program) = env::current_exe() else { return Ok(()) };
    let companion = program.with_file_name(COMPANION);
    let is_other_program = companion.canonicalize().is_ok_and(|real| real != program);
    if !is_other_program || !calls_for_torch(arguments) {
        return Ok(());
    }
    let mut command = Command::new(&companion);
    // OpenMP reads this as it loads. Its default spins so long that one busy core slows training
    // tenfold, and the shorter wait costs an idle machine nothing.
    if ["GOMP_SPINCOUNT", "OMP_WAIT_POLICY"].iter().all(|name| env::var_os(name).is_none()) {
        command.env("GOMP_SPINCOUNT", "60000");
    }
    let failure = command.arg0("gridsight").args(env::args_os().skip(1)).exec();
    Err(failure).with_context(|| format!("cannot start {}", companion.display()))
}

fn calls_for_torch(arguments: &ArgMatches) -> bool {
    let Some((command, flags)) = arguments.subcommand() else { return false };
    match (flags.try_get_one("backend").ok().flatten(), flags.try_get_one("device").ok().flatten())
    {
        (Some(Engine::Torch), _) | (Some(Engine::Auto), Some(Device::Cuda(_))) => true,
        (Some(Engine::Auto), Some(Device::Auto)) => {
            GPU_DRIVERS.iter().any(|driver| Path::new(driver).exists())
        }
        _ => matches!(command, "train" | "bench-train"),
    }
}
