//! A scratch folder with a generated dataset, in which the commands run.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use gridsight_testing::{output_of, reference};
use tempfile::TempDir;

pub(super) struct Workshop(TempDir);

impl Workshop {
    /// With the dataset `data`, made by `gridsight generate` with `flags`.
    pub(super) fn new(flags: &str) -> Self {
        let workshop = Self(tempfile::tempdir().unwrap());
        output_of(&mut workshop.command(&format!("generate data {flags}")));
        workshop
    }

    /// With 21 training pictures, on which an epoch takes a moment.
    pub(super) fn tiny() -> Self {
        Self::new("--train 21 --val 5 --test 0 --size 96x64 --classes 2")
    }

    /// With a copy of the files in `released/`, and the dataset that they were trained on.
    pub(super) fn released() -> Self {
        let workshop = Self::new(
            "--train 64 --val 16 --test 0 --size 48 --classes 2 --objects 1 1 --object-size 16 30",
        );
        let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/training/released/.");
        output_of(Command::new("cp").arg("-R").arg(released).arg(workshop.0.path()));
        workshop
    }

    /// Makes the reference folder's `path` appear here as `name`.
    pub(super) fn link(&self, name: &str, path: &str) {
        std::os::unix::fs::symlink(reference(path), self.path(name)).unwrap();
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(super) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(super) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gridsight"));
        command.args(line.split_whitespace());
        self.prepare(command)
    }

    pub(super) fn prepare(&self, mut command: Command) -> Command {
        // Tests run side by side, and OpenMP's idle threads would spin on each other's cores.
        command.current_dir(self.0.path()).env("OMP_NUM_THREADS", "1");
        // A pretrained detector comes from `models`, or not at all: nothing listens on port 1.
        command.env("GRIDSIGHT_MODELS", self.path("models"));
        command.env("GRIDSIGHT_MIRROR", "http://127.0.0.1:1").env("no_proxy", "127.0.0.1");
        command.env("GRIDSIGHT_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("downloads"));
        heed_signals(&mut command);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(super) fn succeed(&self, line: &str) -> String {
        output_of(&mut self.command(line))
    }

    /// The message of a command that must end with `status`.
    pub(super) fn fail(&self, line: &str, status: i32) -> String {
        message_of(&self.command(line).output().unwrap(), status)
    }

    /// Waits until the running `child` has made the file `name`.
    pub(super) fn wait_for(&self, name: &str, child: &mut Child) {
        let started = Instant::now();
        while !self.path(name).exists() {
            assert!(child.try_wait().unwrap().is_none(), "the run ended without making {name}");
            assert!(started.elapsed() < Duration::from_secs(600), "{name} never appeared");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Runs `line` after the shell commands `limits`.
    pub(super) fn run_limited(&self, limits: &str, line: &str) -> Output {
        let mut shell = self.prepare(Command::new("sh"));
        let script = format!("{limits}; exec \"$0\" {line}");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_gridsight")]).output().unwrap()
    }

    /// One `figure` of what `gridsight eval` prints for `arguments`.
    pub(super) fn score(&self, arguments: &str, figure: &str) -> f64 {
        let json = self.succeed(&format!("eval {arguments} --json"));
        serde_json::from_str::<serde_json::Value>(&json).unwrap()[figure].as_f64().unwrap()
    }
}

pub(super) fn message_of(output: &Output, status: i32) -> String {
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(!message.contains("panicked") && !message.contains("frame #"), "{message}");
    message
}

pub(super) fn signal(child: &Child, name: &str) {
    output_of(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]));
}

/// Tests that run under `nohup` or in the background ignore these, and so would their children.
#[allow(unsafe_code, reason = "no safe call sets what a child does on a signal")]
fn heed_signals(command: &mut Command) {
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
}
