//! Getting ready for a command that needs libtorch.
//!
//! Merely loading libtorch takes ten times as long as a whole detection. So the pure-Rust build
//! can be installed as `gridsight`, and hands such commands over to the build that links libtorch,
//! which lies beside it.

use std::path::Path;

use clap::ArgMatches;
use gridsight::{Device, Engine};

/// One of these exists wherever an NVIDIA GPU can be used: on Linux itself, and under WSL.
const GPU_DRIVERS: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];

/// If the command needs libtorch, replaces this process with the build that has it, if it is there.
#[cfg(not(feature = "torch"))]
pub(crate) fn prepare_for_torch(arguments: &ArgMatches) -> anyhow::Result<()> {
    use std::env;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use anyhow::Context;

    let Ok(program) = env::current_exe() else { return Ok(()) };
    let companion = program.with_file_name("gridsight-torch");
    let is_other_program = companion.canonicalize().is_ok_and(|real| real != program);
    if !is_other_program || !needs_torch(arguments) {
        return Ok(());
    }
    let failure = Command::new(&companion).arg0("gridsight").args(env::args_os().skip(1)).exec();
    Err(failure).with_context(|| format!("cannot start {}", companion.display()))
}

/// If the command needs libtorch, tunes the process for it, and says if `auto` passes a GPU over.
#[cfg(feature = "torch")]
pub(crate) fn prepare_for_torch(arguments: &ArgMatches) -> anyhow::Result<()> {
    use gridsight::torch::{Launch, keep_freed_memory, unsupported_gpu};

    if !needs_torch(arguments) {
        return Ok(());
    }
    keep_freed_memory();
    if flag(arguments, "device") == Some(Device::Auto) {
        let trains = arguments.subcommand_name() == Some("train");
        let launch = if trains { Launch::from_environment()? } else { None };
        if let Some(reason) = unsupported_gpu(launch.map_or(0, |launch| launch.own_gpu())) {
            crate::progress::note(format_args!("note: {reason}, so the CPU is used"));
        }
    }
    Ok(())
}

fn needs_torch(arguments: &ArgMatches) -> bool {
    match (flag(arguments, "backend"), flag(arguments, "device")) {
        (Some(Engine::Torch), _) | (Some(Engine::Auto), Some(Device::Cuda(_))) => true,
        (Some(Engine::Auto), Some(Device::Auto)) => {
            GPU_DRIVERS.iter().any(|driver| Path::new(driver).exists())
        }
        _ => matches!(arguments.subcommand_name(), Some("train" | "bench-train")),
    }
}

/// The value of one of the subcommand's flags, if it has that flag.
fn flag<T: Copy + Send + Sync + 'static>(arguments: &ArgMatches, name: &str) -> Option<T> {
    let (_, flags) = arguments.subcommand()?;
    flags.try_get_one(name).ok()?.copied()
}
