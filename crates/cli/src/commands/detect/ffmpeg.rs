//! The system's ffmpeg, as a child process.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};

use anyhow::{Context, bail};

const VIDEO_EXTENSIONS: [&str; 17] = [
    "3gp", "avi", "flv", "gif", "m2ts", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "ogv",
    "ts", "webm", "wmv", "y4m",
];

pub(super) fn is_video_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    VIDEO_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// `path` as an argument that ffmpeg can take for neither an option nor a protocol.
pub(super) fn file_argument(path: &Path) -> OsString {
    let mut argument = OsString::from("file:");
    argument.push(path);
    argument
}

#[derive(Debug, thiserror::Error)]
#[error(
    "video needs ffmpeg 5.1 or later, and there is none on the PATH; install it, for example with `apt install ffmpeg`"
)]
pub(super) struct NotInstalled;

/// A running ffmpeg, which is ended when dropped.
pub(super) struct Ffmpeg {
    child: Child,
    /// Reads the log, and gives its first error.
    log: Option<JoinHandle<Option<String>>>,
}

impl Ffmpeg {
    /// Starts ffmpeg with what `arguments` adds, and passes each line of its log to `on_log`.
    pub(super) fn start(
        arguments: impl FnOnce(&mut Command) -> &mut Command,
        mut on_log: impl FnMut(&str) + Send + 'static,
    ) -> anyhow::Result<Self> {
        let mut command = Command::new("ffmpeg");
        command.args(["-nostdin", "-hide_banner", "-nostats", "-loglevel", "repeat+level+info"]);
        command.env("AV_LOG_FORCE_NOCOLOR", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = match arguments(&mut command).stderr(Stdio::piped()).spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(NotInstalled),
            child => child.context("cannot start ffmpeg")?,
        };
        let lines = BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n');
        let log = thread::spawn(move || {
            lines.map_while(Result::ok).fold(None, |first_error, line| {
                let line = String::from_utf8_lossy(&line);
                on_log(&line);
                first_error.or_else(|| error_in(&line))
            })
        });
        Ok(Self { child, log: Some(log) })
    }

    pub(super) fn pipes(&mut self) -> (ChildStdin, ChildStdout) {
        self.child
            .stdin
            .take()
            .zip(self.child.stdout.take())
            .expect("they are piped, and taken once")
    }

    /// Waits for the end. ffmpeg itself reports success for a damaged or cut-off video, so any
    /// error in its log counts as a failure.
    pub(super) fn finish(mut self) -> anyhow::Result<()> {
        let status = self.child.wait()?;
        match self.log.take().and_then(|log| log.join().ok()).flatten() {
            Some(error) => bail!("ffmpeg says: {error}"),
            None if status.success() => Ok(()),
            None => bail!("ffmpeg ended with {status}"),
        }
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        // Both fail harmlessly if it has already ended.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The message of a line such as `[h264 @ 0x55] [error] no frame`.
fn error_in(mut line: &str) -> Option<String> {
    loop {
        let (tag, rest) = line.strip_prefix('[')?.split_once("] ")?;
        match tag {
            "error" | "fatal" | "panic" => return Some(rest.trim().to_owned()),
            "info" | "warning" => return None,
            _ => line = rest,
        }
    }
}
