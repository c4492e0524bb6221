//! What tests share: real data, the programs that they compare with, and a small web server.
//!
//! A test that calls [`reference`](fn@reference) or [`peer`] is marked
//! `#[ignore = "needs GRIDSIGHT_REFERENCE"]`, so it shows as skipped. `cargo xtask test` runs such
//! tests too when that variable is set.

mod server;

use std::path::PathBuf;
use std::process::Command;

pub use server::{Server, reply};

/// The path of `name` in the folder of reference data, such as `data/bccd`.
pub fn reference(name: &str) -> PathBuf {
    let folder = std::env::var_os("GRIDSIGHT_REFERENCE").expect("GRIDSIGHT_REFERENCE is not set");
    let path = PathBuf::from(folder).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// The program `name` of the Python environment that holds the peers, such as `python`.
/// `cargo xtask test` sets that environment up.
pub fn peer(name: &str) -> Command {
    let program =
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/bin").join(name);
    assert!(program.exists(), "{} is missing; `cargo xtask test` installs it", program.display());
    Command::new(program)
}

/// Runs `command`, which must succeed, and returns its standard output.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Whether the `PATH` lacks ffmpeg. If so, it says that the calling test is skipped.
pub fn lacks_ffmpeg() -> bool {
    let is_missing = std::process::Command::new("ffmpeg").arg("-version").output().is_err();
    if is_missing {
        eprintln!("skipped: this test needs ffmpeg");
    }
    is_missing
}
